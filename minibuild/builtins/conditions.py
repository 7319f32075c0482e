"""What `select` chooses by: config_setting, label flags, constraints and platforms."""

from __future__ import annotations

from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import (
    AnalysedTarget,
    ConditionInfo,
    ConstraintSettingInfo,
    ConstraintValueInfo,
    FeatureFlagInfo,
)
from minibuild.analysis.select import condition_of
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label
from minibuild.loading.rule_class import SETTING_DEFAULT, BuildSetting, RuleClass
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported


def _config_setting(context: RuleContext) -> AnalysedTarget:
    flags = [
        *context.attr("values").items(),
        *(("define", f"{k}={v}") for k, v in context.attr("define_values").items()),
    ]
    tests: dict[object, bool] = {flag: context.configuration.has_flag(*flag) for flag in flags}
    for constraint in context.targets("constraint_values"):
        tests[constraint.label] = condition_of(constraint).get("holds")
    for label, text in context.attr("flag_values").items():
        tests[context.dependencies[label].label, text] = _has_value(context, label, text)
    if not tests:
        raise BuildError("it requires nothing", hint="set values, define_values, flag_values or constraint_values")
    condition = ConditionInfo(holds=all(tests.values()), requirements=frozenset(tests))
    return AnalysedTarget(context.rule, providers={ConditionInfo: condition})


def _has_value(context: RuleContext, label: Label, text: str) -> bool:
    flag, settings = context.dependencies[label], context.environment.settings
    if computed := flag.providers.get(FeatureFlagInfo):
        return bool(computed.get("value") == text)
    # A label_flag is analysed to the target that it names, so it has to be found by the label that was written.
    is_setting = isinstance(flag.target, Rule) and flag.target.rule_class.build_setting
    try:
        return settings.has_value(settings.rule(flag.label if is_setting else label), text, context.rule.package)
    except BuildError as error:
        if not isinstance(error, Unsupported):
            error.message = f"in attribute 'flag_values': {error.message}"
        raise


def _label_setting(context: RuleContext) -> AnalysedTarget:
    return context.targets(SETTING_DEFAULT)[0]


def _constraint_setting(context: RuleContext) -> AnalysedTarget:
    return AnalysedTarget(context.rule, providers={ConstraintSettingInfo: ConstraintSettingInfo(label=context.label)})


def _constraint_value(context: RuleContext) -> AnalysedTarget:
    [setting] = context.targets("constraint_setting")
    assert isinstance(setting.target, Rule)
    chosen = context.environment.platform_constraints.get(setting.label) or setting.target.get(
        "default_constraint_value"
    )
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
    RuleClass("label_flag", _label_setting, {}, build_setting=BuildSetting(types.LABEL, flag=True)),
    RuleClass("label_setting", _label_setting, {}, build_setting=BuildSetting(types.LABEL, flag=False)),
    RuleClass(
        "config_setting",
        _config_setting,
        {
            "values": Attribute(types.STRING_DICT, configurable=False),
            "define_values": Attribute(types.STRING_DICT, configurable=False),
            "flag_values": Attribute(types.LABEL_KEYED_STRING_DICT, configurable=False, allow_files=True),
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
        {
            **dict.fromkeys(("constraint_values", "parents"), Attribute(types.LABEL_LIST, configurable=False)),
            **dict.fromkeys(("flags", "required_settings"), Attribute(types.ANY)),
        },
        open_ended=True,
    ),
)
