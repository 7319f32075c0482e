"""The built-in Python rules."""

load(":current_py_toolchain.bzl", _current_py_toolchain = "current_py_toolchain")
load(":py_import.bzl", _py_import = "py_import")
load(":py_info.bzl", _PyInfo = "PyInfo")

PyInfo = _PyInfo
PyRuntimeInfo = minibuild.PyRuntimeInfo
current_py_toolchain = _current_py_toolchain
py_binary = native.py_binary
py_import = _py_import
py_library = native.py_library
py_test = native.py_test
