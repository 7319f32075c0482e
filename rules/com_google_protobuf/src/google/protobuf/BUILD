load("@com_google_protobuf//:well_known.bzl", "WELL_KNOWN_PROTOS")

[
    proto_library(
        name = name,
        visibility = ["//visibility:public"],
    )
    for name in WELL_KNOWN_PROTOS
]
