"""--last_failed runs the tests whose last verdict was a failure."""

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
