load(":compiler_flag.bzl", "compiler_flag")

package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

toolchain(
    name = "host_toolchain",
    toolchain = ":current_cc_toolchain",
    toolchain_type = ":toolchain_type",
)

[
    cc_toolchain_alias(name = name)
    for name in ("cc_flags", "current_cc_host_toolchain", "current_cc_toolchain", "optional_current_cc_toolchain")
]

compiler_flag(name = "compiler")

[
    config_setting(
        name = name,
        flag_values = {":compiler": compiler},
    )
    for name, compiler in {"clang": "clang", "clang-cl": "clang-cl", "gcc": "gcc", "msvc": "msvc-cl"}.items()
]

cc_library(name = "malloc")

alias(
    name = "link_extra_lib",
    actual = "@rules_cc//:link_extra_lib",
)
