"""minibuild in poor surroundings: nobody reads its output, or it may open few files."""

import json
import os
import re
import resource
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from minibuild.execution.case_report import read_case_report


@contextmanager
def pipe_without_reader():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as file:
        yield file


def finish(process):
    with process:
        out, err = process.communicate(timeout=100)
    text = (err or "") + (out or "")
    assert "Traceback" not in text and "Exception ignored" not in text
    return process.returncode, text


def processes_of(ws):
    """The launcher, the compilers and the tests all run the interpreter in the workspace's own cache."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path.parent.name] if ws.env["XDG_CACHE_HOME"].encode() in path.read_bytes() else []
    return found


@pytest.fixture
def three_tests(ws):
    """They run in this order."""
    return ws.write(
        {
            "BUILD": """
                py_test(name = "good", srcs = ["good.py"], size = "large")
                py_test(name = "endless", srcs = ["endless.py"], size = "medium", tags = ["manual"])
                py_test(name = "bad", srcs = ["bad.py"], size = "small")
            """,
            "good.py": "",
            "endless.py": "import time\nfor _ in range(3000): print('more', flush=True); time.sleep(0.01)",
            "bad.py": "raise SystemExit(1)",
        }
    )


def test_head_ends_a_streamed_run_and_what_had_finished_is_kept(three_tests):
    ws = three_tests
    process = ws.start("test", ":good", ":endless", "--test_output=streamed", "--json_report=report.json")
    assert subprocess.run(["head", "-n1"], stdin=process.stdout, capture_output=True).stdout == b"more\n"
    process.stdout.close()
    process.stdout = None
    assert finish(process)[0] == 8
    assert not processes_of(ws)
    assert json.loads((ws.root / "report.json").read_text())["exit_code"] == 8
    assert ws.run("test", ":good").verdicts == {"//:good": "cached PASSED"}


@pytest.mark.parametrize("streams", [["stdout"], ["stderr"], ["stdout", "stderr"]], ids="+".join)
@pytest.mark.empty_cache
def test_no_command_succeeds_or_crashes_without_a_reader(three_tests, streams):
    ws = three_tests
    with pipe_without_reader() as pipe:
        unread = dict.fromkeys(streams, pipe)
        code, _ = finish(ws.start("test", "//...", "--json_report=report.json", **unread))
        # Only the summary goes to standard output, so that run gets as far as its failure.
        assert code == (3 if streams == ["stdout"] else 8)
        assert json.loads((ws.root / "report.json").read_text())["exit_code"] == code
        assert not processes_of(ws)
        assert finish(ws.start("query", "//...", **unread))[0] == (8 if "stdout" in streams else 0)
        assert finish(ws.start("test", "--no_such_flag", **unread))[0] == 2


def test_output_to_a_full_disk_is_an_error(three_tests):
    with open("/dev/full", "wb") as full:
        code, text = finish(three_tests.start("query", "//...", stdout=full))
    assert (code, text) == (36, "ERROR: cannot write the output: No space left on device\n")


@pytest.mark.empty_cache
def test_closed_streams_change_no_exit_code(three_tests):
    closed = {"stdout": None, "stderr": None, "preexec_fn": lambda: os.closerange(1, 3)}
    assert [finish(three_tests.start("test", name, **closed))[0] for name in (":good", ":bad")] == [0, 3]


def with_open_files(most):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))}


@pytest.mark.parametrize(("most", "level"), [(32, "auto"), (64, "process"), (256, "auto")])
@pytest.mark.empty_cache
def test_many_jobs_fit_few_open_files(ws, most, level):
    source = f"""
        import resource, unittest
        class T(unittest.TestCase):
            def test_limit(self): self.assertEqual(resource.getrlimit(resource.RLIMIT_NOFILE), ({most}, {most}))
        unittest.main()
    """
    ws.write({"BUILD": f'py_test(name = "t", srcs = ["t.py"], shard_count = {min(most // 2, 50)})', "t.py": source})
    flags = ("--jobs=100", "--local_resources=cpu=100", f"--sandbox_level={level}")
    code, text = finish(ws.start("test", ":t", *flags, **with_open_files(most)))
    assert code == 0, text
    assert re.search(rf"limit of {most} open files leaves room for \d+ of 100 jobs.*\n  raise it with: ulimit -n", text)


@pytest.mark.empty_cache
def test_too_few_open_files_for_one_job_is_said(three_tests):
    code, text = finish(three_tests.start("test", ":good", **with_open_files(12)))
    assert code == 36, text
    assert text.endswith("  raise the limit on open files, as with: ulimit -n 1024\n")


def test_a_report_that_cannot_be_opened_is_not_taken_for_none(tmp_path):
    (xml := tmp_path / "test.xml").write_text('<testsuite><testcase name="a"><failure/></testcase></testsuite>')
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(OSError, match="Too many open files"):
            read_case_report("", str(xml))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
