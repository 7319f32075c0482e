"""An extension module in C++, which loads and cannot be built."""

# A rule that cannot be built takes any attribute, so misspellings must be caught here.
_ATTRIBUTES = """
    additional_exported_symbols additional_stubgen_deps common_lib_packages compatible_with copts data defines
    deprecation deps dynamic_deps enable_stub_generation exec_properties features hdrs includes licenses
    link_in_framework linkopts local_defines module_name pytype_deps pytype_srcs restricted_to srcs srcs_version
    starlark_only static_deps tags target_compatible_with testonly textual_hdrs visibility win_def_file wrap_py_init
"""

def tf_python_pybind_extension(name, **kwargs):
    known = _ATTRIBUTES.replace("\n", " ").split(" ")
    for attribute in kwargs:
        if attribute not in known:
            fail("tf_python_pybind_extension has no attribute '%s'" % attribute)
    native.cc_binary(name = name, linkshared = True, **kwargs)
