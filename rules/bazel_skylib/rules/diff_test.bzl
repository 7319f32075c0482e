"""A test that two files, or two folders, are the same."""

load("//lib:shell.bzl", "shell")

_SCRIPT = """#!/bin/sh
diff -ru -- {first} {second} && exit 0
printf 'FAIL: files "%s" and "%s" differ. %s\\n' {first} {second} {message} >&2
exit 1
"""

def _diff(ctx):
    script = ctx.actions.declare_file(ctx.label.name + "-test.sh")
    ctx.actions.write(script, _SCRIPT.format(
        first = shell.quote("./" + ctx.file.file1.short_path),
        second = shell.quote("./" + ctx.file.file2.short_path),
        message = shell.quote(ctx.attr.failure_message),
    ))
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles([ctx.file.file1, ctx.file.file2]))]

_FILE = attr.label(mandatory = True, allow_single_file = True)
_diff_test = rule(
    implementation = _diff,
    attrs = {"failure_message": attr.string(), "file1": _FILE, "file2": _FILE},
    test = True,
)

def diff_test(name, file1, file2, failure_message = None, **kwargs):
    _diff_test(name = name, file1 = file1, file2 = file2, failure_message = failure_message, **kwargs)
