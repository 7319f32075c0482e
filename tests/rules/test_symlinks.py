"""Outputs that are links, whose content is the path that they hold."""

import os

import pytest

LINKS = {
    "defs.bzl": """
        def _links(ctx):
            named, made = [ctx.actions.declare_symlink(ctx.label.name + end) for end in ("_named", "_made")]
            ctx.actions.symlink(output = named, target_path = ctx.attr.to)
            command = "ln -s \\"$(readlink $1)\\".txt $2"
            ctx.actions.run_shell(inputs = [named], outputs = [made], command = command,
                                  arguments = [named.path, made.path])
            if not named.is_symlink:
                fail("it is not a link")
            return DefaultInfo(files = depset([named, made]))

        links = rule(_links, attrs = {"to": attr.string()})
    """,
    "BUILD": """
        load(":defs.bzl", "links")
        links(name = "l", to = select({":other": "/no/where", "//conditions:default": "near"}))
        config_setting(name = "other", values = {"define": "to=other"})
        py_test(name = "t", srcs = ["t.py"], data = [":l", "near.txt"])
    """,
    "near.txt": "",
    "t.py": "import os; print('SEEN', os.readlink('l_named'), os.readlink('l_made'), os.path.exists('l_made'))",
}


def test_links_reach_actions_runfiles_and_the_output_folder_unresolved(ws):
    ws.write(LINKS)
    command = ("test", "//:t", "--test_output=all")
    assert ws.run(*command).seen == ["near near.txt True"]
    assert ws.run(*command, "--define=to=other").seen == ["/no/where /no/where.txt False"]
    assert ws.run(*command).verdicts == {"//:t": "cached PASSED"}
    ws.run("build", "//:l")
    assert os.readlink(ws.root / "minibuild-bin/l_made") == "near.txt"


def test_an_output_is_never_written_through_an_earlier_link(ws):
    ws.write({**LINKS, "mine/file": "mine"})
    ws.write({"BUILD": f'load(":defs.bzl", "links")\nlinks(name = "l", to = "{ws.root}/mine")'}).run("build", "//:l")
    ws.write({"BUILD": 'genrule(name = "g", outs = ["l_named/file"], cmd = "echo built > $@")'}).run("build", "//:g")
    assert (ws.root / "minibuild-bin/l_named/file").read_text() == "built\n"
    assert (ws.root / "mine/file").read_text() == "mine"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ('run_shell(outputs = [link], command = "touch " + link.path)', "it did not make the link link"),
        ('write(link, "")', "link is declared as a link"),
        ("symlink(output = link)", "exactly one of target_file and target_path"),
        ('symlink(output = link, target_path = "")', "must be a path"),
        ('symlink(output = ctx.actions.declare_file("f"), target_path = "x")', "declare it with declare_symlink"),
    ],
)
def test_mistakes(ws, action, message):
    rule = f"""
        def _wrong(ctx):
            link = ctx.actions.declare_symlink("link")
            ctx.actions.{action}
            return DefaultInfo(files = depset([link]))

        wrong = rule(_wrong)
    """
    ws.write({"defs.bzl": rule, "BUILD": 'load(":defs.bzl", "wrong")\nwrong(name = "w")'})
    assert message in ws.error("build", "//:w")
