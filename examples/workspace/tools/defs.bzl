"""A macro for tests of the ranking."""

load("@rules_python//python:defs.bzl", "py_test")

def best_match_tests(name, expected):
    """Declares one test for each document, and a suite of them all.

    Args:
      name: The suite's name.
      expected: For each document, a query that must rank it first.
    """
    for document, query in expected.items():
        py_test(
            name = "%s_%s_test" % (name, document),
            size = "small",
            srcs = ["best_match.py"],
            main = "best_match.py",
            args = ["$(rootpath :finder)", document, query],
            data = [":finder"],
            tags = ["end_to_end"],
        )
    native.test_suite(name = name, tests = [":%s_%s_test" % (name, document) for document in expected])
