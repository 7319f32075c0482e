load("@rules_python//python:defs.bzl", "py_library", "py_test")

genrule(
    name = "stop_words",
    srcs = ["stop_words.txt"],
    outs = ["stop_words.py"],
    cmd = "$(execpath //tools:freeze_words) < $< > $@",
    tools = ["//tools:freeze_words"],
)

py_library(
    name = "terms",
    srcs = [
        "stop_words.py",
        "terms.py",
    ],
    visibility = ["//search:__subpackages__"],
)

py_test(
    name = "terms_test",
    size = "small",
    srcs = ["terms_test.py"],
    deps = [":terms"],
)
