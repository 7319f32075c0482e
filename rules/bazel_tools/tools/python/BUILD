package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

toolchain(
    name = "minibuild_toolchain",
    toolchain = "@rules_python//python:current_py_toolchain",
    toolchain_type = ":toolchain_type",
)
