"""What macros ask before they use a newer part of rules_python. The answers are about minibuild's."""

_LIBRARIES = "current_py_toolchain defs features pip proto py_binary py_executable_info py_import py_info py_library py_runtime_info py_test repositories"
_OTHERS = ["//python/api:api", "//python/config_settings:venv", "//python/entry_points:py_console_script_binary"]

features = struct(
    headers_abi3 = False,
    loadable_symbols = {"//python:py_info.bzl": ["PyInfo"]},
    precompile = True,
    py_info_venv_symlinks = False,
    targets = {target: True for target in ["//python:" + name for name in _LIBRARIES.split(" ")] + _OTHERS},
    uses_builtin_rules = False,
    version = "",  # As in a checkout of rules_python, which macros take for the newest.
    zipapp_rules = False,
)
