"""aspect_rules_py's rules, on top of the built-in ones."""

load("@rules_python//python:defs.bzl", _PyInfo = "PyInfo", _current_py_toolchain = "current_py_toolchain")
load("//py/private:mains.bzl", "PYTEST", "UNITTEST", "main_file")

PyInfo = _PyInfo
PyRuntimeInfo = minibuild.PyRuntimeInfo
current_py_toolchain = _current_py_toolchain

_VENV_ATTRIBUTES = """
    data dep_group deps env env_inherit imports include_system_site_packages interpreter_args legacy_create_init
    python_version resolved target_compatible_with testonly virtual_deps visibility
""".replace("\n", "").split(" ")

def _resolutions(labels):
    """How the first major version spells a dictionary from the names of virtual deps to labels."""
    return struct(
        override = lambda overrides: _resolutions(labels | overrides),
        to_label_keyed_dict = lambda: {label: name for name, label in labels.items()},
    )

resolutions = struct(
    empty = lambda: _resolutions({}),
    from_requirements = lambda base, requirement_fn = lambda name: name: _resolutions({name: requirement_fn(name) for name in base}),
)

def _attributes(resolutions = None, **attributes):
    if not resolutions:
        return attributes
    pairs = (resolutions.to_label_keyed_dict() if type(resolutions) == "struct" else resolutions).items()

    # The first major version has the labels as keys.
    pairs = [(value, key) if str(key)[0] in "@/:" else (key, value) for key, value in pairs]
    deps = attributes.get("deps") or []
    listed = [native.package_relative_label(dep) for dep in deps] if type(deps) == "list" else []
    added = {native.package_relative_label(label): None for _, label in pairs}
    return attributes | {"deps": deps + [dep for dep in added if dep not in listed], "resolved": [name for name, _ in pairs]}

def _program_attributes(interpreter_options = None, venv = None, debug = None, **kwargs):
    """`venv` is the older name of `dep_group`. `debug` only traces the making of an environment."""
    return {"dep_group": venv, "interpreter_args": interpreter_options, "legacy_create_init": False} | _attributes(**kwargs)

def _program(rule, name, srcs, main, expose_venv = False, expose_venv_link = False, **kwargs):
    if main and type(srcs) == "list":
        # The main file need not be among srcs. If they are all plain files, it is known already whether it is.
        listed = [native.package_relative_label(src) for src in srcs]
        wanted = native.package_relative_label(main)
        if all([src.name.endswith(".py") and not ("/" + src.name).endswith("/" + wanted.name) for src in listed]):
            srcs = srcs + [main]
    elif type(srcs) == "list" and len(srcs) == 1:
        main = srcs[0]
    attributes = _program_attributes(**kwargs)
    rule(name = name, srcs = srcs, main = main, **attributes)
    if expose_venv or expose_venv_link:
        shared = {key: value for key, value in attributes.items() if key in _VENV_ATTRIBUTES}
        defaults = {"testonly": rule == minibuild.aspect.py_test or None}
        minibuild.aspect.py_venv(name = name + ".venv", srcs = srcs, tags = ["manual"], **(defaults | shared))

def py_venv(name, venv_name = None, link_name = None, mode = None, **kwargs):
    """An interpreter that can import srcs and deps. It is laid out as any program is, so its name and mode go unused."""
    minibuild.aspect.py_venv(name = name, **_program_attributes(**kwargs))

def py_library(name, **kwargs):
    minibuild.aspect.py_library(name = name, **_attributes(**kwargs))

def py_binary(name, srcs = [], main = None, **kwargs):
    _program(minibuild.aspect.py_binary, name, srcs, main, **kwargs)

def py_test(name, srcs = [], main = None, pytest_main = False, **kwargs):
    if not pytest_main:
        _program(minibuild.aspect.py_test, name, srcs, main, **kwargs)
    elif main:
        fail("set either main or pytest_main, not both")
    else:
        _test_with_main(name, srcs, kwargs, ".pytest_main", template = PYTEST, by_folder = True)

def py_pytest_test(name, srcs = [], pytest_args = [], chdir = None, **kwargs):
    """A test that has pytest collect every file in srcs, and no other."""
    _test_with_main(name, srcs, kwargs, ".pytest_main", template = PYTEST, arguments = pytest_args, chdir = chdir)

def py_unittest_test(name, srcs = [], **kwargs):
    """A test that has unittest load every file in srcs."""
    _test_with_main(name, srcs, kwargs, ".unittest_main", template = UNITTEST)

def py_pytest_main(name, py_library = py_library, args = [], chdir = None, testonly = True, **kwargs):
    """A library whose one file starts pytest. A test names that file as its main."""
    main = _write_main(name, template = PYTEST, arguments = args, chdir = chdir)
    py_library(name = name, srcs = [main], testonly = testonly, **kwargs)

def _test_with_main(name, srcs, attributes, suffix, **main_attributes):
    if "main" in attributes:
        fail("this rule writes its own main file; use py_test to name another")
    main = _write_main(name + suffix, srcs = srcs, testonly = True, tags = ["manual"], **main_attributes)
    _program(minibuild.aspect.py_test, name, srcs + [main], main, **attributes)

def _write_main(name, **attributes):
    """The underscores keep pytest from taking the file for a test."""
    folder, slash, base = name.rpartition("/")
    out = folder + slash + (base if base.startswith("__") and base.endswith("__") else "__test__{}__".format(base)) + ".py"
    main_file(name = name + "_template", out = out, visibility = ["//visibility:public"], **attributes)
    return out
