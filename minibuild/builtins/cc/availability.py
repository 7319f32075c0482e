"""Whether the machine's compiler is the one that a configuration asks for."""

from __future__ import annotations

import re

from minibuild.analysis.configuration import HOST_CPU, HOST_OS, HOST_PLATFORM, Configuration
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.toolchains import Toolchains
from minibuild.builtins.cc.compiler import HostCompiler, host_compiler
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported

_TYPE, _OWN = (Label(PackageId("bazel_tools", "tools/cpp"), name) for name in ("toolchain_type", "host_toolchain"))
_LIKE_A_COMPILER = re.compile(r"clang|gcc|llvm|zig|(?<![a-z])(?<!local_config_)(?<!rules_)(cc|cpp)_?toolchain")
_OF_THE_MACHINE = {"cpu": HOST_CPU, "os": HOST_OS}
_FOR_OTHER_TOOLCHAINS = ("crosstool_top", "custom_malloc", "grte_top")


def require_buildable(rule: Rule, environment: AnalysisEnvironment) -> None:
    """What a prebuilt wheel stands in for is never compiled."""
    if environment.stand_ins and (wheel := environment.stand_ins.serving(rule.label)):
        raise Unsupported(f"{wheel} stands in for the C and C++ of this folder")
    usable_compiler(environment)


def usable_compiler(environment: AnalysisEnvironment) -> HostCompiler:
    """Raises Unsupported with the reason if there is none."""
    if not environment.configuration.compile_cc:
        raise Unsupported("C and C++ are turned off", hint="pass --compile_cc to build them")
    require_own_toolchain(environment)
    return host_compiler(environment)


def require_own_toolchain(environment: AnalysisEnvironment) -> None:
    if obstacle := environment.shared(_obstacle):
        raise obstacle.copy()


def _obstacle(environment: AnalysisEnvironment) -> Unsupported | None:
    configuration = environment.configuration
    if configuration.cpu != Configuration().cpu:
        return Unsupported(f"minibuild does not cross-compile, and --cpu is {configuration.cpu}")
    if configuration.platform != HOST_PLATFORM:
        for setting, value in environment.platform_constraints.items():
            if setting.repo_name == "platforms" and _OF_THE_MACHINE.get(setting.name, value.name) != value.name:
                return Unsupported(f"minibuild does not cross-compile, and the platform has {value}")
    for name in _FOR_OTHER_TOOLCHAINS:
        if (given := configuration.flag(name)) and given[-1] and not given[-1].startswith("@bazel_tools//"):
            return Unsupported(f"minibuild has only the machine's C toolchain, and --{name} is {given[-1]}")
    return _other_toolchain(environment)


def _other_toolchain(environment: AnalysisEnvironment) -> Unsupported | None:
    """No repository is fetched to find one, since that would download a compiler that cannot be used."""
    winner, unread = environment.shared(Toolchains).preferred(_TYPE)
    hint = f"to build with the machine's compiler, pass --extra_toolchains={_OWN}"
    if winner and winner.label is not _OWN:
        return Unsupported(f"minibuild does not configure a C toolchain, such as {winner.label}", hint=hint)
    for text in (each.text for each in unread if _LIKE_A_COMPILER.search(each.text)):
        problem = f"the machine's compiler is used, though Bazel might find another in {text}"
        environment.loader.messages.warn(None, f"{problem}\n  to settle it, pass --extra_toolchains={_OWN}")
    return None
