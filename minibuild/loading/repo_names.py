"""The names of repositories: the canonical one that each has, and the apparent ones that others know it by.

kit+            The module kit
kit++ext+data   What kit's extension `ext` declares as `data`
+ext+data       The same, of the root module's extension, or of its `use_repo_rule` for a rule `ext`
data            A bundled rule set, a pip hub, or a repository of WORKSPACE
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping


def plain_name(canonical: str) -> str:
    """The name that its declaration gave a repository, which release 0.1.0 took for the canonical one."""
    module, _, rest = canonical.partition("+")
    return rest.rpartition("+")[2] if "+" in rest else module


def plain_links(folders: Collection[str]) -> dict[str, str]:
    """Gives the folders of repositories links by their plain names, except where two would share one."""
    meant: dict[str, list[str]] = {}
    for folder in sorted(folders):
        meant.setdefault(plain_name(folder), []).append(folder)
    return {plain: each[0] for plain, each in meant.items() if len(each) == 1 and each[0] != plain}


class RepoMapping(dict[str, str]):
    """From the apparent names that one repository can see to canonical ones. `get` answers for any name.

    Bazel refuses a name that is not visible. Release 0.1.0 did not, so `otherwise` says what such a name means. It is
    also asked for `@name`, which stands for a label's `@@name`.
    """

    def __init__(self, visible: Mapping[str, str], otherwise: Callable[[str], str]) -> None:
        super().__init__(visible)
        self.otherwise = otherwise

    def get(self, name: str, default: object = None) -> str:
        return self[name] if name in self else self.otherwise(name)


class _Spelling:
    """How labels are printed: as the main repository would write them. A label prints itself, so this is global."""

    def __init__(self) -> None:
        self.uses_modules = False
        self._root: str | None = None
        self._apparent: dict[str, str] = {}
        self._canonical: dict[str, str] = {}

    def adopt(self, root: str, mapping: Mapping[str, str], uses_modules: bool) -> None:
        """Another root is an older copy of the first, whose labels must be spelt alike to be compared."""
        if self._root in (None, root):
            self._root, self.uses_modules = root, uses_modules
            self._apparent = {meant: name for name, meant in reversed([*mapping.items()]) if "+" in meant}
            self._canonical = {name: meant for meant, name in self._apparent.items()}

    def spell(self, canonical: str) -> str:
        """Returns what stands before the `//`."""
        if apparent := self._apparent.get(canonical):
            return f"@{apparent}"
        return f"@@{canonical}" if "+" in canonical or canonical in self._canonical else canonical and f"@{canonical}"

    def read(self, spelt: str) -> str:
        """Undoes `spell`."""
        return spelt[2:] if spelt.startswith("@@") else self._canonical.get(spelt[1:], spelt[1:])


SPELLING = _Spelling()
