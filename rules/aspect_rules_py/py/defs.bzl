"""aspect_rules_py's rules, on top of the built-in ones."""

# These say how to assemble a virtual environment, and minibuild assembles none.
_WITHOUT_EFFECT = ["expose_venv", "expose_venv_link", "isolated", "package_collisions", "venv", "virtual_deps"]

_PYTEST_MAIN = """\
import os
import sys

import pytest

if __name__ == "__main__":
    os.chdir({chdir})
    args = ["--verbose", "--ignore=external/", "-p", "no:cacheprovider"]
    if "XML_OUTPUT_FILE" in os.environ:
        args.append("--junitxml=" + os.environ["XML_OUTPUT_FILE"])
    if "TESTBRIDGE_TEST_ONLY" in os.environ:
        args.append("-k=" + os.environ["TESTBRIDGE_TEST_ONLY"])
    sys.exit(pytest.main(args + {args} + sys.argv[1:]))
"""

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
        py_pytest_test(name, srcs, **kwargs)

def py_pytest_test(name, srcs = [], pytest_args = [], chdir = None, **kwargs):
    """A test that has pytest collect the Python files in its runfiles."""
    main = _write_pytest_main(name + ".pytest_main", pytest_args, chdir)
    _program(minibuild.any_sources.py_test, name, srcs + [main], main, **kwargs)

def py_pytest_main(name, py_library = py_library, args = [], chdir = None, testonly = True, **kwargs):
    """A library whose one file starts pytest. A test names that file as its main."""
    py_library(name = name, srcs = [_write_pytest_main(name, args, chdir)], testonly = testonly, **kwargs)

def _write_pytest_main(name, args, chdir):
    out = (name if name.startswith("__") else "__test__{}__".format(name.replace("/", "_"))) + ".py"
    content = _PYTEST_MAIN.format(args = repr(args), chdir = repr(chdir or "."))
    native.py_generated_source(name = name + "_template", out = out, content = content, visibility = ["//visibility:public"])
    return out
