"""A shell, for rules that ask a toolchain where it is."""

def _sh_toolchain(ctx):
    return [platform_common.ToolchainInfo(path = ctx.attr.path, launcher = None, launcher_maker = None)]

sh_toolchain = rule(implementation = _sh_toolchain, attrs = {"path": attr.string(mandatory = True)})
