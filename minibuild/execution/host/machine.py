"""What actions use of this machine without declaring it: the interpreter, its packages, the sandbox and devices."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from minibuild.actions.installations import Development, Installation, Member, Packages, WantedRuntime
from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.layout import Cache
from minibuild.errors import BuildError, MachineError, UsageError
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.execution.host.levels import Level, how_to_strengthen
from minibuild.execution.host.pythons import Pythons
from minibuild.execution.settings import MachineSettings
from minibuild.python.downloads import PythonDownloads
from minibuild.python.interpreter import find_interpreter
from minibuild.python.runtime import Runtime

# A cached command asks the machine only a few questions, and does not pay for these.
if TYPE_CHECKING:
    from minibuild.execution.devices.inventory import Inventory
    from minibuild.execution.host.package_installer import PackageInstaller, Question
    from minibuild.execution.host.venvs import Venvs
    from minibuild.execution.requirements import ExecutionRequirements
    from minibuild.python.development import DevelopmentPart
    from minibuild.python.distributions import Distribution
    from minibuild.python.project.environment import ProjectEnvironment

_PROBE_CONDITIONS = (
    "/proc/sys/kernel/random/boot_id",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    "/proc/sys/kernel/unprivileged_userns_clone",
    "/proc/sys/user/max_user_namespaces",
    "/proc/self/attr/current",
)


class Installed(NamedTuple):
    links: Mapping[str, str]
    """Where each link leads, by what follows the installation's own path in a tree."""
    folders: tuple[str, ...]
    """What a sandbox must show for it to work."""


class Machine:
    def __init__(
        self,
        settings: MachineSettings,
        workspace: str,
        cache: Cache,
        environ: Mapping[str, str],
        emit: Emit,
        warn_of_devices: Callable[[str], None],
    ) -> None:
        downloads = PythonDownloads(
            settings.downloads, workspace, environ, cache.memos, lambda text: emit(Notice(Severity.INFO, text))
        )
        self._made: ProjectEnvironment | None = None
        if settings.is_project:
            from minibuild.execution.host.project import project_interpreter

            found = project_interpreter(settings.python, workspace, cache, environ, downloads, emit)
            self.interpreter, self._made = found
        else:
            self.interpreter = find_interpreter(settings.python, workspace, environ, cache.memos, downloads)
        for mount in settings.sandbox.mounts:
            if not os.path.exists(mount.source):
                raise UsageError(f"cannot show {mount.source} in the sandbox: it does not exist")
        self.isolation = settings.sandbox
        self.workspace = workspace
        self.pythons = Pythons(self.interpreter, bool(settings.python), workspace, cache, environ, emit, downloads)
        self._device_settings = settings.devices
        self._warn_of_devices = warn_of_devices
        self._environ = environ
        self._cache = cache
        self._emit = emit
        self._development_parts: dict[Development, DevelopmentPart] = {}

    @cached_property
    def devices(self) -> Inventory:
        from minibuild.execution.devices.inventory import Inventory

        return Inventory(self._device_settings, self._environ, self._warn_of_devices)

    @cached_property
    def installer(self) -> PackageInstaller:
        from minibuild.execution.host.package_installer import PackageInstaller

        return PackageInstaller(self.pythons, self._cache, self._environ, self._emit)

    def generated_files(self) -> dict[str, str]:
        """Returns where the files lie that the project's build has generated, by their paths in the project."""
        return {path: f"{self._made.source}/{path}" for path in self._made.generated} if self._made else {}

    @property
    def runtime(self) -> Runtime:
        return self.pythons.default.runtime

    @cached_property
    def level(self) -> Level:
        """The level of actions that are not tagged to go without a sandbox."""
        demanded = self.isolation.level
        if demanded and (refusal := self.refusal(demanded)):
            hint = how_to_strengthen(refusal) if demanded is Level.NAMESPACES else None
            raise MachineError(f"--sandbox_level={demanded.value} does not work here: {refusal}", hint=hint)
        if demanded or not (refusal := self.refusal(Level.NAMESPACES)):
            return demanded or Level.NAMESPACES
        level = Level.PROCESS if self.refusal(Level.LANDLOCK) else Level.LANDLOCK
        advice = how_to_strengthen(refusal)
        self._emit(Notice(Severity.WARNING, f"using the weaker sandbox level '{level.value}': {refusal}\n  {advice}"))
        return level

    def level_for(self, requirements: ExecutionRequirements) -> Level:
        return self.level if requirements.sandboxed else Level.PROCESS

    def network_for(self, requirements: ExecutionRequirements) -> bool:
        return self.isolation.allow_network if requirements.network is None else requirements.network

    def surroundings(self, requirements: ExecutionRequirements, remote_python: str | None) -> dict[str, object]:
        """The machine's part in the key of an action."""
        limits = (requirements.memory_limit, *self.isolation.limits)
        if requirements.platform is not None:
            worker = (requirements.platform, remote_python, limits, requirements.device)
            return {"the interpreter or minibuild itself": self._runtime_digest, "the remote worker": worker}
        opened = [tuple(mount) for mount in self.isolation.mounts]
        return {
            "the interpreter or minibuild itself": self._runtime_digest,
            "the sandbox": (self.level_for(requirements).value, self.network_for(requirements), limits, opened),
            "the device": self.devices.identity(requirements.device),
        }

    @cached_property
    def venvs(self) -> Venvs:
        from minibuild.execution.host.venvs import Venvs

        return Venvs(self.pythons, self.installer, self._cache, self._emit)

    def identity(self, installation: Installation) -> list[tuple[str, str]]:
        """Names an installation by its content, in parts that `--explain` can tell apart."""
        if isinstance(installation, Development):
            return [("", self._development(installation).digest)]
        if isinstance(installation, Member):
            return [("", hash_value((self._holder(installation).digest, installation.path)))]
        if isinstance(installation, Packages):
            found = self.installer.distributions(installation)
            return [("", hash_value(sorted((name, distribution.digest) for name, distribution in found.items())))]
        return [("", self._identity_of(installation.runtime)), (".packages", self.venvs.packages_digest(installation))]

    def install(self, installation: Installation) -> Installed:
        if isinstance(installation, Development):
            part = self._development(installation)
            return Installed(part.links, part.folders)
        if isinstance(installation, Member):
            folder = self._holder(installation).folder
            return Installed({"": f"{folder}/site-packages/{installation.path}"}, (folder,))
        if isinstance(installation, Packages):
            links = {f"/{name}": each.folder for name, each in self.installer.distributions(installation).items()}
            return Installed(links, tuple(links.values()))
        built = self.venvs.build(installation)
        return Installed({"": built.path}, built.folders)

    def folders(self, installations: Iterable[Installation]) -> list[str]:
        needed = (folder for installation in installations for folder in self.install(installation).folders)
        return sorted({*self.runtime.folders, *needed})

    def facts(self) -> dict[Question, object]:
        """Returns what this command has found out about the machine, for a later one to ask again."""
        questions: list[Question] = [("python",), ("environment",)]
        questions += [("level",)] if "level" in vars(self) else []
        questions += [("runtime", *runtime) for runtime in self.pythons.requested]
        questions += [("development", *each.runtime[:2], each.part) for each in self._development_parts]
        questions += [("devices", kind) for kind in self.devices.probed]
        return {question: self.answer(question) for question in questions} | self.installer.facts()

    def answer(self, question: Question) -> object:
        match question:
            case ("python",):
                return self._runtime_digest
            case ("environment",):
                return self._made and self._made.folder
            case ("level",):
                return self.level.value
            case ("runtime", bool(own_packages), str() | None as version, bool() | None as like):
                wanted = WantedRuntime(own_packages, version, like)
                return self.pythons.serving(wanted).interpreter.executable, self._identity_of(wanted)
            case ("development", bool(own_packages), str() | None as version, str(part)):
                with suppress(BuildError):
                    return self._development(Development(WantedRuntime(own_packages, version), part)).digest
                return None
            case ("devices", str(kind)):
                return self.devices.description(kind)
        return self.installer.answer(question)

    def packages_changed(self) -> bool:
        """Whether the installed packages are no longer those that this command's keys name."""
        return any(python.own_packages_changed() for python in self.pythons) or self.installer.changed()

    def refusal(self, level: Level, afresh: bool = False) -> str | None:
        """Returns why a level does not work here, if it does not.

        Probing takes a launch, so its answer is kept until something that can change it does, or `afresh` replaces it.
        """
        if level is Level.PROCESS:
            return None
        key = hash_value(("sandbox probe", level.value, self._runtime_digest, os.geteuid(), _probe_conditions()))
        known: list[str | None] | None = None if afresh else self._cache.memos.read_json(key)
        if known is None:
            from minibuild.execution.host.level_probe import probe

            known = [probe(self.runtime.python, level)]
            self._cache.memos.write_json(key, known)
        return known[0]

    def _identity_of(self, wanted: WantedRuntime) -> Digest:
        python = self.pythons.serving(wanted)
        return hash_value((python.digest, python.own_packages.digest if wanted.own_packages else None))

    def _development(self, wanted: Development) -> DevelopmentPart:
        if wanted not in self._development_parts:
            from minibuild.python.development import headers_of, library_of

            find = headers_of if wanted.part == "headers" else library_of
            interpreter = self.pythons.serving(wanted.runtime).interpreter
            self._development_parts[wanted] = find(interpreter, self._environ, self._cache.memos)
        return self._development_parts[wanted]

    def _holder(self, member: Member) -> Distribution:
        return next(iter(self.installer.distributions(member.packages).values()))

    @property
    def _runtime_digest(self) -> Digest:
        return self.pythons.default.digest


def _probe_conditions() -> list[str]:
    conditions = []
    for path in _PROBE_CONDITIONS:
        with suppress(OSError), open(path) as file:
            conditions.append(file.read())
    with suppress(OSError), open("/proc/self/status") as file:
        conditions += [line for line in file if line.startswith(("Seccomp", "NoNewPrivs", "CapEff"))]
        conditions += [os.readlink(f"/proc/self/ns/{kind}") for kind in ("user", "mnt")]
    return conditions
