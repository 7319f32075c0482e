"""Groups .bzl files."""

StarlarkLibraryInfo = provider(fields = ["srcs", "transitive_srcs"])

def _bzl_library(ctx):
    files = depset(ctx.files.srcs, transitive = [dep.files for dep in ctx.attr.deps])
    return [
        DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files)),
        StarlarkLibraryInfo(srcs = ctx.files.srcs, transitive_srcs = files),
    ]

bzl_library = rule(
    implementation = _bzl_library,
    attrs = {"deps": attr.label_list(allow_files = True), "srcs": attr.label_list(allow_files = [".bzl", ".scl"])},
)
