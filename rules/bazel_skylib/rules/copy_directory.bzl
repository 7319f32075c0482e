"""Gives a folder another name."""

load("//rules/private:results.bzl", "one_file")

def copy_directory_action(ctx, src, dst, is_windows = False):
    ctx.actions.symlink(output = dst, target_file = src)

def _copy(ctx):
    folder = ctx.actions.declare_directory(ctx.attr.out)
    copy_directory_action(ctx, ctx.file.src, folder)
    return one_file(ctx, folder)

_copy_directory = rule(
    implementation = _copy,
    attrs = {"out": attr.string(mandatory = True), "src": attr.label(mandatory = True, allow_single_file = True)},
)

def copy_directory(name, src, out, **kwargs):
    _copy_directory(name = name, src = src, out = out, **kwargs)
