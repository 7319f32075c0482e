"""Hashes what a package declares, so that an edit to its BUILD file invalidates only the targets that it changes."""

from __future__ import annotations

from minibuild.cache.digest import hash_value
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.targets import OutputFile, Package, PackageGroup, Rule, Target


class Fingerprints:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._code: dict[Label, str] = {}

    def of(self, package: Package) -> dict[str, str]:
        """Returns a hash for each label. Lines and columns are left out, so a comment changes none."""
        shared = (package.defaults, sorted(package.opaque_names), package.build_file)
        code = hash_value([self._hash_of_code(file) for file in self._loader.loads.get(package.build_label, ())])
        plain, with_code = hash_value(shared), hash_value((shared, code))
        return {
            str(target.label): hash_value((with_code if _runs_starlark(target) else plain, _declaration(target)))[:16]
            for target in package.targets.values()
        }

    def _hash_of_code(self, file: Label) -> str:
        """Covers a .bzl file and all that it loads."""
        if file not in self._code:
            loaded = [self._hash_of_code(each) for each in self._loader.loads.get(file, ())]
            self._code[file] = hash_value((str(file), self._loader.digests.get(file), loaded))
        return self._code[file]


def _runs_starlark(target: Target) -> bool:
    return isinstance(target, Rule) and target.rule_class.home is not None


def _declaration(target: Target) -> object:
    if isinstance(target, Rule):
        return target.kind, target.rule_class.variant, target.values, target.unsupported and str(target.unsupported)
    if isinstance(target, OutputFile):
        return target.rule.label
    return (target.specs, target.includes) if isinstance(target, PackageGroup) else target.visibility
