alias(
    name = "venv",
    actual = "//uv/private/constraints/dep_group",
    visibility = ["//visibility:public"],
)
