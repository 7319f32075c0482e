package(default_visibility = ["//visibility:public"])

protobuf_package(
    name = "protobuf_python",
    distribution = "protobuf",
)

protobuf_package(
    name = "grpcio_tools",
    distribution = "protoc",
)

py_binary(
    name = "protoc",
    main_module = "grpc_tools.protoc",
    deps = [":grpcio_tools"],
)

# protoc comes with their definitions.
[
    proto_library(name = name + "_proto")
    for name in "any api compiler_plugin descriptor duration empty field_mask source_context struct timestamp type wrappers".split(" ")
]
