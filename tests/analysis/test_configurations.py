"""A target is analysed once for each configuration, and each configuration has its own output folder."""

BUILD = """
    config_setting(name = "old", flag_values = {"@rules_python//python/config_settings:python_version": "3.9"})
    genrule(
        name = "version",
        outs = ["version.txt"],
        cmd = select({":old": "echo old > $@", "//conditions:default": "echo new > $@"}),
    )
    py_binary(name = "tool", srcs = ["show.py"], main = "show.py", data = [":version"], python_version = "3.9")
    py_test(name = "first", srcs = ["show.py"], main = "show.py", data = [":version", ":tool"])
    py_test(name = "last", srcs = ["show.py"], main = "show.py", data = [":tool", ":version"])
    py_test(name = "old_test", srcs = ["show.py"], main = "show.py", data = [":version"], python_version = "3.9")
    BOTH = "(cat $<; $(location :tool)) > $@"
    genrule(name = "both", srcs = [":version"], tools = [":tool"], outs = ["both.txt"], cmd = BOTH)
"""
SHOW = """
    import os
    print("SEEN", os.environ.get("TEST_TARGET"), open(os.path.dirname(__file__) + "/version.txt").read().strip())
"""


def test_each_version_of_python_gets_its_own_outputs(ws):
    ws.write({"BUILD": BUILD, "show.py": SHOW})
    result = ws.run("test", "//...", "--test_output=all")
    assert result.seen == ["//:first new", "//:last new", "//:old_test old"]
    assert "the runfiles of //:first need version.txt in two configurations" in result.err
    ws.run("build", "//...")
    assert (ws.root / "minibuild-bin/both.txt").read_text() == "new\nSEEN None old\n"
    assert (ws.root / "minibuild-bin/version.txt").read_text() == "new\n"
    assert (ws.root / "minibuild-bin/tool").is_file()
