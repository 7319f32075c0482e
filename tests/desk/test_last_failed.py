"""--last_failed runs the tests whose last verdict was a failure."""

import json

import pytest

PASS, FAIL = "#!/bin/sh\n", "#!/bin/sh\nfalse\n"


def package(*names):
    return "\n".join(f'sh_test(name = "{name}", srcs = ["{name}.sh"])' for name in names)


def test_failures_are_remembered_until_they_pass_or_go(ws):
    ws.write({"p/BUILD": package("a", "b"), "q/BUILD": package("c", "d")})
    ws.write({"p/a.sh": FAIL, "p/b.sh": PASS, "q/c.sh": FAIL, "q/d.sh": FAIL})
    assert "No test failed last time" in ws.run("test", "--last_failed").err
    ws.run("test", "//...", code=3)
    assert set(ws.run("test", "--last_failed", cwd="p", code=3).verdicts) == {"//p:a", "//q:c", "//q:d"}

    ws.write({"p/a.sh": PASS})
    assert ws.run("test", "--last_failed", "//p:all", "--test_filter=some").verdicts == {"//p:a": "PASSED"}
    assert ws.run("test", "--last_failed", ":all", cwd="p").verdicts == {"//p:a": "PASSED"}
    assert ws.run("test", "--last_failed", "//p:all").verdicts == {}

    assert "q/BUILD:1" in ws.write({"q/BUILD": "sh_test("}).error("test", "--last_failed")
    assert ws.write({"q/BUILD": package("c")}).run("test", "--last_failed", code=3).verdicts == {"//q:c": "FAILED"}


def test_a_test_that_cannot_be_built_has_failed(ws):
    broken = 'genrule(name = "g", outs = ["t.sh"], cmd = "false")\n' + package("t")
    ws.write({"BUILD": broken}).run("test", "//:t", "-k", code=1)
    assert ws.run("test", "--last_failed", "-k", code=1).verdicts == {"//:t": "FAILED TO BUILD"}


def test_a_test_that_a_failed_action_blocked_counts_as_failed(ws):
    build = 'genrule(name = "g", outs = ["o"], cmd = "{}")\npy_test(name = "t", srcs = ["t.py"], data = [":g"])'
    ws.write({"BUILD": build.format("false"), "t.py": ""}).run("test", ":t", code=1)
    assert ws.write({"BUILD": build.format("touch $@")}).run("test", "--last_failed").verdicts == {"//:t": "PASSED"}


CASES = """
    import pathlib, unittest
    class Cases(unittest.TestCase):
        def check(self, name):
            print("\\nSEEN", name)
            self.assertNotIn(name, pathlib.Path("broken").read_text().split())
        def test_a(self): self.check("a")
        def test_b(self): self.check("b")
        def test_c(self): self.check("c")
"""


@pytest.fixture(params=["unittest", "pytest", "shards", "project"])
def cases(ws, request):
    """The test //:test_t, whose cases fail if the file `broken` names them."""
    shards = 3 if request.param == "shards" else 1
    build = f'py_test(name = "test_t", srcs = ["test_t.py"], data = ["broken"], shard_count = {shards})'
    if request.param == "project":
        (ws.root / "WORKSPACE").unlink()
    ws.write({"pyproject.toml": ""} if request.param == "project" else {"BUILD": build})
    ws.source = ("\n    import pytest" if request.param == "pytest" else "") + CASES
    ws.write({"test_t.py": ws.source, "broken": "a b"}).run("test", code=3)
    return ws


def seen(ws, *flags, code=0):
    return sorted(ws.run("test", "--test_output=all", "--pytest_arg=-s", *flags, code=code).seen)


def test_the_failed_cases_run_alone_and_their_pass_is_not_the_tests(cases):
    assert seen(cases, "--lf", code=3) == ["a", "b"]
    assert seen(cases.write({"broken": "b c"}), "--lf", code=3) == ["a", "b"]
    assert seen(cases, "--last_failed=cases", code=3) == ["b"]

    result = cases.write({"broken": "c"}).run("test", "--lf", "--json_report=../report.json", "--junitxml=../junit.xml")
    assert "(only the cases that failed)" in result.out
    [test] = json.loads((cases.root / "../report.json").read_text())["tests"]
    assert test["reason"] == "only the cases that failed last time ran"
    assert "<error" not in (cases.root / "../junit.xml").read_text()

    assert seen(cases, "--lf", code=3) == ["a", "b", "c"]
    assert cases.run("test", code=3).verdicts == {"//:test_t": "FAILED"}
    assert seen(cases.write({"broken": ""}), "--last_failed") == ["a", "b", "c"]
    assert "No test failed last time, so all run" in cases.run("test", "--lf").err
    assert cases.write({"test_t.py": "assert False"}).run("test", "--lf", code=3).verdicts == {"//:test_t": "FAILED"}


def test_a_failed_case_that_is_gone_makes_the_test_run_whole(cases):
    cases.write({"test_t.py": cases.source.replace("test_b", "test_renamed"), "broken": "b"})
    assert "no longer has every case that failed" in cases.run("test", "--lf", code=3).err
    assert seen(cases, "--lf", code=3) == ["b"]


@pytest.mark.parametrize(
    "old, new", [('self.check("c")', "__import__('os')._exit(0)"), ("import pathlib", "import no")]
)
def test_a_failure_that_is_no_cases_makes_the_test_run_whole(cases, old, new):
    cases.write({"test_t.py": cases.source.replace(old, new)}).run("test", code=3)
    assert seen(cases.write({"test_t.py": cases.source, "broken": "c"}), "--lf", code=3) == ["a", "b", "c"]


def test_passing_other_cases_does_not_take_a_test_off_the_list(cases):
    for flags in (["-ktest_c"], ["--test_arg=-k", "--test_arg=test_c"], ["test_t.py::Cases::test_c"], ["--co"]):
        cases.run("test", *flags)
        assert seen(cases, "--lf", code=3) == ["a", "b"], flags


def test_deselecting_cases_is_no_pass_of_a_test_that_is_to_run_whole(ws):
    ws.write({"BUILD": "py_test(name = 't', srcs = ['t.py'])", "t.py": "import no"}).run("test", code=3)
    ws.write({"t.py": "def test_a(): pass\ndef test_b(): assert False"}).run("test", "--deselect=t.py::test_b")
    ws.run("test", "--lf", code=3)


def test_failed_first(ws):
    scripts = {f"{name}.sh": f"#!/bin/sh\necho SEEN {name}\nsleep 0.2\n" for name in "ac"}
    ws.write({"BUILD": package(*"abc"), **scripts, "b.sh": FAIL}).run("test", code=3)
    verdicts = ws.run("test", "--ff", "-x", "-n1", "--nocache_test_results", code=3).verdicts
    assert verdicts == {"//:a": "NO STATUS", "//:b": "FAILED", "//:c": "NO STATUS"}
