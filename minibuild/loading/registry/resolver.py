"""Answers which version of a module a workspace gets, and from where. The first question selects all versions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

from minibuild.cache import files
from minibuild.cache.temporaries import temporary_folder
from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call, Host, Unreachable
from minibuild.loading.fetching.patches import apply_patch
from minibuild.loading.fetching.recipes import Patch
from minibuild.loading.fetching.urls import is_local, shown_url
from minibuild.loading.module_file import BazelDep, ModuleFile, RunFile, SingleVersionOverride
from minibuild.loading.overrides import RegistrySettings
from minibuild.loading.registry import lock
from minibuild.loading.registry.index import RegistryFile, RegistryIndex
from minibuild.loading.registry.selection import ModuleVersion, VersionRequest, select_versions
from minibuild.loading.registry.source import read_source
from minibuild.loading.registry.versions import allowed_version, normal_version
from minibuild.loading.repository import Provenance, Repository
from minibuild.text_files import decode_text

_DOWNLOADS_AT_ONCE = 16
_OVERRIDDEN = "0"
"""Stands for the version of a module that no registry supplies."""


class RegistryResolver:
    def __init__(
        self,
        root: ModuleFile,
        settings: RegistrySettings,
        host: Host,
        run: RunFile,
        is_overridden: Callable[[str], bool],
        overriding: Callable[[str], ModuleFile | None],
        warn: Callable[[Location | None, str], None],
    ) -> None:
        self._root = root
        self._registries = settings.urls
        self._host = host
        self._run = run
        self._is_overridden, self._overriding = is_overridden, overriding
        self._warn = warn
        main = root.repository
        self._index = RegistryIndex(
            lock.read_lock(main) if settings.use_lock else lock.ModuleLock(), host, main.sources
        )
        self._files: dict[ModuleVersion, RegistryFile | None] = {}
        self._unanswered: set[ModuleVersion] = set()

    def find(self, dependency: BazelDep) -> tuple[Callable[[], Call], str] | None:
        """Returns what gives the call that fetches a module, and its MODULE.bazel. None means that it is lacking."""
        if not self._registries_of(dependency.name):
            return None
        version = self._version_asked(dependency)
        override = self._root.version_overrides.get(dependency.name)
        if override is None or isinstance(override, SingleVersionOverride):
            version = self._selected.get(dependency.name, version)
        module = ModuleVersion(dependency.name, version)
        self._download([module])
        if (file := self._files[module]) is None:
            if module not in self._unanswered:
                shown = ", ".join(map(shown_url, self._registries_of(module.name)))
                problem = f"there is no module {module.name} {version}".rstrip() + f" in {shown}, so it is lacking"
                self._warn(dependency.location, problem + ("" if version else "\n  give it a version, or an override"))
            return None
        return partial(self._call, module, file, dependency.location), self._text(module, file)

    @cached_property
    def _selected(self) -> dict[str, str]:
        return select_versions(self._requests(self._root), self._requests_of)

    def _version_asked(self, dependency: BazelDep) -> str:
        if dependency.name == self._root.name or self._is_overridden(dependency.name):
            return _OVERRIDDEN
        override = self._root.version_overrides.get(dependency.name)
        if isinstance(override, SingleVersionOverride) and override.version:
            return normal_version(override.version, override.location)
        version = dependency.version and normal_version(dependency.version, dependency.location)
        if override is None or isinstance(override, SingleVersionOverride):
            return version
        return allowed_version(dependency.name, version, override.versions, override.location)

    def _requests(self, module: ModuleFile) -> Iterator[VersionRequest]:
        for dependency in module.dependencies:
            if version := self._version_asked(dependency):
                yield VersionRequest(ModuleVersion(dependency.name, version), dependency.repo_name is None)

    def _requests_of(self, modules: Sequence[ModuleVersion]) -> Iterable[VersionRequest]:
        """A module that no registry has asks for nothing. It is an obstacle only for a target that needs it."""
        others = [each for each in modules if each.name != self._root.name]
        self._download([each for each in others if not self._is_overridden(each.name)])
        for module in others:
            if file := self._files.get(module):
                folder = shown_url(file.url).rpartition("/")[0]
                repository = Repository(
                    f"{module.name}+", folder, self._root.repository.sources, {}, Provenance.FETCHED
                )
                repository.overlay = {"MODULE.bazel": self._text(module, file)}
                yield from self._requests(ModuleFile(repository, self._run))
            elif self._is_overridden(module.name) and (overriding := self._overriding(module.name)):
                yield from self._requests(overriding)

    def _registries_of(self, name: str) -> Sequence[str]:
        override = self._root.version_overrides.get(name)
        if override and override.registry:
            return [override.registry.replace("%workspace%", self._host.workspace).rstrip("/")]
        return self._registries

    def _download(self, modules: Sequence[ModuleVersion]) -> None:
        def find(module: ModuleVersion) -> RegistryFile | Unreachable | None:
            path = f"modules/{module.name}/{module.version}/MODULE.bazel"
            try:
                return self._index.find(self._registries_of(module.name), path) if module.version else None
            except Unreachable as error:
                return error

        new = [each for each in modules if each not in self._files]
        is_remote = any(not is_local(url) for each in new for url in self._registries_of(each.name))
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            answers = list((pool.map if is_remote else map)(find, new))
        for module, answer in zip(new, answers, strict=True):
            self._files[module] = answer if isinstance(answer, RegistryFile) else None
            # A server may answer otherwise next time.
            self._root.repository.sources.incomplete |= is_remote and not isinstance(answer, RegistryFile)
            if isinstance(answer, Unreachable):
                if not self._unanswered:
                    self._warn(None, f"{answer.message}\n  its modules are lacking, and others may get a lower version")
                self._unanswered.add(module)

    def _text(self, module: ModuleVersion, file: RegistryFile) -> str:
        """The root module's patches count for this file too, before anything else of the module is downloaded."""
        content, override = file.content, self._root.version_overrides.get(module.name)
        if isinstance(override, SingleVersionOverride):
            for label in override.patches:
                patch = self._host.read(self._host.path_of(self._root.repository.label(label)))
                content = _patched(content, Patch(label, patch), override.patch_strip, self._host.environ)
        return decode_text(content, shown_url(file.url), BuildError)

    def _call(self, module: ModuleVersion, file: RegistryFile, location: Location) -> Call:
        kind, attrs = read_source(self._index, file)
        override = self._root.version_overrides.get(module.name)
        if isinstance(override, SingleVersionOverride) and (override.patches or override.patch_cmds):
            if kind == "local_repository":
                raise BuildError(f"cannot patch {module.name}: its registry names a folder", override.location)
            attrs |= {"patches": list(override.patches), "patch_cmds": list(override.patch_cmds)}
            attrs["patch_strip"], location = override.patch_strip, override.location
        return Call(kind, {"name": module.name, **attrs}, self._root.repository, location)


def _patched(module_file: bytes, patch: Patch, strip: int, environ: Mapping[str, str]) -> bytes:
    """Applies the part of a patch that is about MODULE.bazel."""
    sections = re.split(rb"(?m)^(?=diff |--- .*\n\+\+\+ )", patch.content)
    header = re.compile(rb"--- .*\n\+\+\+ (?:[^/\s]*/){%d}MODULE\.bazel\s" % max(strip, 0))
    with temporary_folder() as folder:
        files.write_atomically(f"{folder}/MODULE.bazel", module_file)
        apply_patch(patch._replace(content=b"".join(filter(header.match, sections))), folder, [f"-p{strip}"], environ)
        return files.read(f"{folder}/MODULE.bazel")
