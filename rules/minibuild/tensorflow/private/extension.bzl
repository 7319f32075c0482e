"""Extension modules in C++, and the libraries that go into them."""

load("@pybind11_bazel//:build_defs.bzl", _pybind_library = "pybind_library")

# These steer TensorFlow's own shared libraries, its stubs, and other systems' linkers.
_WITHOUT_EFFECT = """
    additional_exported_symbols additional_stubgen_deps common_lib_packages dynamic_deps enable_stub_generation
    link_in_framework module_name pytype_deps srcs_version starlark_only static_deps win_def_file wrap_py_init
""".replace("\n", " ").split(" ")
_OF_BOTH = "compatible_with deprecation licenses restricted_to tags target_compatible_with testonly visibility".split(" ")
_OF_THE_BINARY = "copts data defines deps exec_properties features includes linkopts local_defines".split(" ")

def pybind_extension(name, srcs = [], hdrs = [], textual_hdrs = [], pytype_srcs = [], **kwargs):
    """Declares NAME.so, and the py_library NAME that brings it along."""
    for attribute in kwargs:
        if attribute not in _WITHOUT_EFFECT + _OF_BOTH + _OF_THE_BINARY:
            fail("the extension %s has no attribute '%s'" % (name, attribute))
    both = {key: kwargs[key] for key in _OF_BOTH if key in kwargs}
    binary = {key: kwargs[key] for key in _OF_THE_BINARY if key in kwargs}
    binary["copts"] = (binary.get("copts") or []) + ["-fexceptions", "-fno-strict-aliasing", "-fvisibility=hidden"]
    binary["deps"] = (binary.get("deps") or []) + [Label("@pybind11_bazel//private:pybind11")]
    native.cc_binary(name = name + ".so", srcs = srcs + hdrs + textual_hdrs, linkshared = True, **(both | binary))
    native.py_library(name = name, data = [name + ".so"], pyi_srcs = pytype_srcs, **both)

pybind_library = _pybind_library
