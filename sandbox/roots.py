"""Keeps imports quick when there are thousands of import roots.

For each import, Python stats every folder on `sys.path` to learn whether its listing is out of date. Here a root is
listed once, and again only after `importlib.invalidate_caches()`.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import ModuleType

LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def search_by_listing(roots: Iterable[str]) -> None:
    sys.path_importer_cache.update((root, _ListingFinder(root, *LOADERS)) for root in roots)


class _ListingFinder(machinery.FileFinder):
    """A subclass, because `pkgutil` and `pkg_resources` tell finders apart by their class."""

    _stems: set[str] | None = None

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        if self._stems is None:
            try:
                self._stems = {name.partition(".")[0] for name in os.listdir(self.path)}
            except OSError:
                self._stems = set()
        # A root can also be a package's folder, and is then asked for dotted names.
        if fullname in self._stems or "." in fullname:
            return super().find_spec(fullname, target)
        return None

    def invalidate_caches(self) -> None:
        self._stems = None
        super().invalidate_caches()
