"""Keeps the drafts of all packages, and spells any set of the project's files for a rule in one of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from minibuild.check.build_files import shortest
from minibuild.check.provided_modules import folders_above
from minibuild.init.drafts import Draft, Files
from minibuild.loading.labels import Label

_MOST_TO_EXPORT = 3


class DraftPackages:
    def __init__(
        self,
        folders: Iterable[str],
        existing: Iterable[str],
        files: Iterable[str],
        others: Iterable[str],
        exported: Callable[[str], Label | None],
    ) -> None:
        """No glob may match `others`. `exported` finds the label of a file in an `existing` package."""
        new = set(folders)
        self._folders = {*new, *existing}
        self._exported = exported
        self._groups: dict[tuple[str, frozenset[str]], Label] = {}
        own, not_own = self.by_package(files), self.by_package(others)
        self.drafts = {folder: Draft(folder, own.get(folder, ()), not_own.get(folder, ())) for folder in sorted(new)}

    def package_of(self, file: str) -> str:
        return next((folder for folder in folders_above(file) if folder in self._folders), "")

    def by_package(self, files: Iterable[str]) -> dict[str, set[str]]:
        """Returns the files' names in their packages."""
        names: dict[str, set[str]] = {}
        for file in sorted(files):
            folder = self.package_of(file)
            names.setdefault(folder, set()).add(file[len(folder) :].lstrip("/"))
        return names

    def sources(self, files: Iterable[str], user: str) -> Files:
        """Names each file, so that the reader sees what a library holds."""
        found = self.by_package(files)
        own = map(_as_label, found.pop(user, ()))
        return Files([*own, *(text for folder, names in found.items() for text in self._export(folder, names, user))])

    def data(self, files: Iterable[str], user: str) -> Files:
        found = self.by_package(files)
        own = self._cover(user, found.pop(user)) if user in found else Files()
        labels = list(own.names)
        for folder, names in found.items():
            if len(names) > _MOST_TO_EXPORT and folder in self.drafts:
                labels.append(shortest(self._group(folder, names), self.drafts[user].id))
            else:
                labels += self._export(folder, names, user)
        return own._replace(names=labels)

    def _cover(self, folder: str, names: set[str]) -> Files:
        files = self.drafts[folder].cover(names)
        return files._replace(names=list(map(_as_label, files.names)))

    def _export(self, folder: str, names: set[str], user: str) -> list[str]:
        if draft := self.drafts.get(folder):
            draft.exported.update(map(_as_label, names))
            labels = [Label(draft.id, name) for name in names]
        else:
            labels = list(filter(None, (self._exported(f"{folder}/{name}".lstrip("/")) for name in names)))
        return [shortest(label, self.drafts[user].id) for label in labels]

    def _group(self, folder: str, names: set[str]) -> Label:
        key = folder, frozenset(names)
        if key not in self._groups:
            group = self.drafts[folder].add("filegroup", "files")
            group.attributes["srcs"] = self._cover(folder, names)
            self._groups[key] = group.label
        return self._groups[key]


def _as_label(name: str) -> str:
    return f":{name}" if name.startswith("@") else name
