"""Adds folders of packages to `sys.path` as `site` does, with new texts for some of their `.pth` files and hooks.

`minibuild/python/editable.py` makes those texts. They have placeholders for folders that differ between programs.
"""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Mapping

_WORKSPACE = "@MINIBUILD_WORKSPACE@"
_SIBLINGS = "@MINIBUILD_SIBLINGS@"


def add_own_sites(sites: Mapping[str, Mapping[str, str]], workspace: str | None) -> None:
    """`workspace` is the main repository's folder in the runfiles. Without one, files that name it are left out."""
    known = set(sys.path)
    for folder, texts in sites.items():
        folder = _fill_in(folder, "")
        usable = {name: text for name, text in texts.items() if workspace or _WORKSPACE not in "".join(texts.values())}
        for name, text in usable.items():
            if name.endswith(".py"):
                hook = sys.modules[name[:-3]] = type(sys)(name[:-3])
                hook.__file__ = f"{folder}/{name}"
                exec(compile(_fill_in(text, workspace, quoted=True), hook.__file__, "exec"), vars(hook))
        add_site(folder, known, texts)
        for name, text in sorted(usable.items()):
            for line in text.splitlines() if not name.endswith(".py") else ():
                _run_line(line, name, folder, workspace, known)


def add_site(folder: str, known: set[str], left_out: Container[str] = ()) -> None:
    """Does what `site.addsitedir` does, but leaves some .pth and .start files out."""
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith(".") and name not in left_out)
    except OSError:
        return
    if folder not in known:
        known.add(folder)
        sys.path.append(folder)
    path_files = [name for name in names if name.endswith(".pth")]
    if sys.version_info >= (3, 15):
        # A .start file silences the code of the .pth file with its name, so they are read as one batch (PEP 829).
        batch = site.StartupState(known)
        for name in path_files:
            batch._read_pth_file(folder, name)
        for name in (name for name in names if name.endswith(".start")):
            batch._read_start_file(folder, name)
        batch.process()
    else:
        for name in path_files:
            site.addpackage(folder, name, known)


def _run_line(line: str, name: str, sitedir: str, workspace: str | None, known: set[str]) -> None:
    """The code of namespace packages looks for `sitedir` in this frame."""
    if not line.strip() or line.startswith("#"):
        return
    if name.endswith(".start"):
        if sys.version_info >= (3, 15):
            from pkgutil import resolve_name

            resolve_name(line.strip())()
    elif line.startswith(("import ", "import\t")):
        exec(_fill_in(line, workspace, quoted=True), dict(vars(site)))
    elif (path := os.path.abspath(os.path.join(sitedir, _fill_in(line, workspace)))) not in known:
        known.add(path)
        sys.path += [path] * os.path.exists(path)


def _fill_in(text: str, workspace: str | None, quoted: bool = False) -> str:
    for placeholder, folder in ((_WORKSPACE, workspace or ""), (_SIBLINGS, os.path.dirname(sys.prefix))):
        for special in "\\'\"" if quoted else ():
            folder = folder.replace(special, f"\\{special}")
        text = text.replace(placeholder, folder)
    return text
