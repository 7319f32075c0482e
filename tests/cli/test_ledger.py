"""A repeated command line loads only what a change reaches."""

import re

FILES = {
    "a/BUILD": 'print("SEEN loaded")\npy_test(name = "t", srcs = ["t.py"], deps = ["//lib"], env_inherit = ["MODE"])',
    "a/t.py": "import os, lib.lib; assert lib.lib.OK and os.environ.get('MODE') != 'bad'",
    "b/BUILD": 'py_test(name = "t", srcs = ["t.py"], data = glob(["*.txt"]))',
    "b/t.py": "import glob; assert not glob.glob('b/*.txt')",
    "lib/BUILD": """
        genrule(name = "made", srcs = ["value"], outs = ["lib.py"], cmd = "echo OK = $$(cat $<) > $@")
        py_library(name = "lib", srcs = ["lib.py"], visibility = ["//visibility:public"])
    """,
    "lib/value": "1",
}


def step(ws, code=0, **options):
    result = ws.run("test", "//...", code=code, **options)
    assert result.seen == ["loaded"]
    return int(re.search(r"\((\d+) packages? loaded", result.err)[1]), *(result.verdicts[t] for t in ("//a:t", "//b:t"))


def test_only_what_changed_is_planned_again(ws):
    ws.write(FILES)
    cached = "cached PASSED"
    assert step(ws) == (3, "PASSED", "PASSED")
    assert step(ws) == (0, cached, cached)
    assert step(ws.write({"lib/value": "0"}), code=3) == (2, "FAILED", cached)
    assert step(ws, code=3) == (2, "FAILED", cached)
    assert step(ws.write({"lib/value": "1"})) == (2, cached, cached)

    (ws.root / "minibuild-testlogs/b/t/test.log").unlink()
    assert step(ws) == (1, cached, cached)
    assert (ws.root / "minibuild-testlogs/b/t/test.log").exists()

    assert step(ws, code=3, env={"MODE": "bad"}) == (3, "FAILED", cached)
    assert step(ws.write({"b/new.txt": ""}), code=3) == (3, cached, "FAILED")


def test_a_cached_command_imports_neither_trio_nor_starlark(ws):
    ws.write(FILES).run("test", "//...")
    imports = ws.run("test", "//...", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert " minibuild.cli.ledger\n" in imports
    assert not re.search(r" (trio|rich|minibuild\.starlark)\n", imports)
