"""Every report of one hostile run, and the handling of their files."""

import json
import re
import signal
import xml.etree.ElementTree as ElementTree

import pytest

ALL = ("--junit_xml=out/j.xml", "--json_report=out/r.json", "--html_report=out/r.html", "--trace=out/t.json")
PASSING = {"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "print('fine')"}
MIXED = {
    "a/BUILD": r"""
        print("\n::error::from BUILD ##[error]too")
        py_test(name = "good", srcs = ["good.py"], shard_count = 2)
        py_test(name = "bad", srcs = ["bad.py"])
        py_test(name = "dies", srcs = ["dies.py"])
        py_test(name = "slow", srcs = ["slow.py"], timeout = "short")
        py_test(name = "flaky", srcs = ["flaky.py"], flaky = True, tags = ["local"])
        py_test(name = "skipped", srcs = ["good.py"], main = "good.py", tags = ["requires-tpu"])
        genrule(name = "gen", outs = ["made.txt"], cmd = "echo the cause; exit 1")
        py_test(name = "unbuilt", srcs = ["good.py"], main = "good.py", data = ["made.txt"])
        """,
    "a/good.py": """
        import unittest
        class T(unittest.TestCase):
            def test_a(self): pass
            @unittest.skip("not today")
            def test_b(self): pass
        unittest.main()
        """,
    "a/bad.py": r"""
        import os, unittest
        class T(unittest.TestCase):
            def test_noise(self):
                os.write(1, b"\x00\xff\xef\xbf\xbf ]]> </script>\x1b]0;title\x07\n  ::stop-commands::x\r::error::y\n")
                print("a ##[error]z", os.environ["GIVEN"], os.environ["PASSED_ON"], "https://me:in-a-url@host/")
                self.fail("100% <b>\r::error::w \x1b[2J " + os.environ["GIVEN"])
        unittest.main()
        """,
    "a/dies.py": "import json\n\njson.loads('{')\n",
    "a/slow.py": "import time; time.sleep(100)",
    "a/flaky.py": """
        import os, unittest
        class T(unittest.TestCase):
            def test_luck(self):
                if not os.path.exists(os.environ["MARK"]):
                    open(os.environ["MARK"], "w").close()
                    self.fail("unlucky")
        unittest.main()
        """,
}


def kinds(path):
    """What each case of each suite holds."""
    return {
        suite.get("name"): {case.get("name"): [child.tag for child in case] for case in suite.iter("testcase")}
        for suite in ElementTree.parse(path).iter("testsuite")
    }


def test_a_run_with_every_verdict(ws, tmp_path):
    ws.write(MIXED)
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "PASSED_ON": "inherited-value",
    }
    flags = ["--test_env=GIVEN=typed-value", "--test_env=PASSED_ON", f"--test_env=MARK={tmp_path}/mark"]
    flags += ["--test_timeout=1,60,60,60", "--local_devices=none", "--keep_going", "--test_output=errors"]
    ws.run("test", "//a:good", *flags, env={"PASSED_ON": env["PASSED_ON"]})
    result = ws.run("test", "//a:all", *flags, *ALL, env=env, code=1)
    out = ws.root / "out"

    assert kinds(out / "j.xml") == {
        "//a:good": {"test_a": [], "test_b": ["skipped"]},
        "//a:bad": {"test_noise": ["failure"]},
        "//a:dies": {"//a:dies": ["error"]},
        "//a:slow": {"//a:slow": ["error"]},
        "//a:flaky": {"test_luck": ["flakyFailure"]},
        "//a:skipped": {"//a:skipped": ["skipped"]},
        "//a:unbuilt": {"//a:unbuilt": ["error"]},
        "minibuild": {"minibuild test //a:all": ["error"]},
    }
    root = ElementTree.parse(out / "j.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["9", "1", "4", "2"]
    assert 'File "a/bad.py", line 6, in test_noise' in root.find(".//failure").text

    report = json.loads((out / "r.json").read_text())
    tests = {test["label"]: test for test in report["tests"]}
    assert {label: "cached " * test["cached"] + test["verdict"] for label, test in tests.items()} == result.verdicts
    assert report["errors"][0].endswith("Genrule //a:gen failed: it exited with status 1\nthe cause")
    shards = [attempt["seconds"] for attempt in tests["//a:good"]["attempts"]]
    assert len(shards) == 2 and min(shards) > 0
    assert abs(tests["//a:good"]["seconds"] - sum(shards)) < 0.002
    assert report["seconds_saved"] == tests["//a:good"]["seconds"]
    assert (report["version"], report["exit_code"], tests["//a:unbuilt"]["seconds"]) == (1, 1, 0)

    slices = [event for event in json.loads((out / "t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["args"]["verdict"] for event in slices if event["name"] == "//a:slow"] == ["TIMEOUT"]
    assert [event["args"]["verdict"] for event in slices if event["cat"] == "build"] == ["FAILED"]

    commands = [line for line in result.text.split("\n") if line.lstrip().startswith("::") or "##[" in line]
    # On a busy machine, its time may be up before it has a stack.
    commands = [line.replace("slow.py,line=1,", "BUILD,line=5,") for line in commands]
    assert sorted(re.match(r"::(\w+(?: file=[^,]+,line=\d+)?)", line)[1] for line in commands) == [
        *["endgroup"] * 4,
        "error",
        "error file=ws/a/BUILD,line=5",
        "error file=ws/a/BUILD,line=8",
        "error file=ws/a/bad.py,line=6",
        "error file=ws/a/dies.py,line=3",
        *["group"] * 4,
        "warning file=ws/a/flaky.py,line=6",
    ]
    assert "##[" not in result.text and "\x1b" not in result.text
    assert "title=//a%3Abad%3A a.bad.T.test_noise failed::AssertionError: 100%25 <b>" in result.out

    summary = (tmp_path / "summary.md").read_text()
    assert "100% &lt;b&gt;" in summary and "<b>" not in summary
    for text in (summary, "\n".join(commands), *(file.read_text() for file in out.iterdir())):
        assert not re.search("typed-value|inherited-value|in-a-url", text)
    assert "*** *** https://***@host/" in (out / "r.html").read_text()


def test_paths_are_checked_first_and_no_old_report_survives(ws):
    ws.write(PASSING | {"out/j.xml": "stale", "file": ""})
    assert ws.error("test", ":t", ALL[0], "--trace=file/t.json", code=2) == (
        "cannot write --trace=file/t.json: Not a directory"
    )
    assert list((ws.root / "out").iterdir()) == []
    assert ws.error("test", ":t", "--html_report=out", code=2) == (
        "cannot write --html_report=out: it is a folder, and a file is needed"
    )
    assert ws.error("test", ":t", "--junit_xml=x", "--trace=./x", code=2) == (
        "--junit_xml and --trace name the same file, ./x"
    )
    assert not (ws.root / "minibuild-testlogs").exists()

    ws.run("test", ":t", *ALL)
    ws.run("test", ":t", "--partition=1/1", "--partition_timings=out/r.json", ALL[1])
    assert json.loads((ws.root / "out/r.json").read_text())["tests"][0]["cached"]
    assert "cannot write --trace=/dev/full" in ws.error("test", ":t", "--trace=/dev/full", code=36)

    result = ws.write({"BUILD": "\noops("}).run("test", ":t", *ALL, "--github_actions", code=1)
    assert result.out.startswith("::error file=BUILD,line=1,")
    assert kinds(ws.root / "out/j.xml") == {"minibuild": {"minibuild test :t": ["error"]}}


def test_an_interrupted_run_is_red(ws):
    ws.write(PASSING | {"t.py": "import time; print('up', flush=True); time.sleep(100)", "out/j.xml": "stale"})
    with ws.start("test", ":t", "--test_output=streamed", *ALL) as process:
        assert process.stdout.readline() == "up\n"
        stale = (ws.root / "out/j.xml").exists()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (stale, process.returncode) == (False, 8)
    assert kinds(ws.root / "out/j.xml")["//:t"] == {"//:t": ["error"]}


@pytest.mark.empty_cache
def test_no_report_is_imported_unasked(ws):
    result = ws.write(PASSING).run("test", ":t", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"minibuild\.report\.(\w+)", result.err))
    assert "terminal" in imported
    assert not imported & {"recorder", "run", "destinations", "secrets", "github"}
