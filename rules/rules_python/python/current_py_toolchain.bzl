"""The interpreter as a toolchain, whose make variables are $(PYTHON3) and $(PYTHON3_ROOTPATH)."""

load(":py_runtime_info.bzl", "PyRuntimeInfo")

def _current_py_toolchain(ctx):
    runtime = ctx.attr.interpreter[PyRuntimeInfo]
    return [
        DefaultInfo(files = runtime.files, runfiles = ctx.runfiles(transitive_files = runtime.files)),
        platform_common.ToolchainInfo(py2_runtime = None, py3_runtime = runtime),
        platform_common.TemplateVariableInfo({
            "PYTHON3": runtime.interpreter.path,
            "PYTHON3_ROOTPATH": runtime.interpreter.short_path,
        }),
    ]

current_py_toolchain = rule(
    implementation = _current_py_toolchain,
    attrs = {"interpreter": attr.label(default = "//python:interpreter", providers = [PyRuntimeInfo])},
)
