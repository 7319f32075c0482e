"""Writes the main files that start pytest or unittest on a target's sources."""

PYTEST = """\
import os
import re
import sys

import pytest

START = os.getcwd()


def main():
    paths = [os.path.abspath(path) for path in {paths}]
    os.chdir({chdir})
    os.environ["ENV"] = "testing"
    args = ["--verbose", "--ignore=external/", "-p", "no:cacheprovider"]
    if "XML_OUTPUT_FILE" in os.environ:
        args.append("--junitxml=" + os.environ["XML_OUTPUT_FILE"])
        args += ["-o", "junit_suite_name=" + os.environ.get("BAZEL_TARGET", "pytest")]
    if "TESTBRIDGE_TEST_ONLY" in os.environ:
        args.append("-k=" + os.environ["TESTBRIDGE_TEST_ONLY"])
    args += {args} + sys.argv[1:] + paths
    return measured(args) if "COVERAGE_MANIFEST" in os.environ else pytest.main(args)


def measured(args):
    # Runs pytest, and writes an LCOV file about the sources that the manifest lists.
    try:
        import coverage
    except ImportError:
        print("WARNING: COVERAGE_MANIFEST is set, but coverage is not among the deps", file=sys.stderr)
        return pytest.main(args)
    with open(os.path.join(START, os.environ["COVERAGE_MANIFEST"])) as manifest:
        sources = [os.path.join(START, path) for path in manifest.read().splitlines()]
    meter = coverage.Coverage(data_file=None, include=sources)
    meter.start()
    status = pytest.main(args)
    meter.stop()
    report, lines = os.environ["COVERAGE_OUTPUT_FILE"], []
    if meter.get_data().measured_files():
        meter.lcov_report(outfile=report)
        with open(report) as file:
            lines = [re.sub(r"^(FN:[0-9]+),[0-9]+,", r"\\1,", line) for line in file]  # Bazel takes no last line.
    with open(report, "w") as file:
        file.writelines(lines)
    return status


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
