"""toolchain_type and toolchain. `analysis/toolchains.py` chooses among their targets."""

from __future__ import annotations

from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, ToolchainTypeInfo
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.rule_class import RuleClass


def _toolchain_type(context: RuleContext) -> AnalysedTarget:
    return AnalysedTarget(context.rule, providers={ToolchainTypeInfo: ToolchainTypeInfo(type_label=context.label)})


def _toolchain(context: RuleContext) -> AnalysedTarget:
    """It only offers its `toolchain`, which is analysed once a rule has chosen it."""
    return AnalysedTarget(context.rule)


_CONSTRAINTS = Attribute(types.LABEL_LIST, configurable=False, analysed=False)

RULES = (
    RuleClass("toolchain_type", _toolchain_type, {"no_match_error": Attribute(types.STRING, configurable=False)}),
    RuleClass(
        "toolchain",
        _toolchain,
        {
            "toolchain_type": Attribute(types.LABEL, mandatory=True, configurable=False, analysed=False),
            "toolchain": Attribute(types.REFERENCE, mandatory=True),
            "target_settings": Attribute(types.LABEL_LIST, analysed=False),
            "target_compatible_with": _CONSTRAINTS,
            "exec_compatible_with": _CONSTRAINTS,
            "use_target_platform_constraints": Attribute(types.BOOL, configurable=False),
        },
    ),
)
