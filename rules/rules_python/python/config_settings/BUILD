load("@bazel_skylib//rules:common_settings.bzl", "string_flag")
load("@pythons_hub//:versions.bzl", "DEFAULT_PYTHON_VERSION", "PYTHON_VERSIONS")

package(default_visibility = ["//visibility:public"])

string_flag(
    name = "python_version",
    build_setting_default = DEFAULT_PYTHON_VERSION,
)

string_flag(
    name = "python_version_major_minor",
    build_setting_default = ".".join(DEFAULT_PYTHON_VERSION.split(".")[:2]),
)

[
    py_version_condition(
        name = "is_python_" + version,
        version = version,
    )
    for minor in PYTHON_VERSIONS
    for version in [minor] + ["{}.{}".format(minor, micro) for micro in range(26)]
]

string_flag(
    name = "venv",
    build_setting_default = "auto",
)

string_flag(
    name = "py_freethreaded",
    build_setting_default = "no",
    values = ["no", "yes"],
)

config_setting(
    name = "is_py_freethreaded",
    flag_values = {":py_freethreaded": "yes"},
)
