alias(
    name = "toolchain_type",
    actual = "@bazel_tools//tools/sh:toolchain_type",
    visibility = ["//visibility:public"],
)
