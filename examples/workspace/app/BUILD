load("@rules_python//python:defs.bzl", "py_binary")
load("//tools:defs.bzl", "best_match_tests")

py_binary(
    name = "finder",
    srcs = ["finder.py"],
    data = ["//corpus"],
    deps = ["//search:index"],
)

best_match_tests(
    name = "ranking",
    expected = {
        "bread": "what makes a loaf rise",
        "sky": "why are sunsets red",
        "tides": "how does the moon move the ocean",
    },
)
