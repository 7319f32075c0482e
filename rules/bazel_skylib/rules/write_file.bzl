"""Writes lines to a file. The last gets no line end."""

load("//rules/private:results.bzl", "one_file")

def _write(ctx):
    ctx.actions.write(ctx.outputs.out, ("\r\n" if ctx.attr.newline == "windows" else "\n").join(ctx.attr.content))
    return one_file(ctx, ctx.outputs.out, ctx.attr.is_executable)

_ATTRS = {
    "content": attr.string_list(),
    "is_executable": attr.bool(),
    "newline": attr.string(values = ["auto", "unix", "windows"]),
    "out": attr.output(mandatory = True),
}
_write_file = rule(implementation = _write, attrs = _ATTRS)
_write_xfile = rule(implementation = _write, attrs = _ATTRS, executable = True)

def write_file(name, out, content = [], is_executable = False, newline = "auto", **kwargs):
    declare = _write_xfile if is_executable else _write_file
    declare(name = name, out = out, content = content, is_executable = is_executable, newline = newline, **kwargs)
