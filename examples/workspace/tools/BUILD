load("@rules_python//python:defs.bzl", "py_binary")

py_binary(
    name = "freeze_words",
    srcs = ["freeze_words.py"],
    visibility = ["//text:__pkg__"],
)
