"""The setting python_version_major_minor, which follows python_version unless it is set itself."""

load("@bazel_skylib//rules:common_settings.bzl", "BuildSettingInfo")

def _major_minor(ctx):
    value = ctx.build_setting_value or ".".join(ctx.attr.version[BuildSettingInfo].value.split(".")[:2])
    return [BuildSettingInfo(value = value), config_common.FeatureFlagInfo(value = value)]

major_minor_flag = rule(_major_minor, attrs = {"version": attr.label()}, build_setting = config.string(flag = True))
