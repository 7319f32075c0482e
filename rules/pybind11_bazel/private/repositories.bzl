"""The targets of @pybind11 and of @local_config_python."""

_HEADERS = "@rules_python//python/cc:current_py_cc_headers"
_LIBRARY = "@rules_python//python/cc:current_py_cc_libs"
_PUBLIC = ["//visibility:public"]

def pybind11_targets(headers):
    native.cc_library(name = "pybind11", hdrs = headers, includes = ["include"], deps = [_HEADERS], visibility = _PUBLIC)
    native.cc_library(name = "pybind11_embed", deps = [":pybind11", _LIBRARY], visibility = _PUBLIC)
    native.config_setting(name = "msvc_compiler", constraint_values = ["@platforms//os:windows"], visibility = _PUBLIC)
    native.config_setting(name = "osx", constraint_values = ["@platforms//os:osx"], visibility = _PUBLIC)

def pybind11_of_wheel():
    native.py_cc_folder(name = "include", part = "pybind11")
    pybind11_targets(headers = [":include"])

def configured_python():
    native.alias(name = "python_headers", actual = _HEADERS, visibility = _PUBLIC)
    native.alias(name = "python_embed", actual = _LIBRARY, visibility = _PUBLIC)

    # Only Windows links an extension against Python.
    native.cc_library(name = "python_lib", visibility = _PUBLIC)
