load(":sh_toolchain.bzl", "sh_toolchain")

package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

sh_toolchain(
    name = "bash",
    path = "/bin/bash",
)

toolchain(
    name = "bash_toolchain",
    toolchain = ":bash",
    toolchain_type = ":toolchain_type",
)
