"""Carries out the edits that findings ask for, where that is safe, and can take them back."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from minibuild.cache import files
from minibuild.check.build_files import BuildFiles, names_dep
from minibuild.check.build_text import BuildText
from minibuild.check.checker import Edit, Finding
from minibuild.check.list_edits import CallText, Uneditable
from minibuild.errors import BuildError, Location, MachineError
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.select import Select
from minibuild.loading.targets import Package, Rule


class Fixer:
    """Makes one round of edits. Their effects on each other show when the targets are checked again."""

    def __init__(self, loader: Loader, earlier: Iterable[Edit]) -> None:
        self.made: list[Edit] = []
        self.refused: dict[Edit, str] = {}
        """With the reason."""
        self._loader = loader
        self._earlier = {(edit.rule.label, edit.attribute, edit.written) for edit in earlier}
        self._build_files = BuildFiles()
        self._calls: dict[Package, dict[ast.Call, str]] = {}
        self._added: dict[Label, list[Label]] = {}
        self._originals: dict[str, bytes] = {}

    def plan(self, findings: Sequence[Finding]) -> None:
        failing = {finding.target for finding in findings if finding.fails}
        for edit in dict.fromkeys(finding.edit for finding in findings if finding.edit):
            try:
                if not edit.adds and edit.rule.label in failing:
                    raise Uneditable("this dep may serve an import that is still in error")
                self._plan(edit)
            except Uneditable as reason:
                self.refused[edit] = str(reason)

    def write(self) -> None:
        """Changes all files or none."""
        try:
            for package, calls in self._calls.items():
                source, path = self._build_files.text(package), _path_of(package)
                text = source.text
                for call in sorted(calls, key=source.span, reverse=True):
                    start, end = source.span(call)
                    text = text[:start] + calls[call] + text[end:]
                original = files.read(path)
                if original != source.encode(source.text):
                    raise BuildError("the file changed during the check", Location(package.build_file), "try again")
                _replace(path, source.encode(text))
                self._originals[path] = original
        except BaseException:
            self.undo()
            raise

    def undo(self) -> None:
        while self._originals:
            _replace(*self._originals.popitem())

    def _plan(self, edit: Edit) -> None:
        rule, package = edit.rule, edit.rule.package
        if (rule.label, edit.attribute, edit.written) in self._earlier:
            raise Uneditable("editing this dep did not help")
        if rule.label.repo_name:
            raise Uneditable("it is in another repository")
        if not os.path.isfile(path := _path_of(package)) or not os.stat(path).st_mode & 0o200:
            raise Uneditable(f"{package.build_file} is read-only")
        source = self._build_files.text(package)
        call = _call_of(rule, source)
        text = CallText(
            self._calls.get(package, {}).get(call) or source.text[slice(*source.span(call))], source.newline
        )
        if edit.adds:
            if edit.dep in set(rule.rule_class.attributes[edit.attribute].labels(rule.get(edit.attribute))):
                raise Uneditable("it has this dep already, in a select or without the `imports` that this name needs")
            edited = text.add(edit.attribute, edit.written)
            if edit.dep and edit.attribute == "deps":
                self._admit(rule, edit.dep)
        elif isinstance(rule.get("srcs"), Select):
            raise Uneditable("its srcs have a select, and those of another configuration may need this dep")
        else:
            edited = text.remove(edit.attribute, partial(_is_entry_for, edit.dep, package))
        self._calls.setdefault(package, {})[call] = edited
        self.made.append(edit)

    def _admit(self, rule: Rule, dep: Label) -> None:
        target = self._loader.target(dep)
        if isinstance(target, Rule) and target.get("testonly") and not rule.get("testonly"):
            raise Uneditable(f"{dep} is testonly")
        pending, seen = [dep], {dep}
        while pending:
            label = pending.pop()
            if label is rule.label:
                raise Uneditable(f"{dep} depends on it, so this would be a cycle: merge the two, or move the import")
            fresh = {*self._dependencies(label), *self._added.get(label, ())} - seen
            pending += fresh
            seen |= fresh
        self._added.setdefault(rule.label, []).append(dep)

    def _dependencies(self, label: Label) -> Iterable[Label]:
        """Stays in the workspace, since looking into another repository could fetch it."""
        with suppress(BuildError):
            if not label.repo_name and isinstance(target := self._loader.target(label), Rule):
                return target.labels()
        return ()


def _call_of(rule: Rule, source: BuildText) -> ast.Call:
    """Returns the call that declares this rule and nothing else."""
    statement = source.statement_at(rule.location.line)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call):
        raise Uneditable("it is declared by a loop or another expression")
    function = ast.unparse(call.func)
    loaded = [(load.label, name) for load in source.loads for alias, name, *_ in load.bindings if alias == function]
    module, name = loaded[0] if loaded else ("@", function)
    if name != rule.kind or not module.startswith("@") or module.startswith(("@//", "@@//")):
        raise Uneditable(f"it is declared by the macro {function}")
    if not any(each.arg == "name" and getattr(each.value, "value", None) == rule.label.name for each in call.keywords):
        raise Uneditable("its name is computed")
    return call


def _is_entry_for(dep: Label | None, package: Package, entry: ast.expr) -> bool:
    if isinstance(entry, ast.Call) and ast.unparse(entry.func) == "requirement" and entry.args:
        entry = entry.args[0]
    return dep is not None and isinstance(entry, ast.Constant) and names_dep(entry.value, dep, package)


def _path_of(package: Package) -> str:
    return os.path.realpath(package.repository.absolute(package.build_file))


def _replace(path: str, data: bytes) -> None:
    try:
        mode = os.stat(path).st_mode & 0o777
        files.write_atomically(path, data, mode)
        os.chmod(path, mode)
    except OSError as error:
        raise MachineError(f"cannot write {path}: {error.strerror}") from error
