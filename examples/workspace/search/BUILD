load("@rules_python//python:defs.bzl", "py_library", "py_test")

py_library(
    name = "index",
    srcs = ["index.py"],
    visibility = ["//app:__pkg__"],
    deps = ["//text:terms"],
)

py_test(
    name = "index_test",
    size = "small",
    srcs = ["index_test.py"],
    shard_count = 2,
    deps = [":index"],
)
