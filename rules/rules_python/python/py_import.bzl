"""A library of eggs, each of which is an import root."""

def _py_import(ctx):
    eggs = [ctx.workspace_name + "/" + src.short_path for src in ctx.files.srcs if src.extension != "py"]
    infos = [dep[PyInfo] for dep in ctx.attr.deps]
    return [
        DefaultInfo(runfiles = ctx.runfiles(ctx.files.srcs, collect_default = True)),
        PyInfo(
            imports = depset(eggs, transitive = [info.imports for info in infos]),
            transitive_sources = depset(transitive = [info.transitive_sources for info in infos]),
        ),
    ]

py_import = rule(
    implementation = _py_import,
    attrs = {"deps": attr.label_list(providers = [PyInfo]), "srcs": attr.label_list(allow_files = True)},
)
