load(":well_known.bzl", "well_known_libraries")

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

well_known_libraries()
