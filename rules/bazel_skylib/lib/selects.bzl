"""Conditions that are joined by "or" and "and"."""

_DEFAULT = "//conditions:default"

def _with_or_dict(input_dict):
    branches = {}
    for key, value in input_dict.items():
        for condition in key if type(key) == "tuple" else [key]:
            if condition in branches:
                fail("key %s appears multiple times" % condition)
            branches[condition] = value
    return branches

def _with_or(input_dict, no_match_error = ""):
    return select(_with_or_dict(input_dict), no_match_error = no_match_error)

def _tally_flag(ctx):
    return [config_common.FeatureFlagInfo(value = str(len(ctx.attr.met) >= ctx.attr.needed))]

_tally = rule(implementation = _tally_flag, attrs = {"met": attr.int_list(), "needed": attr.int()})

def _config_setting_group(name, match_any = [], match_all = [], visibility = None):
    if bool(match_any) == bool(match_all):
        fail("set exactly one of match_any and match_all")
    met = []
    for condition in match_any or match_all:
        met += [1] if condition == _DEFAULT else select({condition: [1], _DEFAULT: []})
    tally = name + "_tally"
    _tally(name = tally, met = met, needed = len(match_all) or 1, visibility = ["//visibility:private"])
    native.config_setting(name = name, flag_values = {tally: "True"}, visibility = visibility)

selects = struct(config_setting_group = _config_setting_group, with_or = _with_or, with_or_dict = _with_or_dict)
