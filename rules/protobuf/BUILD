load("@com_google_protobuf//:well_known.bzl", "WELL_KNOWN_PROTOS")

[
    alias(
        name = name,
        actual = "@com_google_protobuf//:" + name,
        visibility = ["//visibility:public"],
    )
    for name in ["protobuf_python", "protoc"] + WELL_KNOWN_PROTOS
]
