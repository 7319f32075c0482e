load(":current_py_toolchain.bzl", "current_py_toolchain")

package(default_visibility = ["//visibility:public"])

py_interpreter(name = "interpreter")

current_py_toolchain(name = "current_py_toolchain")

filegroup(name = "none")
