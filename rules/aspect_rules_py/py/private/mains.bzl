"""Writes the main files that start pytest or unittest on a target's sources."""

PYTEST = """\
import os
import sys

import pytest


def main():
    paths = [os.path.abspath(path) for path in {paths}]
    os.chdir({chdir})
    os.environ["ENV"] = "testing"
    args = ["--verbose", "--ignore=external/", "-p", "no:cacheprovider"]
    if "XML_OUTPUT_FILE" in os.environ:
        args.append("--junitxml=" + os.environ["XML_OUTPUT_FILE"])
    if "TESTBRIDGE_TEST_ONLY" in os.environ:
        args.append("-k=" + os.environ["TESTBRIDGE_TEST_ONLY"])
    return pytest.main(args + {args} + sys.argv[1:] + paths)


if __name__ == "__main__":
    sys.exit(main())
"""

UNITTEST = """\
import importlib.util
import os
import sys
import unittest


def load_tests(loader, suite, pattern):
    for path in {paths}:
        if path.endswith(".py"):
            name = path[:-3].replace("/", ".").lstrip(".")
            spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            suite.addTests(loader.loadTestsFromModule(module))
    return suite


if __name__ == "__main__":
    os.environ["ENV"] = "testing"
    unittest.main(failfast=os.environ.get("TESTBRIDGE_TEST_RUNNER_FAIL_FAST") == "1" or None)
"""

def _main_file(ctx):
    paths = [src.short_path for src in ctx.files.srcs]
    if ctx.attr.by_folder:
        # With no folder left, pytest searches all the runfiles of the main repository.
        paths = [path.rpartition("/")[0] for path in paths if "/" in path and not path.startswith("../")]
    values = {"args": ctx.attr.arguments, "chdir": ctx.attr.chdir or ".", "paths": sorted({path: None for path in paths})}
    ctx.actions.write(ctx.outputs.out, ctx.attr.template.format(**{key: repr(values[key]) for key in values}))

main_file = rule(
    implementation = _main_file,
    attrs = {
        "arguments": attr.string_list(),
        "by_folder": attr.bool(doc = "Whether to collect the folders of the sources, and not just the sources."),
        "chdir": attr.string(),
        "out": attr.output(mandatory = True),
        "srcs": attr.label_list(allow_files = True),
        "template": attr.string(mandatory = True),
    },
)
