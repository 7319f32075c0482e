"""Programs that start at an entry point of a distribution."""

load("@rules_python//python/entry_points:py_console_script_binary.bzl", _script = "py_console_script_binary")
load("//py:defs.bzl", "py_binary")

_MAIN = """\
import sys
from importlib.metadata import EntryPoint

if __name__ == "__main__":
    sys.exit(EntryPoint("main", {}, "console_scripts").load()())
"""

def py_console_script_binary(name, pkg, **kwargs):
    _script(name = name, pkg = pkg, binary_rule = py_binary, **kwargs)

def py_entrypoint_binary(name, entrypoint, pkg, visibility = ["//visibility:public"]):
    if ":" not in entrypoint:
        fail("write the entrypoint as module:function, not " + repr(entrypoint))
    main = name + "_entry_point.py"
    native.py_generated_source(name = "_{}_gen".format(name), out = main, content = _MAIN.format(repr(entrypoint)))
    py_binary(name = name, srcs = [main], deps = [pkg], visibility = visibility)
