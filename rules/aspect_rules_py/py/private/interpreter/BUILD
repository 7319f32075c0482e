alias(
    name = "python_version",
    actual = "//py:python_version",
    visibility = ["//visibility:public"],
)
