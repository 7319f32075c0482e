load(":current_py_toolchain.bzl", "current_py_toolchain")
load("//python/private:exec_tools.bzl", "exec_tools")

package(default_visibility = ["//visibility:public"])

py_interpreter(name = "interpreter")

current_py_toolchain(name = "current_py_toolchain")

filegroup(name = "none")

alias(
    name = "toolchain_type",
    actual = "@bazel_tools//tools/python:toolchain_type",
)

toolchain_type(name = "exec_tools_toolchain_type")

exec_tools(name = "exec_tools")

toolchain(
    name = "exec_tools_toolchain",
    toolchain = ":exec_tools",
    toolchain_type = ":exec_tools_toolchain_type",
)
