package(default_visibility = ["//visibility:public"])

[
    alias(
        name = name,
        actual = "@bazel_tools//tools/cpp:" + name,
    )
    for name in ("current_cc_toolchain", "optional_current_cc_toolchain", "toolchain_type")
]
