"""From what an implementation returns to an analysed target."""

from __future__ import annotations

from collections.abc import Sequence

from minibuild.actions.artifacts import Executable, File, merge_runfiles
from minibuild.actions.depsets import union
from minibuild.analysis.providers import AnalysedTarget, DefaultInfo, Info, Provider
from minibuild.analysis.starlark_rules.ctx import Ctx
from minibuild.errors import BuildError
from minibuild.loading.opaque import Opaque
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Struct, freeze, type_name


def returned_providers(returned: object, promised: Sequence[Sequence[object]]) -> dict[Provider, Info]:
    """Opaque providers are left out, since only opaque code could read them. If there are no others, all is unknown."""
    values = () if returned is None else returned if isinstance(returned, list | tuple) else (returned,)
    providers: dict[Provider, Info] = {}
    for value in values:
        if isinstance(value, Info):
            if providers.setdefault(value.provider, freeze(value)) is not value:
                raise BuildError(f"the implementation returned {value.provider.name} twice")
        elif value is returned and isinstance(value, Struct):
            raise Unsupported("minibuild lacks rules that return a struct", hint="return a list of providers")
        elif not isinstance(value, Opaque):
            hint = "return a list of providers, such as [DefaultInfo(files = ...)]"
            raise BuildError(f"the implementation returned a value of type {type_name(value)}", hint=hint)
    if values and not providers:
        raise values[0].as_unsupported()
    for provider in (provider for group in promised for provider in group):
        if isinstance(provider, Provider) and provider is not DefaultInfo and provider not in providers:
            raise BuildError(f"the implementation did not return {provider.name}, which `provides` promises")
    return providers


def analysed_target(ctx: Ctx, providers: dict[Provider, Info]) -> AnalysedTarget:
    context = ctx.context
    default = providers.pop(DefaultInfo, None) or DefaultInfo()
    executable: File | None = default.get("executable") or ctx.default_executable
    if executable is None and context.rule.rule_class.executable:
        raise BuildError("the rule is executable, but names no program", hint="return DefaultInfo(executable = ...)")
    if executable and (context.declared.get(executable.path) is not executable or executable.is_directory):
        hint = "make one with ctx.actions.symlink"
        raise BuildError(f"the executable {executable.short_path} is not a file that this rule makes", hint=hint)
    files = default.get("files")
    if files is None:
        files = union([*context.outputs.values(), *([executable] if executable else [])], ())
    given = (default.get(name) for name in ("runfiles", "default_runfiles", "data_runfiles"))
    runfiles = merge_runfiles((), [found for found in given if found])
    program = Executable(executable, runfiles) if executable else None
    context.check_for_cycles()
    return AnalysedTarget(context.rule, files, runfiles, program, providers)
