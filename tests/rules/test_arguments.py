"""The arguments and settings that a rule in Starlark could lose without a sign."""

CHECKED = """
    Mark = provider()

    def _check(target, ctx):
        out = ctx.actions.declare_file(target.label.name + ".checked")
        hints = [hint.label.name for hint in ctx.rule.attr.aspect_hints]
        ctx.actions.run_shell(outputs = [out], command = "exit 1" if "bad" in hints else "touch " + out.path)
        return OutputGroupInfo(_validation = [out])

    check = aspect(_check, attr_aspects = ["srcs"])

    def _with(**options):
        return rule(lambda ctx: [], attrs = {"dep": attr.label(**options)})

    checked, unchecked = _with(aspects = [check]), _with(aspects = [check], skip_validations = True)
    marked, kinds = _with(aspects = [check], providers = [Mark]), _with(allow_rules = ["genrule"])
"""


def test_what_an_attribute_demands_and_what_its_aspects_validate(ws):
    build = """
        load(":defs.bzl", "checked", "kinds", "marked", "unchecked")
        filegroup(name = "bad")
        filegroup(name = "deep", aspect_hints = [":bad"])
        filegroup(name = "top", srcs = [":deep"])
        checked(name = "checked", dep = ":top")
        unchecked(name = "unchecked", dep = ":top")
        marked(name = "marked", dep = ":bad")
        kinds(name = "kinds", dep = ":bad")
    """
    ws.write({"defs.bzl": CHECKED, "BUILD": build}).run("build", "//:unchecked")
    assert "deep.checked failed" in ws.error("build", "//:checked")
    assert "//:bad is a filegroup, which does not provide Mark" in ws.error("build", "//:marked")
    assert "//:bad is a filegroup, where a genrule is expected" in ws.error("build", "//:kinds")


def test_features_and_variables_of_the_command(ws):
    definition = """
        def _show(ctx):
            own = ctx.configuration
            print("SEEN", ctx.features, ctx.disabled_features, own.default_shell_env, own.test_env)

        show = rule(_show)
    """
    build = """
        load(":defs.bzl", "show")
        package(features = ["package", "dropped"])
        show(name = "x", features = ["own", "-dropped", "banned"])
    """
    flags = ("--features=command", "--features=-banned", "--action_env=A=1", "--test_env=T=2")
    assert ws.write({"defs.bzl": definition, "BUILD": build}).run("build", "//:x", *flags).seen == [
        '["command", "own", "package"] ["banned", "dropped"] {"A": "1"} {"T": "2"}'
    ]


def test_a_finalizer_sees_the_targets_after_it(ws):
    definition = """
        def _gather(name, visibility):
            native.filegroup(name = name, srcs = list(native.existing_rules()))

        gather = macro(_gather, finalizer = True)
    """
    build = 'load(":defs.bzl", "gather")\ngather(name = "every")\nfilegroup(name = "late")'
    ws.write({"defs.bzl": definition, "BUILD": build})
    assert ws.run("query", "deps(//:every)").out.split() == ["//:every", "//:late"]
