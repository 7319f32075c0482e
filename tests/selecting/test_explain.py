"""--explain names what differs from the last run, whether or not that one had the flag."""

import re
from pathlib import Path

import pytest

BUILD = """
    genrule(name = "g", srcs = ["seed"], outs = ["made"], cmd = "cp $< $@")
    py_test(name = "t", srcs = ["t.py"], data = [":g"] + glob(["d/*"]), shard_count = 2)
    py_test(name = "bad", srcs = ["bad.py"])
"""
TEST = "import unittest\nclass Case(unittest.TestCase):\n  def test_one(self): pass\n  def test_two(self): pass"


@pytest.mark.empty_cache
def test_the_reasons(ws):
    def reasons(*args, code=0):
        return dict(re.findall(r"^INFO: (.*) runs: (.*)$", ws.run("test", "--explain", *args, code=code).err, re.M))

    ws.write({"BUILD": BUILD, "t.py": TEST, "seed": "", "bad.py": "exit(1)"})
    ws.run("test", ":t")
    assert reasons(":t") == {}
    ws.write({"seed": "new", "d/a": ""})
    assert reasons(":t") == {"Genrule //:g": "seed changed", "//:t": "d/a was added; the generated file made changed"}
    assert reasons(":t", "--test_env=TOKEN=hunter2") == {"//:t": "the variable TOKEN was added"}
    assert reasons(":t", "-t-") == {"//:t": "stored results are not to be used; the variable TOKEN was removed"}
    assert reasons(":bad", code=3) == {"//:bad": "it has not run in this checkout"}
    assert reasons(":bad", code=3) == {"//:bad": "no pass is stored: it failed, or was evicted"}
    memos = Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/*/memos/*/*")
    assert not [path for path in memos if b"hunter2" in path.read_bytes()]

    ws.write({f"d/{name}": "" for name in "bcdefg"})
    assert reasons(":t")["//:t"].endswith("d/e was added; and 2 more changes")
    ws.write({"t.py": TEST + "\n"})
    assert reasons(":t", "--explain=../why.txt") == {}
    assert (ws.root / "../why.txt").read_text() == "//:t runs: t.py changed\n"
