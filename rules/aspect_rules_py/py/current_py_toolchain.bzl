"""The interpreter as a toolchain."""

load(":defs.bzl", _current_py_toolchain = "current_py_toolchain")

current_py_toolchain = _current_py_toolchain
