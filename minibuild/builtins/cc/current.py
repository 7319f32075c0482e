"""What BUILD and .bzl files learn of the machine's compiler: its name, its Make variables, and CcToolchainInfo."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from minibuild.actions.depsets import EMPTY
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import (
    AnalysedTarget,
    FeatureFlagInfo,
    Info,
    Provider,
    TemplateVariableInfo,
    ToolchainInfo,
)
from minibuild.builtins.cc.availability import require_own_toolchain, usable_compiler
from minibuild.builtins.cc.compiler import HostCompiler, host_compiler
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Builtin, Depset

CcToolchainInfo = Provider("CcToolchainInfo", None)

_BESIDE_THE_ARCHIVER = ("ld", "nm", "objcopy", "objdump", "strip")
_FIXED = {
    **dict.fromkeys(("CC_FLAGS", "STACK_FRAME_UNLIMITED"), ""),
    **dict.fromkeys(("ABI", "ABI_GLIBC_VERSION", "GLIBC_VERSION"), "local"),
}
_VARIABLES = ("AR", "CC", "C_COMPILER", *map(str.upper, _BESIDE_THE_ARCHIVER), *_FIXED)


class _ToolchainFacts(Info):
    """Whatever else a rule asks of it is opaque."""

    __slots__ = ()

    def attribute(self, name: str) -> object:
        return self.values[name] if name in self.values else Opaque(f"CcToolchainInfo.{name}")


def make_variables(context: RuleContext) -> dict[str, Callable[[], str]]:
    """For a rule that has them without naming the toolchain. It needs a compiler only if it uses one of them."""

    def value(name: str) -> str:
        if name in context.make_variables:
            return context.make_variables[name]
        return _variables(_used_by(context))[name]

    return {name: partial(value, name) for name in _VARIABLES}


def toolchain_info(context: RuleContext) -> Info:
    compiler = _used_by(context)
    values: dict[str, object] = {
        **{f"{name}_executable": _one_word(words) for name, words in _programs(compiler).items() if name != "cc"},
        "compiler_executable": _one_word(compiler.c),
        "all_files": EMPTY,
        "built_in_include_directories": compiler.tools.search_paths[0],
        "compiler": compiler.family,
        "cpu": context.configuration.cpu,
        "dynamic_runtime_lib": Builtin("dynamic_runtime_lib", _no_files),
        "needs_pic_for_dynamic_libraries": Builtin("needs_pic_for_dynamic_libraries", _always),
        "static_runtime_lib": Builtin("static_runtime_lib", _no_files),
        "sysroot": None,
        **dict.fromkeys(("libc", "target_gnu_system_name", "toolchain_id"), "local"),
    }
    return _ToolchainFacts(CcToolchainInfo, values)


def _used_by(context: RuleContext) -> HostCompiler:
    compiler = usable_compiler(context.environment)
    context.host_tools = compiler.tools
    return compiler


def _programs(compiler: HostCompiler) -> dict[str, tuple[str, ...]]:
    folder = os.path.dirname(compiler.archiver[0])
    return {"ar": compiler.archiver, "cc": compiler.c, **{name: (f"{folder}/{name}",) for name in _BESIDE_THE_ARCHIVER}}


def _variables(compiler: HostCompiler) -> dict[str, str]:
    programs = {name.upper(): shlex.join(words) for name, words in _programs(compiler).items()}
    return {**_FIXED, **programs, "C_COMPILER": compiler.family}


def _one_word(words: tuple[str, ...]) -> str | Opaque:
    reason = f"a rule needs the path of one program, and '{shlex.join(words)}' has several words"
    return words[0] if len(words) == 1 else Opaque("a program of the C toolchain", reason=reason)


def _no_files(*, feature_configuration: object) -> Depset[object]:
    return EMPTY


def _always(*, feature_configuration: object) -> bool:
    return True


def _toolchain_alias(context: RuleContext) -> AnalysedTarget:
    info, compiler = toolchain_info(context), _used_by(context)
    providers = {
        CcToolchainInfo: info,
        TemplateVariableInfo: TemplateVariableInfo(_variables(compiler)),
        ToolchainInfo: ToolchainInfo(cc=info, cc_provider_in_toolchain=True),
    }
    return AnalysedTarget(context.rule, providers=providers, host_tools=compiler.tools)


def _compiler_flag(context: RuleContext) -> AnalysedTarget:
    """Without a compiler, no condition on it holds."""
    family = ""
    if context.configuration.compile_cc:
        require_own_toolchain(context.environment)
        with suppress(Unsupported):
            family = host_compiler(context.environment).family
    return AnalysedTarget(context.rule, providers={FeatureFlagInfo: FeatureFlagInfo(value=family)})


COMPILER_FLAG = RuleClass("compiler_flag", _compiler_flag, {})
RULES = (RuleClass("cc_toolchain_alias", _toolchain_alias, {"mandatory": Attribute(types.BOOL, True)}),)
