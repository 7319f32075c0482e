"""A program that runs a distribution's console script."""

_MAIN = """\
import sys
from importlib.metadata import distributions

SCRIPT, PACKAGE, GUESSED = {script}, {package}, {guessed}

scripts = [
    (entry, distribution.metadata["Name"].lower().replace("-", "_").replace(".", "_") == PACKAGE)
    for distribution in distributions()
    for entry in distribution.entry_points
    if entry.group == "console_scripts"
]
own = [entry for entry, is_own in scripts if is_own]
found = [entry for entry in own or [entry for entry, _ in scripts] if entry.name == SCRIPT] or (own if GUESSED else [])
if len(found) != 1:
    sys.exit(f"there is no console script {{SCRIPT!r}}; set `script` to one of {{sorted(entry.name for entry in own)}}")

if __name__ == "__main__":
    sys.exit(found[0].load()())
"""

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
        ),
        visibility = ["//visibility:private"],
    )
    binary_rule(name = name, srcs = [main], main = main, deps = [pkg] + deps, **kwargs)
