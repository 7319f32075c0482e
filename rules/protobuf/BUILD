[
    alias(
        name = name,
        actual = "@com_google_protobuf//:" + name,
        visibility = ["//visibility:public"],
    )
    for name in ["protobuf_python", "protoc"]
]
