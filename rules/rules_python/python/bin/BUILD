alias(
    name = "python",
    actual = "//python:interpreter",
    visibility = ["//visibility:public"],
)
