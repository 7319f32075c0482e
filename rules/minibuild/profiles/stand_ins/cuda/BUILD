load("@bazel_skylib//rules:common_settings.bzl", "bool_flag")

package(default_visibility = ["//visibility:public"])

bool_flag(
    name = "enable_cuda",
    build_setting_default = False,
)

config_setting(
    name = "is_cuda_enabled",
    flag_values = {":enable_cuda": "True"},
)
