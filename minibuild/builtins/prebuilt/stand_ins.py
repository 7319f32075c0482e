"""Decides what a wheel gives each target in place of a dependency or an output, and each program besides."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Sequence
from fnmatch import fnmatchcase, translate
from functools import cached_property
from typing import NamedTuple

from minibuild.actions.artifacts import File, Placement, Runfiles, Text, merge_runfiles
from minibuild.actions.depsets import EMPTY, Fold, gather, union
from minibuild.actions.installations import Member, Requirement
from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget, Info, PyInfo
from minibuild.builtins.pip.hubs import import_root
from minibuild.builtins.prebuilt.notices import introduce
from minibuild.builtins.prebuilt.served import Served
from minibuild.loading.attributes import Role
from minibuild.loading.labels import PUBLIC, Label, join
from minibuild.loading.overrides import Prebuilt
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import OutputFile, Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset

_Work = Generator[Label, AnalysedTarget, AnalysedTarget]

_USERS = ("py_library", "py_binary", "py_test", "alias", "filegroup")
"""The rules whose dependencies get stand-ins. Any other would miss what its own language provides."""
_LINKED_IN = ("cc_library", "cc_import", "cc_proto_library")
"""Their code is part of some extension, and is no file of its own."""
_STAND_IN = RuleClass("prebuilt", None, {})


class Overlays(NamedTuple):
    """What one program needs of the wheels."""

    requirements: list[Requirement]
    folders: list[tuple[str, str, str]]
    """Each a folder of the runfiles, that of a wheel beneath it, and the file that lists what it must not supply."""
    files: list[Placement]


def prebuilt_wheels(environment: AnalysisEnvironment) -> Wheels | None:
    settings = environment.configuration.prebuilt
    return Wheels(environment, settings) if settings.wheels or settings.replace else None


class Wheels:
    def __init__(self, environment: AnalysisEnvironment, settings: Prebuilt) -> None:
        self._environment = environment
        self._settings = settings
        served = (Served(environment, wheel, *pair) for wheel in settings.wheels for pair in wheel.paths.items())
        self._served = sorted(served, key=lambda each: -len(each.path))
        self._stand_ins: dict[Label, AnalysedTarget] = {}
        self._replacements: dict[Label, list[Label]] = {}
        self._served_in: Fold[File, frozenset[Served]] = gather(
            lambda file: [found[0]] if (found := self._find_file(file)) else []
        )
        for wheel in settings.wheels:
            introduce(wheel, environment.loader)

    def members(self, outputs: Sequence[File]) -> list[Member] | None:
        """Returns the origins of an action's outputs, if a wheel has them all."""
        found = [self._find_file(file) for file in outputs]
        members = [Member(each[0].packages, each[1]) for each in found if each and each[1] in each[0].files]
        return members if len(members) == len(outputs) else None

    def serving(self, label: Label) -> str | None:
        """Names the wheel beneath whose folders a target lies."""
        found = self._find(label.repo_name, label.path)
        return found and found[0].wheel.distribution

    def may_stand_in(self, label: Label, user: Rule, attribute: str) -> bool:
        is_pythons = user.kind in _USERS and attribute in ("srcs", "deps", "data", "actual")
        return is_pythons or self._replaced.match(label.plainly) is not None

    def dependency(self, label: Label, user: Rule) -> _Work:
        if label not in self._stand_ins:
            self._stand_ins[label] = yield from self._stand_in(label, user)
        for used in (label, *self._replacements.get(label, ())):
            self._environment.loader.dependencies.add(used)
        return self._stand_ins[label]

    def overlays(self, runfiles: Runfiles) -> Overlays:
        """A program that has one file beneath a served path gets all the paths of that wheel."""
        wheels = {served.wheel.name for served in self._served_in(runfiles.files)}
        used = [served for served in self._served if served.wheel.name in wheels]
        name = self._environment.workspace_name
        return Overlays(
            [served.packages.requirements[0] for served in used],
            [(join(served.repository or name, served.path), served.folder, served.outdated.path) for served in used],
            [served.outdated for served in used],
        )

    def _stand_in(self, label: Label, user: Rule) -> _Work:
        if (replaced := (yield from self._replacement(label.plainly, label, user))) is not None:
            return replaced
        if not (found := self._find(label.repo_name, label.path)):
            return (yield label)
        served, path = found
        # This is decided once, so what it reads of the checkout counts for all who depend on the label.
        dependencies = self._environment.loader.dependencies
        with dependencies.scope(label):
            is_left_out, has_source = self._is_left_out(label, served), served.checkout_has(path)
        if is_left_out:
            problem = f"the checkout has no {label.package}, so that comes from {served.wheel.distribution}"
            self._environment.loader.messages.warn(None, problem)
            return self._of_files(label, user, served, [])
        target = self._environment.loader.target(label)
        if isinstance(target, Rule) and target.kind not in _USERS:
            if (replaced := (yield from self._replacement(target.kind, label, user))) is not None:
                return replaced
            outputs = list(target.labels(Role.OUTPUT))
        elif isinstance(target, OutputFile):
            outputs = [label]
        else:
            return (yield label)
        lacking = [inside for output in outputs if (inside := self._inside(served, output)) not in served.files]
        if outputs and not lacking:
            return self._of_files(label, user, served, outputs)
        try:
            return (yield label)
        except Unsupported:
            if target.kind in _LINKED_IN:
                return self._of_files(label, user, served, [])
            if has_source:
                raise  # The wheel's module is a copy of that source, and must not pass for it.
            if not lacking and (name := _module_named(path, served.files)):
                return self._of_files(
                    label, user, served, [Label(label.package_id, join(label.name.rpartition("/")[0], name))]
                )
            missing = lacking[0] if lacking else path if "." in label.name else f"{path}.so"
            hint = "minibuild cannot build it. [replace] in the profile can say what stands for it"
            raise Unsupported(f"{served.wheel.distribution} lacks {missing}", hint=hint).reached_from(label) from None

    def _is_left_out(self, label: Label, served: Served) -> bool:
        """Whether a whole package is missing that the wheel has, as from a sparse checkout."""
        if self._environment.loader.workspace.repository(label.repo_name).has_folder(label.package):
            return False
        folder = f"{served.inside(label.repo_name, label.package)}/"
        return any(path.startswith(folder) for path in served.files)

    def _replacement(
        self, key: str, label: Label, user: Rule
    ) -> Generator[Label, AnalysedTarget, AnalysedTarget | None]:
        """`key` is the label, or its kind."""
        if not self._replaced.match(key):
            return None
        texts = next(texts for pattern, texts in self._settings.replace.items() if fnmatchcase(key, pattern))
        self._replacements[label], parts = list(map(self._environment.label, texts)), []
        for replacement in self._replacements[label]:
            parts.append((yield replacement))
        infos = [part.providers[PyInfo] for part in parts if PyInfo in part.providers]
        info = PyInfo(
            **{name: union((), [each.get(name) for each in infos]) for name in ("transitive_sources", "imports")}
        )
        runfiles = merge_runfiles((), [part.runfiles for part in parts])
        return self._target(label, user, parts, EMPTY, runfiles, info)

    def _of_files(self, label: Label, user: Rule, served: Served, labels: Iterable[Label]) -> AnalysedTarget:
        root, name = self._environment.configuration.bin_folder, self._environment.workspace_name
        files = Depset(
            [File(label, each.path, root, name, Member(served.packages, self._inside(served, each))) for each in labels]
        )
        info = PyInfo(imports=Depset([import_root(served.packages.requirements[0])]))
        # `overlays` goes by files, and a program that gets the wheel must get the overlay.
        runfiles = files if files.to_list() else Depset([File(label, f"{label.path}.prebuilt", root, name, Text(""))])
        return self._target(label, user, (), files, Runfiles(runfiles), info)

    def _target(
        self,
        label: Label,
        user: Rule,
        parts: Iterable[AnalysedTarget],
        files: Depset[File],
        runfiles: Runfiles,
        info: Info,
    ) -> AnalysedTarget:
        """No package holds it. An aspect finds a rule with no attributes."""
        values: dict[str, object] = {"name": label.name, "visibility": (PUBLIC,), "testonly": False, "deprecation": ""}
        rule = Rule(label, user.package, user.location, _STAND_IN, values)
        context = RuleContext(self._environment, rule, {}, {part.label: part for part in parts})
        return AnalysedTarget(rule, files, runfiles, providers={PyInfo: info}, context=context)

    @cached_property
    def _replaced(self) -> re.Pattern[str]:
        return re.compile("|".join(map(translate, self._settings.replace)) or "(?!)")

    def _inside(self, served: Served, label: Label) -> str:
        return served.inside(label.repo_name, label.path) or label.path

    def _find(self, repository: str, path: str) -> tuple[Served, str] | None:
        return next(((each, inside) for each in self._served if (inside := each.inside(repository, path))), None)

    def _find_file(self, file: File) -> tuple[Served, str] | None:
        return self._find(file.owner.repo_name, file.runfiles_path.partition("/")[2])


def _module_named(path: str, files: set[str]) -> str | None:
    """Returns the name of the file beside `path` that a target of that name would make."""
    folder, _, stem = path.rpartition("/")
    found = (name for name in (stem, f"{stem}.so", f"{stem}.py", f"lib{stem}.so") if join(folder, name) in files)
    tagged = (each.rpartition("/")[2] for each in sorted(files) if each.startswith(f"{path}.") and each.endswith(".so"))
    return next(found, None) or next(tagged, None)
