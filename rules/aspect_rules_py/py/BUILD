package(default_visibility = ["//visibility:public"])

alias(
    name = "python",
    actual = "@rules_python//python:interpreter",
)

alias(
    name = "python_version",
    actual = "@rules_python//python/config_settings:python_version",
)
