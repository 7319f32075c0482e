load("@bazel_skylib//rules:common_settings.bzl", "bool_flag", "string_flag")
load("@pythons_hub//:versions.bzl", "DEFAULT_PYTHON_VERSION", "PYTHON_VERSIONS")
load("//python/private:major_minor.bzl", "major_minor_flag")

package(default_visibility = ["//visibility:public"])

string_flag(
    name = "python_version",
    build_setting_default = DEFAULT_PYTHON_VERSION,
)

major_minor_flag(
    name = "python_version_major_minor",
    build_setting_default = "",
    version = ":python_version",
)

[
    py_version_condition(
        name = "is_python_" + version,
        version = version,
    )
    for minor in PYTHON_VERSIONS
    for version in [minor] + ["{}.{}".format(minor, micro) for micro in range(26)]
]

[
    string_flag(
        name = name,
        build_setting_default = default,
    )
    for name, default in {
        "add_srcs_to_runfiles": "auto",
        "bootstrap_impl": "system_python",
        "debugger": "",
        "exec_tools_toolchain": "enabled",
        "pip_whl_osx_version": "",
        "precompile": "auto",
        "precompile_source_retention": "auto",
        "py_linux_libc": "glibc",
        "python_path": "python",
        "validate_test_main": "auto",
        "venv": "auto",
        "venvs_site_packages": "no",
        "venvs_use_declare_symlink": "yes",
    }.items()
]

[
    bool_flag(
        name = name,
        build_setting_default = default,
    )
    for name, default in {
        "build_python_zip": False,
        "experimental_python_import_all_repositories": True,
        "incompatible_default_to_explicit_init_py": False,
    }.items()
]

string_flag(
    name = "py_freethreaded",
    build_setting_default = "no",
    values = ["no", "yes"],
)

config_setting(
    name = "is_py_freethreaded",
    flag_values = {":py_freethreaded": "yes"},
)

config_setting(
    name = "is_py_non_freethreaded",
    flag_values = {":py_freethreaded": "no"},
)
