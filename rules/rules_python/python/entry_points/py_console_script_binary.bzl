"""A program that runs a distribution's console script."""

_MAIN = """\
import sys
from importlib.metadata import Distribution, distributions

SCRIPT, PACKAGE, GUESSED = {script}, {package}, {guessed}
{lookup}
if len(found) != 1:
    sys.exit(f"there is no console script {{SCRIPT!r}}; set `script` to one of {{sorted(entry.name for entry in own)}}")

if __name__ == "__main__":
    sys.exit(found[0].load()())
"""

_AMONG_INSTALLED = """
scripts = [
    (entry, distribution.metadata["Name"].lower().replace("-", "_").replace(".", "_") == PACKAGE)
    for distribution in distributions()
    for entry in distribution.entry_points
    if entry.group == "console_scripts"
]
own = [entry for entry, is_own in scripts if is_own]
found = [entry for entry in own or [entry for entry, _ in scripts] if entry.name == SCRIPT] or (own if GUESSED else [])
"""

_IN_GIVEN_FILE = """
import os

given = Distribution.at(os.path.splitext(__file__)[0] + ".entry_points")
own = [entry for entry in given.entry_points if entry.group == "console_scripts"]
found = [entry for entry in own if entry.name == SCRIPT] or (own if GUESSED else [])
"""

def _copy_entry_points(ctx):
    found = [file for file in ctx.files.src if file.basename == "entry_points.txt"]
    if len(found) != 1:
        fail("entry_points_txt must have one file named entry_points.txt, and {} has {}".format(ctx.attr.src.label, len(found)))
    ctx.actions.symlink(output = ctx.outputs.out, target_file = found[0])

_entry_points = rule(_copy_entry_points, attrs = {"src": attr.label(allow_files = True), "out": attr.output()})

def py_console_script_binary(
        *,
        name,
        pkg,
        entry_points_txt = None,
        script = None,
        binary_rule = native.py_binary,
        shebang = "",
        main = None,
        deps = [],
        **kwargs):
    """The script is looked up when the program starts, so analysing it installs nothing."""
    main = main or name + "_entry_point.py"
    native.py_generated_source(
        name = "_{}_gen".format(name),
        out = main,
        content = _MAIN.format(
            script = repr(script or name),
            package = repr(native.package_relative_label(pkg).package),
            guessed = not script,
            lookup = _IN_GIVEN_FILE if entry_points_txt else _AMONG_INSTALLED,
        ),
        visibility = ["//visibility:private"],
    )
    if entry_points_txt:
        copy = main.removesuffix(".py") + ".entry_points/entry_points.txt"
        _entry_points(
            name = "_{}_entry_points".format(name),
            src = entry_points_txt,
            out = copy,
            testonly = kwargs.get("testonly"),
            tags = ["manual"],
            visibility = ["//visibility:private"],
        )
        kwargs["data"] = (kwargs.get("data") or []) + [copy]
    binary_rule(name = name, srcs = [main], main = main, deps = [pkg] + deps, **kwargs)
