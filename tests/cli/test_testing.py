"""`minibuild test`: which tests it picks, what it hands them, and what it prints."""

import os
import pty
import re
from contextlib import suppress

CASES = {
    "BUILD": """
        py_test(name = "bad", srcs = ["bad.py"])
        py_test(name = "good", srcs = ["good.py"])
    """,
    "good.py": "print('quiet\\x1b[2J')",
    "bad.py": """
        import unittest
        class T(unittest.TestCase):
            def test_right(self): pass
            def test_wrong(self): self.assertEqual(1, 2)
        unittest.main(exit=False)
    """,
}


def test_selection(ws):
    build = """
        py_test(name = "small", srcs = ["t.py"], main = "t.py", size = "small", tags = ["x"])
        py_test(name = "long", srcs = ["t.py"], main = "t.py", timeout = "long", tags = ["x", "y"])
        py_test(name = "plain", srcs = ["t.py"], main = "t.py")
        py_test(name = "manual", srcs = ["t.py"], main = "t.py", tags = ["manual"])
        genrule(name = "broken", outs = ["never"], cmd = "true")
    """
    ws.write({"BUILD": build, "t.py": "", "patterns": "//...  # all\n\n-//:long\n//:manual\n"})

    def picked(*words, code=0):
        return sorted(label[3:] for label in ws.run("test", "--build_tests_only", *words, code=code).verdicts)

    assert picked("//...") == ["long", "plain", "small"]
    assert picked("//...", "--test_tag_filters=x,-y") == ["small"]
    assert picked("//...", "--test_size_filters=-small", "--test_timeout_filters=short,long") == ["long"]
    assert picked("--target_pattern_file=patterns") == ["manual", "plain", "small"]
    assert picked("//...", "--test_tag_filters=z", code=4) == []
    assert ws.error("test", "//...") == "BUILD:5:8: Genrule //:broken failed: it did not make the file never"


def test_flags_reach_the_test(ws):
    build = """
        config_setting(name = "chosen", values = {"compilation_mode": "opt"}, define_values = {"a": "b"})
        py_test(name = "t", srcs = ["t.py"], args = select({":chosen": ["$(a)"], "//conditions:default": []}))
    """
    names = ["SET", "PASSED_ON", "KEPT_OUT", "UNDER", "TEST_TIMEOUT", "TESTBRIDGE_TEST_ONLY"]
    ws.write({"BUILD": build, "t.py": f"import os, sys; print('SEEN', *sys.argv[1:], *map(os.getenv, {names}))"})
    flags = "-c opt --define a=b --test_arg --help --test_env=SET=1 --test_env PASSED_ON --test_timeout=51,52,53,54"
    more = ["--test_filter=f", "--run_under=env UNDER=u", "--test_output=streamed"]
    result = ws.run("test", ":t", *flags.split(), *more, env={"PASSED_ON": "2", "KEPT_OUT": "3"})
    assert result.seen == ["b --help 1 2 None u 52 f"]


def test_a_pipe_gets_the_failure_and_the_summary_in_plain_lines(ws):
    result = ws.write(CASES).run("test", "//...", code=3)
    assert re.sub(r"\d+\.\ds", "Ns", result.out).splitlines() == [
        "//:good".ljust(73) + "PASSED in Ns",
        "//:bad".ljust(73) + "FAILED in Ns",
        "  minibuild-testlogs/bad/test.log",
        "",
        "Test cases: finished with 1 passing, 0 skipped and 1 failing out of 2 test cases",
        "Executed 2 out of 2 tests: 1 test passes and 1 fails locally.",
    ]
    assert "FAIL: //:bad: it exited with status 0, but " in result.err
    assert re.search(r"\n  failed \S*::T::test_wrong\n.*\n    AssertionError: 1 != 2\n", result.err)
    assert "\n  | FAILED (failures=1)\n" in result.err
    assert "\x1b" not in result.text
    assert 'name="test_wrong"' in (ws.root / "minibuild-testlogs/bad/test.xml").read_text()


def test_how_much_is_printed(ws):
    ws.write(CASES)

    def printed(output, summary):
        return ws.run("test", "//...", f"--test_output={output}", f"--test_summary={summary}", code=3).out

    terse = printed("errors", "terse")
    assert "Test output for //:bad:" in terse
    assert "//:good" not in terse
    detailed = printed("all", "detailed")
    assert "Test output for //:good:\nquiet\\x1b[2J\n" in detailed
    assert re.search(r"PASSED +\S*test_right", detailed)
    assert "Test cases: finished with 1 passing, 0 skipped and 1 failing out of 2 test cases" in detailed
    assert printed("summary", "none") == ""


def test_filters_and_plain_behaviour(ws):
    ws.write(CASES)
    assert ws.run("test", ":bad", "--test_filter=test_right").verdicts == {"//:bad": "PASSED"}
    for _ in "run", "cached":
        assert ws.error("test", "//...", "--test_filter=no", code=4) == "--test_filter=no matches no case of any test"
    assert ws.run("test", ":bad", "--notest_harness").verdicts == {"//:bad": "PASSED"}


def test_a_terminal_shows_the_running_test(ws, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"], tags = ["local"])', "t.py": f"open('{gate}')"})
    screen, terminal = pty.openpty()
    shown, held = b"", None
    command = ("test", ":t", "--test_timeout=30")
    with ws.start(*command, stdout=terminal, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while data := os.read(screen, 4096):
                shown += data
                if held is None and re.search(rb"0 / 1 tests.*\ds \S*//:t", shown, re.S):
                    held = os.open(gate, os.O_RDWR)
    os.close(screen)
    assert process.returncode == 0, shown
    os.close(held)
    assert b"\x1b[32mPASSED\x1b[0m" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor stays hidden"
