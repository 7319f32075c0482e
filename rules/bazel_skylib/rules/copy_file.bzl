"""Gives a file another name."""

load("//rules/private:results.bzl", "one_file")

def _copy(ctx):
    ctx.actions.symlink(output = ctx.outputs.out, target_file = ctx.file.src, is_executable = ctx.attr.is_executable)
    return one_file(ctx, ctx.outputs.out, ctx.attr.is_executable)

_ATTRS = {
    "is_executable": attr.bool(),
    "out": attr.output(mandatory = True),
    "src": attr.label(mandatory = True, allow_single_file = True),
}
_copy_file = rule(implementation = _copy, attrs = _ATTRS)
_copy_xfile = rule(implementation = _copy, attrs = _ATTRS, executable = True)

def copy_file(name, src, out, is_executable = False, allow_symlink = None, **kwargs):
    declare = _copy_xfile if is_executable else _copy_file
    declare(name = name, src = src, out = out, is_executable = is_executable, **kwargs)
