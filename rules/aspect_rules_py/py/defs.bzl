"""aspect_rules_py's rules, on top of the built-in ones."""

load("//py/private:mains.bzl", "PYTEST", "UNITTEST", "main_file")

# These say how to assemble a virtual environment, and minibuild assembles none.
_WITHOUT_EFFECT = ["expose_venv", "expose_venv_link", "isolated", "package_collisions", "venv", "virtual_deps"]

def _attributes(given):
    known = {name: value for name, value in given.items() if name not in _WITHOUT_EFFECT}
    resolutions = known.pop("resolutions", None)
    if resolutions:
        known["deps"] = known.get("deps", []) + resolutions.values()
    return known

def _program(rule, name, srcs, main, interpreter_options = None, **kwargs):
    if not main and type(srcs) == "list" and len(srcs) == 1:
        main = srcs[0]
    elif main and type(srcs) == "list":
        # Here the main file need not be among srcs.
        listed = [native.package_relative_label(src) for src in srcs]
        wanted = native.package_relative_label(main)
        if not [label for label in listed if label == wanted or label.name.endswith("/" + wanted.name)]:
            srcs = srcs + [main]
    defaults = {"interpreter_args": interpreter_options, "legacy_create_init": False}
    rule(name = name, srcs = srcs, main = main, **(defaults | _attributes(kwargs)))

def py_library(name, **kwargs):
    minibuild.any_sources.py_library(name = name, **_attributes(kwargs))

def py_binary(name, srcs = [], main = None, **kwargs):
    _program(minibuild.any_sources.py_binary, name, srcs, main, **kwargs)

def py_test(name, srcs = [], main = None, pytest_main = False, **kwargs):
    if not pytest_main:
        _program(minibuild.any_sources.py_test, name, srcs, main, **kwargs)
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
    _program(minibuild.any_sources.py_test, name, srcs + [main], main, **attributes)

def _write_main(name, **attributes):
    """The underscores keep pytest from taking the file for a test."""
    folder, slash, base = name.rpartition("/")
    out = folder + slash + (base if base.startswith("__") and base.endswith("__") else "__test__{}__".format(base)) + ".py"
    main_file(name = name + "_template", out = out, visibility = ["//visibility:public"], **attributes)
    return out
