"""Build settings of the usual types. The command line can set a flag, and cannot set a setting."""

BuildSettingInfo = provider(fields = ["value"])

def _setting(ctx):
    value = ctx.build_setting_value
    allowed = getattr(ctx.attr, "values", [])
    if allowed and value not in allowed:
        fail("Error setting %s: invalid value '%s'. Allowed values are %s" % (ctx.label, value, allowed))
    variable = getattr(ctx.attr, "make_variable", "")
    return [
        BuildSettingInfo(value = value),
        platform_common.TemplateVariableInfo({variable: str(value)} if variable else {}),
    ]

def _rule(build_setting, **attrs):
    return rule(implementation = _setting, build_setting = build_setting, attrs = attrs | {"scope": attr.string()})

bool_flag = _rule(config.bool(flag = True))
bool_setting = _rule(config.bool())
int_flag = _rule(config.int(flag = True), make_variable = attr.string())
int_setting = _rule(config.int(), make_variable = attr.string())
repeatable_string_flag = _rule(config.string_list(flag = True, repeatable = True))
string_flag = _rule(config.string(flag = True), make_variable = attr.string(), values = attr.string_list())
string_list_flag = _rule(config.string_list(flag = True))
string_list_setting = _rule(config.string_list())
string_setting = _rule(config.string(), make_variable = attr.string(), values = attr.string_list())
