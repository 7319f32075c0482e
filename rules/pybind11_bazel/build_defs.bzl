"""Extension modules that are written with pybind11, and the libraries that go into them."""

PYBIND_COPTS = ["-fexceptions"]
PYBIND_FEATURES = ["-use_header_modules", "-parse_headers"]
PYBIND_DEPS = [Label("@pybind11"), Label("@rules_python//python/cc:current_py_cc_headers")]

_LIBRARY = Label("@rules_python//python/cc:library")

def _with_pybind11(attributes, copts = [], **more):
    """Adds to the caller's lists, any of which may be a select."""

    # The caller may list pybind11 too, and a rule refuses a label twice.
    more |= {"copts": PYBIND_COPTS + copts, "features": PYBIND_FEATURES}
    more["deps"] = [Label("//private:pybind11")] + more.get("deps", [])
    return attributes | {name: (attributes.get(name) or []) + added for name, added in more.items()}

def pybind_extension(name, **kwargs):
    """Declares NAME.so, and NAME for it."""
    attributes = _with_pybind11(kwargs, copts = ["-fvisibility=hidden"], linkopts = ["-Wl,-Bsymbolic"])
    native.cc_binary(name = name + ".so", linkshared = True, **attributes)
    shared = {key: kwargs[key] for key in ("tags", "testonly", "visibility") if key in kwargs}
    native.alias(name = name, actual = name + ".so", **shared)

    # BUILD files name it in the branch of a select that is for Windows.
    native.alias(name = name + ".pyd", actual = name + ".so", target_compatible_with = ["@platforms//os:windows"], **shared)

def pybind_library(name, **kwargs):
    native.cc_library(name = name, **_with_pybind11(kwargs))

def pybind_library_test(name, **kwargs):
    """A C++ test that embeds the interpreter."""
    attributes = _with_pybind11(kwargs, data = [_LIBRARY], deps = [Label("//private:libpython")])

    # Otherwise it would take the standard library of whichever python3 is on PATH.
    attributes["env"] = {"PYTHONHOME": "$(rootpath %s)/home" % _LIBRARY} | (kwargs.get("env") or {})
    native.cc_test(name = name, **attributes)

def register_extension_info(**_kwargs):
    """It is for a tool inside Google, and does nothing in Bazel either."""
