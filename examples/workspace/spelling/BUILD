load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_test")

cc_binary(
    name = "distance.so",
    srcs = ["distance.c"],
    linkshared = True,
    deps = ["@rules_python//python/cc:current_py_cc_headers"],
)

py_test(
    name = "distance_test",
    size = "small",
    srcs = ["distance_test.py"],
    data = [":distance.so"],
)
