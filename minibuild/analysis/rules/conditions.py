"""What `select` chooses by: config_setting, constraints and platforms."""

from __future__ import annotations

from minibuild.analysis.choices import condition_of
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, ConditionInfo, Provider
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import Rule

ConstraintSettingInfo = Provider("ConstraintSettingInfo", ("label",))
ConstraintValueInfo = Provider("ConstraintValueInfo", ("label", "constraint"))


def _config_setting(context: RuleContext) -> AnalysedTarget:
    flags = [
        *context.attr("values").items(),
        *(("define", f"{k}={v}") for k, v in context.attr("define_values").items()),
    ]
    tests: dict[object, bool] = {flag: context.configuration.has_flag(*flag) for flag in flags}
    for constraint in context.targets("constraint_values"):
        tests[constraint.label] = condition_of(constraint).get("holds")
    for flag in context.targets("flag_values"):
        raise BuildError(f"in attribute 'flag_values': {flag.label} is a {flag.target.kind}, not a build setting")
    if not tests:
        raise BuildError("it requires nothing", hint="set values, define_values, flag_values or constraint_values")
    condition = ConditionInfo(holds=all(tests.values()), requirements=frozenset(tests))
    return AnalysedTarget(context.rule, providers={ConditionInfo: condition})


def _constraint_setting(context: RuleContext) -> AnalysedTarget:
    return AnalysedTarget(context.rule, providers={ConstraintSettingInfo: ConstraintSettingInfo(label=context.label)})


def _constraint_value(context: RuleContext) -> AnalysedTarget:
    [setting] = context.targets("constraint_setting")
    assert isinstance(setting.target, Rule)
    chosen = context.analyser.platform_constraints.get(setting.label) or setting.target.get("default_constraint_value")
    providers = {
        ConditionInfo: ConditionInfo(holds=chosen is context.label, requirements=frozenset([context.label])),
        ConstraintValueInfo: ConstraintValueInfo(
            label=context.label, constraint=setting.providers[ConstraintSettingInfo]
        ),
    }
    return AnalysedTarget(context.rule, providers=providers)


def _nothing(context: RuleContext) -> AnalysedTarget:
    return AnalysedTarget(context.rule)


RULES = (
    RuleClass(
        "config_setting",
        _config_setting,
        {
            "values": Attribute(types.STRING_DICT, configurable=False),
            "define_values": Attribute(types.STRING_DICT, configurable=False),
            "flag_values": Attribute(types.LABEL_KEYED_STRING_DICT, configurable=False),
            "constraint_values": Attribute(types.LABEL_LIST, configurable=False, providers=((ConstraintValueInfo,),)),
        },
    ),
    RuleClass(
        "constraint_setting",
        _constraint_setting,
        {"default_constraint_value": Attribute(types.REFERENCE, configurable=False)},
    ),
    RuleClass(
        "constraint_value",
        _constraint_value,
        {
            "constraint_setting": Attribute(
                types.LABEL, mandatory=True, configurable=False, providers=((ConstraintSettingInfo,),)
            )
        },
    ),
    RuleClass(
        "platform",
        _nothing,
        dict.fromkeys(("constraint_values", "parents"), Attribute(types.LABEL_LIST, configurable=False)),
        open_ended=True,
    ),
)
