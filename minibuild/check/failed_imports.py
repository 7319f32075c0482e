"""Says why an import failed in a test: a dep is missing, or a package of the same name is in the way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from minibuild.actions.plan import Test
from minibuild.check.module_owners import ModuleOwners, OwnedModule
from minibuild.errors import BuildError
from minibuild.execution.case_report import CaseReport, SearchedPackage
from minibuild.loading.loader import Loader
from minibuild.loading.targets import Rule


class FailedImports:
    def __init__(self, test: Test, workspace_name: str, loader: Loader) -> None:
        self._test = test
        self._loader = loader
        self._owners = ModuleOwners(loader)
        self._prefix = f"{workspace_name}/"
        self._runfiles = test.invocation.program.runfiles.layout(workspace_name)

    def advise(self, report: CaseReport) -> list[str]:
        """Returns the lines of the advice on the first module for which there is any."""
        advice = (list(self._on(module, report.searched.get(module))) for module in report.missing_modules)
        return next(filter(None, advice), [])

    def _on(self, module: str, package: SearchedPackage | None) -> Iterator[str]:
        label, home = self._test.label, self._owners.find(module)
        if home and not self._has(module, home, package):
            if home.owners:
                best = self._owners.best(home.owners)
                yield f"{module} is in {best.label}: add that to the deps of {label}, or of the library that imports it"
            else:
                fix = f"add it to the srcs of one that {label} uses"
                yield f"{module} is in {home.path}, which no py_library lists: {fix}"
        elif package:
            yield from self._on_package(module, package)

    def _has(self, module: str, home: OwnedModule, package: SearchedPackage | None) -> bool:
        """Whether a dep would bring nothing new: neither the file, nor its folder for the import path."""
        is_on_path = package is not None or home.path.startswith(module.replace(".", "/"))
        if is_on_path and self._prefix + home.path in self._runfiles:
            return True
        with suppress(BuildError):
            rule = self._loader.actual(self._test.label)
            if isinstance(rule, Rule) and "deps" in rule.values:
                deps = set(rule.rule_class.attributes["deps"].labels(rule.values["deps"]))
                return any(owner.label in deps for owner in home.owners)
        return False

    def _on_package(self, module: str, package: SearchedPackage) -> Iterator[str]:
        label = self._test.label
        file, rival = package.file.removeprefix(self._prefix), package.rival.removeprefix(self._prefix)
        is_invented = package.file in self._runfiles and self._runfiles[package.file] is None
        if is_invented and self._is_in_checkout(package.file):
            yield f"{label} lacks {file}, so an empty one was invented in its place"
            yield f"add it to the srcs of a library that {label} uses"
        elif is_invented and rival:
            yield f"{module} cannot be imported: an empty {file} was invented, and it hides {rival}"
            yield f"set legacy_create_init = False on {label}, or use --incompatible_default_to_explicit_init_py"
        elif rival:
            yield f"{module} cannot be imported: {package.name} is {file}, which hides {rival}"
            yield "rename one of them, or make both parts of a namespace package, with no __init__.py"

    def _is_in_checkout(self, path: str) -> bool:
        return path.startswith(self._prefix) and self._loader.workspace.main.is_file(path.removeprefix(self._prefix))
