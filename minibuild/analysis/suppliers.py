"""Finds the target that would supply a Python module which a test could not import."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from minibuild.analysis.selection import is_test
from minibuild.errors import BuildError
from minibuild.loading.labels import MAIN, PackageId, join
from minibuild.loading.loader import Loader
from minibuild.loading.select import Select
from minibuild.loading.targets import Rule


def advise_on_import(module: str, test: str, loader: Loader) -> str | None:
    """Reads only the packages that hold a file of the module's name."""
    unlisted = None
    for path, root in _files_for(module, loader):
        package = loader.workspace.main.package_of(path)
        if package is None:
            continue
        with suppress(BuildError):
            owners = [rule for rule in loader.package(PackageId(MAIN, package)).rules if _supplies(rule, path, root)]
            if owners:
                best = min(owners, key=lambda rule: rule.rule_class.executable)
                return f"{module} is in {best.label}: add that to the deps of {test}, or of the library that imports it"
        if not root:
            unlisted = f"{module} is in {path}, which no py_library lists: add it to the srcs of one that {test} uses"
    return unlisted


def _files_for(module: str, loader: Loader) -> Iterator[tuple[str, str]]:
    """Yields each file that is the module as seen from some folder, and that folder. The workspace's root is first."""
    repository = loader.workspace.main
    relative = module.replace(".", "/")
    first = relative.partition("/")[0]
    with suppress(BuildError):
        for root in repository.walk(""):
            listing = repository.listing(root)
            if first in listing or f"{first}.py" in listing:
                for path in (join(root, f"{relative}.py"), join(root, f"{relative}/__init__.py")):
                    if repository.is_file(path):
                        yield path, root


def _supplies(rule: Rule, path: str, root: str) -> bool:
    if is_test(rule) or "imports" not in rule.rule_class.attributes:
        return False
    imports = rule.get("imports")
    entries = () if isinstance(imports, Select) else imports
    roots = {"", *(posixpath.normpath(join(rule.label.package, entry)) for entry in entries)}
    sources = rule.rule_class.attributes["srcs"].labels(rule.get("srcs"))
    return root in roots and any(source.path == path for source in sources)
