"""Makes a program or a test of a file that can already run."""

def _wrap(ctx):
    program = ctx.actions.declare_file(ctx.attr.out or ctx.label.name + ".exe")
    ctx.actions.symlink(output = program, target_file = ctx.executable.src, is_executable = True)
    runfiles = ctx.runfiles(collect_data = True).merge(ctx.attr.src[DefaultInfo].default_runfiles)
    return [
        DefaultInfo(executable = program, runfiles = runfiles),
        RunEnvironmentInfo(
            environment = {name: ctx.expand_location(value) for name, value in ctx.attr.env.items()},
            inherited_environment = ctx.attr.env_inherit,
        ),
    ]

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "env": attr.string_dict(),
    "env_inherit": attr.string_list(),
    "out": attr.string(),
    "src": attr.label(mandatory = True, allow_files = True, executable = True, cfg = "target"),
}
native_binary = rule(implementation = _wrap, attrs = _ATTRS, executable = True)
native_test = rule(implementation = _wrap, attrs = _ATTRS, test = True)
