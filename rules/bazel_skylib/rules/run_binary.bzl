"""Makes files by running a program, without a shell."""

def _run(ctx):
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = [ctx.expand_location(word) for word in ctx.attr.args],
        env = {name: ctx.expand_location(value) for name, value in ctx.attr.env.items()},
        inputs = ctx.files.srcs,
        outputs = ctx.outputs.outs,
        mnemonic = "RunBinary",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset(ctx.outputs.outs), runfiles = ctx.runfiles(ctx.outputs.outs))]

run_binary = rule(
    implementation = _run,
    attrs = {
        "args": attr.string_list(),
        "env": attr.string_dict(),
        "outs": attr.output_list(mandatory = True),
        "srcs": attr.label_list(allow_files = True),
        "tool": attr.label(mandatory = True, allow_files = True, executable = True, cfg = "exec"),
    },
)
