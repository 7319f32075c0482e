"""The toolchain from which a rule takes an interpreter for its actions."""

def _exec_tools(ctx):
    interpreter = ctx.attr._interpreter
    tools = struct(exec_interpreter = interpreter, exec_runtime = interpreter[minibuild.PyRuntimeInfo], precompiler = None)
    return [platform_common.ToolchainInfo(exec_tools = tools)]

exec_tools = rule(
    implementation = _exec_tools,
    attrs = {"_interpreter": attr.label(default = "//python:interpreter", cfg = "exec")},
)
