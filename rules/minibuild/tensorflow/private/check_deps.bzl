"""A target that fails to build unless its dependencies reach some targets and avoid others."""

_ReachedInfo = provider(fields = {"labels": "A depset of a target's label and those of all its transitive `deps`."})

def _reached_from(deps):
    # A source file has no aspect, and reaches only itself.
    return [dep[_ReachedInfo].labels if _ReachedInfo in dep else depset([dep.label]) for dep in deps]

def _collect(target, ctx):
    deps = getattr(ctx.rule.attr, "deps", [])
    return [_ReachedInfo(labels = depset([target.label], transitive = _reached_from(deps)))]

_reach = aspect(implementation = _collect, attr_aspects = ["deps"])

def _check(ctx):
    reached = {dep.label: labels.to_list() for dep, labels in zip(ctx.attr.deps, _reached_from(ctx.attr.deps))}
    problems = [
        "nothing in deps depends on %s, which is required" % required.label
        for required in ctx.attr.required_deps
        if not any([required.label in labels for labels in reached.values()])
    ] + [
        "%s depends on %s, which is disallowed" % (dep, disallowed.label)
        for disallowed in ctx.attr.disallowed_deps
        for dep, labels in reached.items()
        if disallowed.label in labels
    ]
    if problems:
        fail("; ".join(problems))
    return []

check_deps = rule(
    implementation = _check,
    attrs = {
        "deps": attr.label_list(mandatory = True, allow_files = True, aspects = [_reach]),
        "disallowed_deps": attr.label_list(allow_files = True),
        "required_deps": attr.label_list(allow_files = True),
    },
)
