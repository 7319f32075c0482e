"""Declares a project's targets: a py_test for each file that pytest would collect, and the snapshot that they see."""

from __future__ import annotations

import posixpath
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading import globs
from minibuild.loading.builder import PackageBuilder
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.labels import MAIN, PUBLIC, Label, PackageId, checked_name, checked_package, join
from minibuild.loading.overrides import LoadingSettings, TestOptions
from minibuild.loading.paths import OTHER_TESTS
from minibuild.loading.project.collection import Collection, is_conftest, may_collect_more, may_ignore
from minibuild.loading.project.omissions import omissions
from minibuild.loading.project.pytest_config import PytestConfig, read_pytest_config
from minibuild.loading.project.snapshot import Snapshot, take_snapshot
from minibuild.loading.repository import Repository
from minibuild.loading.root import BUILD_FILES
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.sources import Sources
from minibuild.loading.targets import Package, Rule

_ROOT = PackageId(MAIN, "")
_SNAPSHOT = Label(_ROOT, "project_files")


class ProjectRules(NamedTuple):
    files: RuleClass
    test: RuleClass


class PytestScope(NamedTuple):
    """What one test has pytest collect."""

    config_file: str | None
    arguments: tuple[str, ...]
    """The paths to give pytest. With none, it goes by its configuration."""
    file: str | None
    """The one file to keep. None keeps all but `other_files`."""
    other_files: tuple[str, ...] = ()


class _Survey(NamedTuple):
    snapshot: Snapshot
    config: PytestConfig
    tests: dict[PackageId, dict[Label, PytestScope]]


class ProjectRepository(Repository):
    def __init__(self, settings: LoadingSettings, sources: Sources, warn: Callable[[Location | None, str], None]):
        super().__init__(MAIN, settings.root, sources, {})
        assert settings.project
        self._settings = settings
        self._project = settings.project
        self._warn = warn

    @property
    def snapshot(self) -> Snapshot:
        return self._survey.snapshot

    @property
    def tests(self) -> dict[Label, PytestScope]:
        return {label: scope for tests in self._survey.tests.values() for label, scope in tests.items()}

    def adds(self, path: str, test_file: str) -> bool:
        """Whether the settings give a path to the test of a file."""
        given = (each.data for each in self._project.tests if _covers(each.pattern, test_file))
        return any(_covers(pattern, path) for patterns in given for pattern in patterns)

    def build_file(self, folder: str) -> str | None:
        """There is no such file. It only names the package in messages."""
        return join(folder, BUILD_FILES[0]) if PackageId(MAIN, folder) in self._survey.tests else None

    def packages_beneath(self, folder: str) -> list[str]:
        return sorted(package.path for package in self._survey.tests if PackageId(MAIN, folder).contains(package))

    def declare(self, package_id: PackageId, rules: ProjectRules) -> Package:
        if package_id not in self._survey.tests:
            raise BuildError(f"there is no package {package_id}: pytest collects no file in that folder")
        package = Package(package_id, self, join(package_id.path, BUILD_FILES[0]))
        package.defaults["visibility"] = (PUBLIC,)
        builder = PackageBuilder(package, allow_empty_globs=True)

        def add(label: Label, rule_class: RuleClass, file: str | None, values: Mapping[str, object]) -> None:
            location = Location(file or self._survey.config.file or ".", 1, 1)
            builder.add(Rule(label, package, location, rule_class, {"name": label.name, **values}))

        if package_id == _ROOT:
            for label, snapshot in ((_SNAPSHOT, self.snapshot), *self._extra_files()):
                add(label, rules.files, None, {"tags": ("manual",), "_snapshot": snapshot})
        for label, scope in self._survey.tests[package_id].items():
            add(label, rules.test, scope.file, self._attributes(label, scope))
        builder.finish()
        del package.targets[package.build_label.name]
        return package

    @cached_property
    def _survey(self) -> _Survey:
        with self.sources.dependencies.scope(EVERYTHING):
            config = read_pytest_config(self).with_arguments(self._project.arguments)
            snapshot = _with_pytests_files(take_snapshot(self.root, self.sources, self._settings.environ), config)
            files = (*snapshot.files, *filter(self.is_file, snapshot.links))
            collection = Collection(config, files)
            named = self._project.named_paths
            conftests = [self.read(file) for file in files if is_conftest(file)]
            is_open = not collection.is_certain() or any(map(may_collect_more, conftests))
            is_open = is_open or self._settings.has_collecting_plugin()
            arguments = {file: (path or ".",) for path in named for file in collection.beneath(path)}
            arguments |= {path: (path,) for path in named if is_open and path in files}
            # Naming a file keeps its key, and so its pass, unless pytest may ignore the file when it is not named.
            by_default = dict.fromkeys(collection.by_default(), ())
            found = by_default | arguments if any(map(may_ignore, conftests)) else arguments | by_default
            found = {file: found[file] for file in found if file in named or self._may_hold_tests(file)}
            tests: dict[PackageId, dict[Label, PytestScope]] = {_ROOT: {}}
            labels = {file: label for file in sorted(found) if (label := _label_of(file))}
            for file, label in labels.items():
                tests.setdefault(label.package_id, {})[label] = PytestScope(config.file, found[file], file)
            is_open = is_open or len(labels) < len(found) or _has_linked_tests(snapshot, config, named)
            if is_open or _has_lone_conftest(collection.conftests(named), found):
                for folder in filter(collection.has_folder, ("", *named)):
                    scope = PytestScope(config.file, (folder or ".",) if folder in named else (), None, tuple(labels))
                    with suppress(BuildError):  # No pattern can name such a folder either.
                        package = PackageId(MAIN, checked_package(folder, folder))
                        tests.setdefault(package, {})[Label(package, OTHER_TESTS)] = scope
            for file, text in omissions(self.root, snapshot, config, named):
                self._warn(Location(file), text)
            if any(word.startswith("--cov") for word in config.addopts):
                problem = "pytest-cov is turned off, and its thresholds with it, since each file runs alone"
                self._warn(Location(str(config.file)), f"{problem}\n  measure with: minibuild coverage")
            return _Survey(snapshot, config, tests)

    def _may_hold_tests(self, file: str) -> bool:
        """A name such as test.txt is more often that of a fixture than of a doctest."""
        return file.endswith(".py") or b">>>" in self.read(file)

    def _attributes(self, label: Label, scope: PytestScope) -> dict[str, object]:
        """Where several globs match, their lists add up, and of any other setting the last counts."""
        path = _path_of(label, scope)
        matching = {n: each for n, each in enumerate(self._project.tests) if _covers(each.pattern, path)}
        options = matching.values()

        def last(setting: str, default: object) -> object:
            return next((value for each in reversed(options) if (value := getattr(each, setting)) is not None), default)

        return {
            "srcs": (Label(label.package_id, scope.file.rpartition("/")[2]),) if scope.file else (),
            "data": (_SNAPSHOT, *(_extra_label(number) for number, each in matching.items() if each.data)),
            "tags": tuple(tag for each in options for tag in each.tags),
            "env": {name: value.replace("$", "$$") for each in options for name, value in each.env.items()},
            "env_inherit": tuple(name for each in options for name in each.env_inherit),
            "flaky": last("flaky", False),
            "shard_count": last("shard_count", -1),
            "timeout": "eternal",
            "_seconds": last("timeout", None),
            "_scope": scope,
        }

    def _extra_files(self) -> Iterator[tuple[Label, Snapshot]]:
        for number, options in enumerate(self._project.tests):
            files = [_path_of(label, scope) for label, scope in self.tests.items()]
            if not any(_covers(options.pattern, file) for file in files):
                self._warn(options.location, f"'{options.pattern}' matches no file that pytest collects")
            if options.data:
                yield _extra_label(number), self._data_of(options)

    def _data_of(self, options: TestOptions) -> Snapshot:
        on_disk, found = _WithoutPackages(MAIN, self.root, self.sources, {}), set[str]()
        for pattern in options.data:
            paths = {path for each in (pattern, f"{pattern}/**") for path in globs.find(on_disk, "", each, _ENTRIES)}
            if not paths:
                self._warn(options.location, f"in 'data': '{pattern}' matches no file")
            found |= paths
        files, filled = set(filter(self.is_file, found)), set(map(posixpath.dirname, found))
        return Snapshot(tuple(sorted(files)), empty_folders=tuple(sorted(found - files - filled)))


class _WithoutPackages(Repository):
    def build_file(self, folder: str) -> None:
        """A stray BUILD file is only data, and stops no glob."""


_ENTRIES = frozenset([globs.Found.FILE, globs.Found.FOLDER])


def _with_pytests_files(snapshot: Snapshot, config: PytestConfig) -> Snapshot:
    """pytest goes by its configuration and its conftest.py files, whatever git says."""
    wanted = {path for path in snapshot.left_out if path == config.file or is_conftest(path)}
    if not wanted:
        return snapshot
    left_out = tuple(path for path in snapshot.left_out if path not in wanted)
    files, built = tuple(sorted((*snapshot.files, *wanted))), (*snapshot.built, *sorted(wanted))
    return snapshot._replace(files=files, left_out=left_out, built=built)


def _has_lone_conftest(conftests: Iterable[str], tests: Iterable[str]) -> bool:
    """pytest imports a conftest.py even if there is no test beneath it, and an error in it fails the run."""
    folders = {f"{posixpath.dirname(test)}/" for test in tests}
    lone = (not any(each.startswith(path.removesuffix("conftest.py")) for each in folders) for path in conftests)
    return bool(folders) and any(lone)


def _has_linked_tests(snapshot: Snapshot, config: PytestConfig, named: Sequence[str]) -> bool:
    """Whether pytest finds tests through a link to a folder."""
    through_links = set()
    for link, target in snapshot.links.items():
        folder = posixpath.normpath(posixpath.join(posixpath.dirname(link), target)) + "/"
        beneath = snapshot.files[bisect(snapshot.files, folder) : bisect(snapshot.files, f"{folder}\U0010ffff")]
        through_links |= {f"{link}/{file.removeprefix(folder)}" for file in beneath}
    if not through_links:
        return False
    return bool(Collection(config, [*snapshot.files, *through_links]).among(through_links, named))


def _path_of(label: Label, scope: PytestScope) -> str:
    """What the globs of the settings are held against."""
    return scope.file or join(label.package_id.path, label.name)


def _covers(pattern: str, path: str) -> bool:
    """A folder stands for all that is in it."""
    return globs.matches(path, f"{pattern}/**")


def _label_of(file: str) -> Label | None:
    """Returns None for a file that no label can name. A source file needs its own name, so only `.py` is dropped."""
    folder, _, name = file.rpartition("/")
    with suppress(BuildError):
        name = name.removesuffix(".py") if name.endswith(".py") else f"{name}_test"
        label = Label(PackageId(MAIN, checked_package(folder, file)), checked_name(name))
        return None if label == _SNAPSHOT or name in (OTHER_TESTS, *BUILD_FILES) else label
    return None


def _extra_label(number: int) -> Label:
    return Label(_ROOT, f"{_SNAPSHOT.name}.{number + 1}")
