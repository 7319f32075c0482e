"""A test that passes if some targets can be built."""

def _build(ctx):
    ctx.actions.write(ctx.outputs.executable, "#!/bin/sh\n")
    return [DefaultInfo(runfiles = ctx.runfiles(ctx.files.targets, collect_data = True))]

_build_test = rule(
    implementation = _build,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "targets": attr.label_list(allow_files = True, allow_empty = False),
    },
    test = True,
)

def build_test(name, targets, size = "small", **kwargs):
    unique = list({target: None for target in targets}) if type(targets) == "list" else targets
    _build_test(name = name, targets = unique, size = size, **kwargs)
