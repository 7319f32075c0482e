"""Picks one of a target's files by the end of its path."""

def _select(ctx):
    for file in ctx.files.srcs:
        if file.path.endswith(ctx.attr.subpath):
            return [DefaultInfo(files = depset([file]))]
    fail("no file of %s ends in '%s'" % (ctx.attr.srcs.label, ctx.attr.subpath))

select_file = rule(
    implementation = _select,
    attrs = {"srcs": attr.label(mandatory = True, allow_files = True), "subpath": attr.string(mandatory = True)},
)
