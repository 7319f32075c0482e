"""What flags and minibuild.toml say to loading. It outranks what the workspace declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from minibuild.errors import Location


class RepositoryOverride(NamedTuple):
    """Stands in for one repository. Exactly one of the five sources is set."""

    location: Location
    path: str | None = None
    """Absolute."""
    distribution: str | None = None
    constants: Mapping[str, object] | None = None
    lock: str | None = None
    """The label of a hub's lock. `{python}` in it stands for each version that there is a file for, such as 3_12."""
    pins: Mapping[str, str] = {}
    """Requirements that replace or add to the lock's, by the names that the hub gives them."""
    stand_in: str | None = None
    """A folder that has only part of the repository. What it lacks is opaque, as in a bundled rule set."""
    use_lock_index: bool = True
    """If false, the indexes that the lock names are passed over for the user's own."""


class Wheel(NamedTuple):
    """A distribution that has the compiled and generated files of a checkout."""

    location: Location
    name: str
    distribution: str
    paths: Mapping[str, str]
    """For each served folder, which may start with `@repository//`, the wheel's own."""
    hub: str | None
    """Where it is pinned under its name, and so where its dependencies come from."""
    version_file: str | None
    version_pattern: str
    devices: tuple[str, ...]
    """The kinds that it has code for. Empty if it does not say."""
    stands_for: str
    """In words for the user."""
    undeclared: tuple[str, ...]
    """Patterns of its generated Python files that a program may import without a target that declares them."""


class Prebuilt(NamedTuple):
    wheels: tuple[Wheel, ...] = ()
    replace: Mapping[str, Sequence[str]] = {}
    """For patterns of labels, or of kinds beneath a served path: what Python targets depend on instead."""
    aliases: Mapping[str, str] = {}
    """For a module's second name, its real one."""


class TestOptions(NamedTuple):
    """What minibuild.toml says of the test files that match a glob, in a project without BUILD files."""

    location: Location
    pattern: str
    tags: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    env_inherit: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    timeout: int | None = None
    """In seconds."""
    shard_count: int | None = None
    flaky: bool | None = None


class Project(NamedTuple):
    tests: tuple[TestOptions, ...] = ()
    named_paths: tuple[str, ...] = ()
    """The command line's files and folders, in which pytest finds tests even outside its `testpaths`."""
    arguments: tuple[str, ...] = ()
    """What the command line passes on to pytest, which may make more files tests."""


class Fetching(NamedTuple):
    """How repository rules and module extensions run."""

    repo_env: Mapping[str, str | None] = {}
    """None takes a variable away."""
    inherits_environ: bool = True
    """If false, only PATH is passed on from the caller's environment."""
    runs_programs: bool = True
    timeout_scale: float = 1
    force: bool = False
    """Whether to make repositories anew, even if nothing that they are known to rest on has changed."""
    only_configure: bool = False
    """Limits `force` to the rules that have `configure = True`."""


class RegistrySettings(NamedTuple):
    urls: tuple[str, ...] = ()
    use_lock: bool = True


class LoadingSettings(NamedTuple):
    root: str
    overrides: Mapping[str, RepositoryOverride] = {}
    wheels: Sequence[Wheel] = ()
    downloads: bool = True
    fetching: Fetching = Fetching()
    use_modules: bool = True
    registries: RegistrySettings = RegistrySettings()
    ignore_dev_dependency: bool = False
    deleted_packages: tuple[str, ...] = ()
    allow_empty_globs: bool = True
    project: Project | None = None
    """Set if there are no BUILD files."""
    has_collecting_plugin: Callable[[], bool] = bool
    """Asks the project's environment whether a pytest plugin collects files of its own."""
    generated_files: Callable[[], Mapping[str, str]] = dict
    """Asks the project's environment where the files lie that its build has added to the project."""
    environ: Mapping[str, str] = {}
    repositories_folder: str = ""
    pin: Callable[[str], object] = str
    """Tells the cache that a folder of its own is in use."""
