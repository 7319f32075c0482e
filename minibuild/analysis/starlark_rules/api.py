"""The globals with which .bzl files define rules, and stand-ins for those of Bazel's that minibuild lacks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minibuild.analysis import providers
from minibuild.analysis.providers import ConstraintSettingInfo, ConstraintValueInfo, Info, Provider
from minibuild.analysis.starlark_rules.attrs import attr_module
from minibuild.analysis.starlark_rules.definitions import Definitions
from minibuild.analysis.toolchains import ToolchainRequirement
from minibuild.analysis.transitions import EXEC, UNCHANGED, Transition
from minibuild.loading import attributes as types
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import Opaque, opaque_in
from minibuild.loading.rule_class import BuildSetting
from minibuild.starlark import Builtin, Function, Namespace, Value, builtin, method

_LACKING = """
    AnalysisFailureInfo AnalysisTestResultInfo CcSharedLibraryHintInfo CcSharedLibraryInfo CcToolchainConfigInfo
    DebugPackageInfo InstrumentedFilesInfo JavaInfo JavaPluginInfo PackageSpecificationInfo ProguardSpecProvider
    PyCcLinkParamsProvider analysis_test_transition android_common apple_common cc_proto_aspect
    configuration_field coverage_common exec_transition java_common proto_common proto_common_do_not_use
"""
_PROVIDERS = (providers.DefaultInfo, providers.OutputGroupInfo, providers.PyInfo, providers.RunEnvironmentInfo)


def rule_globals(loader: Loader) -> dict[str, object]:
    definitions = Definitions(loader)

    @builtin
    def toolchain_type(name: str | Label | Opaque, *, mandatory: bool = True) -> ToolchainRequirement | Opaque:
        if (unknown := opaque_in(name)) is not None:
            return unknown
        return ToolchainRequirement(name if isinstance(name, Label) else loader.label_in_caller(str(name)), mandatory)

    return {
        **{name: Opaque(name) for name in _LACKING.split()},
        **{known.name: known for known in _PROVIDERS},
        **{name: definitions.attribute(name) for name in definitions.attribute_names()},
        "attr": attr_module(loader),
        "config": _ConfigModule(),
        "config_common": Namespace(
            "config_common", {"toolchain_type": toolchain_type, "FeatureFlagInfo": providers.FeatureFlagInfo}
        ),
        "platform_common": _namespace(
            "platform_common",
            "PlatformInfo",
            ConstraintSettingInfo=ConstraintSettingInfo,
            ConstraintValueInfo=ConstraintValueInfo,
            TemplateVariableInfo=providers.TemplateVariableInfo,
            ToolchainInfo=providers.ToolchainInfo,
        ),
        "provider": provider,
        "testing": _namespace(
            "testing",
            "analysis_test",
            ExecutionInfo=providers.ExecutionInfo,
            TestEnvironment=providers.RunEnvironmentInfo,
        ),
    }


def _namespace(name: str, lacking: str, **members: object) -> Namespace:
    return Namespace(name, {lacking: Opaque(f"{name}.{lacking}"), **members})


@builtin
def provider(
    doc: str | None = None, *, fields: Sequence[str] | Mapping[str, str] | None = None, init: Function | None = None
) -> object:
    made = Provider("", None if fields is None else tuple(fields), init=init)
    if init is None:
        return made

    def raw(**values: object) -> Info:
        return made.instance(values)

    return made, Builtin("raw constructor", raw)


class _ConfigModule(Value):
    type_name = "config"

    @method
    def _bool(self, *, flag: bool = False) -> BuildSetting:
        return BuildSetting(types.BOOL, flag)

    @method
    def _int(self, *, flag: bool = False) -> BuildSetting:
        return BuildSetting(types.INT, flag)

    @method
    def string(self, *, flag: bool = False, allow_multiple: bool = False) -> BuildSetting:
        return BuildSetting(types.STRING, flag, allow_multiple)

    @method
    def string_list(self, *, flag: bool = False, repeatable: bool = False) -> BuildSetting:
        return BuildSetting(types.STRING_LIST, flag, repeatable)

    @method
    def _exec(self, exec_group: str | None = None) -> Transition:
        return EXEC

    @method
    def target(self) -> Transition:
        return UNCHANGED

    @method
    def none(self) -> Transition:
        return UNCHANGED
