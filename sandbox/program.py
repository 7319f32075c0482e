"""Reads the file beside a program's venv link, which says what the program runs and what it may import."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Every interpreter that a test starts loads this module, and `typing` takes milliseconds.
if TYPE_CHECKING:
    from typing import Any


class Program:
    """A py_binary or py_test in a runfiles tree. Its paths are absolute."""

    def __init__(self, venv: str) -> None:
        fields = read_json(venv + ".json")
        # Lexically, because the venv is a link that leads out of the tree.
        runfiles = os.path.normpath(os.path.join(os.path.dirname(venv), fields["runfiles"]))

        def locate(path: str) -> str:
            return f"{runfiles}/{path}" if path else runfiles

        self.venv = venv
        self.runfiles: str = runfiles
        self.main = None if fields["main"] is None else locate(fields["main"])
        self.main_module: str | None = fields["main_module"]
        self.other_sources = [locate(path) for path in fields["other_sources"]]
        roots, when = fields["roots"], fields.get("main_folder")
        # rules_python keeps this folder off the path with PYTHONSAFEPATH, which older Pythons do not know.
        if self.main and (when == "always" or (when == "before 3.11" and sys.version_info < (3, 11))):
            roots = [os.path.dirname(fields["main"]), *roots]
        self.roots = [locate(root) for root in dict.fromkeys(roots)]
        self.variables: dict[str, str] = {
            name: value.replace("{venv}", venv) for name, value in fields.get("variables", {}).items()
        }
        """What its rule sets in the environment, however it is started."""
        self.workspace = locate(fields["workspace"])
        self.own_packages: bool = fields["own_packages"]
        self.harness: bool = fields["harness"]
        self.pytest: dict[str, Any] | None = fields.get("pytest")
        """In a project without BUILD files, what pytest is to collect."""
        self.overlays = [(locate(own), folder, locate(outdated)) for own, folder, outdated in fields["overlays"]]
        self.aliases: dict[str, str] = fields["aliases"]


class _ScannerOptions:
    """What the C scanner expects of a `json.JSONDecoder`."""

    strict = True
    array_hook = object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def read_json(path: str) -> Any:
    """Parses without the `json` package, which imports `re` and would double the cost of starting Python."""
    with open(path, "rb") as file:
        text = file.read().decode().lstrip()
    try:
        from _json import make_scanner

        return make_scanner(_ScannerOptions)(text, 0)[0]  # type: ignore[arg-type]
    except Exception:  # There is no C scanner, or the text is damaged and `json` can say how.
        import json

        return json.loads(text)
