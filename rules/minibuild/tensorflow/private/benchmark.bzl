"""A manual test that runs the benchmarks of another, and keeps their results as its outputs."""

load("@bazel_skylib//lib:shell.bzl", "shell")
load(":attributes.bzl", "union")

# tf.test.Benchmark writes one report for each benchmark under TEST_REPORT_FILE_PREFIX.
_SCRIPT = """#!/usr/bin/env bash
set -euo pipefail
export TEST_REPORT_FILE_PREFIX="$TEST_UNDECLARED_OUTPUTS_DIR/"
{program} {flag} "$@" 2>&1 | tee "$TEST_UNDECLARED_OUTPUTS_DIR/benchmarks.log"
"""

def _log(ctx):
    target = ctx.attr.target[DefaultInfo]
    program = target.files_to_run.executable if target.files_to_run else None
    if not program:
        fail("%s is not a program: if it is a suite, name one of its tests" % ctx.attr.target.label)
    flag = "--benchmarks=" + ctx.attr.benchmarks
    script = _SCRIPT.format(program = shell.quote("./" + program.short_path), flag = shell.quote(flag))
    ctx.actions.write(ctx.outputs.executable, script, is_executable = True)
    result = [DefaultInfo(runfiles = ctx.runfiles([program], collect_data = True).merge(target.default_runfiles))]
    return result + ([ctx.attr.target[RunEnvironmentInfo]] if RunEnvironmentInfo in ctx.attr.target else [])

_logged_benchmark_test = rule(
    implementation = _log,
    attrs = {
        "benchmarks": attr.string(),
        "data": attr.label_list(allow_files = True),
        "target": attr.label(mandatory = True),
    },
    test = True,
)

def tf_py_logged_benchmark(
        name,
        target,
        benchmarks = "..",
        tags = None,
        size = "large",
        benchmark_type = None,
        test_log_output_prefix = None,
        **kwargs):
    """Declares the manual test `name`.

    Args:
      name: The test's name.
      target: The test that holds the benchmarks. If it is declared earlier in this package, its tags are inherited,
        and the suite of a `cuda_py_test` means its CPU variant.
      benchmarks: A regular expression that selects benchmarks.
      tags: Further tags.
      size: The test's size.
      benchmark_type: Ignored: it labels results in Google's dashboards.
      test_log_output_prefix: Ignored: results are always outputs of the test.
      **kwargs: The attributes that all tests have.
    """
    label = native.package_relative_label(target)
    if label == native.package_relative_label(":" + label.name):
        declared = native.existing_rule(label.name)
        if declared and declared["kind"] == "test_suite" and native.existing_rule(label.name + "_cpu"):
            target = ":%s_cpu" % label.name
            declared = native.existing_rule(label.name + "_cpu")

        # Without the target's tags, a benchmark of a GPU would be measured on the CPU.
        tags = union(declared.get("tags") if declared else None, tags)
    _logged_benchmark_test(
        name = name,
        target = target,
        benchmarks = benchmarks,
        size = size,
        tags = union(tags, ["benchmark-test", "manual"]),
        **kwargs
    )
