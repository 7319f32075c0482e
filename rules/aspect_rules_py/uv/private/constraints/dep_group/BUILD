load("@bazel_skylib//rules:common_settings.bzl", "string_flag")

string_flag(
    name = "dep_group",
    build_setting_default = "",
    visibility = ["//visibility:public"],
)
