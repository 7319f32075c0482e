"""A stored pass answers for exactly the inputs that it saw."""

import dataclasses
import os
import shutil
import venv
from pathlib import Path

import pytest

RAN, CACHED = "PASSED", "cached PASSED"
TOUCH_SHARD = 'Path(E["TEST_SHARD_STATUS_FILE"]).touch()\n'


def verdicts(ws, *flags, **options):
    return {label[3:]: verdict for label, verdict in ws.run("test", "//...", *flags, **options).verdicts.items()}


def test_only_the_tests_that_can_see_a_change_run_again(ws, declare):
    rules = """
        py_library(name = "near", deps = [":far"])
        py_library(name = "far", srcs = ["far.py"])
        genrule(name = "cut", srcs = ["long.txt"], outs = ["head.txt"], cmd = "head -n1 $< > $@")
        genrule(name = "say", outs = ["said.txt"], cmd = "echo before > $@")
    """
    inputs = ["far.py", "data.txt", "mode.txt", "touched.txt", "folder/old"]
    ws.write({"BUILD": rules, "long.txt": "1\n2\n", **{name: f"# a {name}" for name in inputs}})
    declare("dependency", deps=[":near"])
    declare("data", data=["data.txt"])
    declare("mode", data=["mode.txt"])
    declare("renamed", data=["folder"])
    declare("command", data=["said.txt"])
    declare("argument", args=["before"])
    declare("variable", env={"V": "before"})
    declare("inherited", env_inherit=["MINE"])
    declare("uncached", tags=["no-cache"])
    declare("foreign", tags=["external"])
    declare("touched", data=["touched.txt"])
    declare("same_output", data=["head.txt"])
    first = verdicts(ws, env={"MINE": "1"})
    assert list(first.values()) == [RAN] * 12

    before = (ws.root / "data.txt").stat()
    build = (ws.root / "BUILD").read_text().replace("before", "after") + "# A comment.\n"
    ws.write({"BUILD": build, "far.py": "# b", "data.txt": "# b data.txt", "long.txt": "1\n3\n"})
    os.utime(ws.root / "data.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime(ws.root / "touched.txt", (1, 1))
    (ws.root / "mode.txt").chmod(0o755)
    (ws.root / "folder/old").rename(ws.root / "folder/new")
    assert verdicts(ws, env={"MINE": "2", "OTHER": "x"}) == first | {"touched": CACHED, "same_output": CACHED}


@pytest.mark.only_at("namespaces")
def test_the_flags_that_a_test_can_see_are_in_its_key(ws, declare, tmp_path, shared):
    declare("t")
    assert verdicts(ws) == {"t": RAN}
    unseen = ["--jobs=1", "-k", "--test_output=all", "--flaky_test_attempts=2", "--define=a=b", "--local_resources=x=1"]
    assert verdicts(ws, *unseen) == {"t": CACHED}
    (tmp_path / "other").mkdir()
    for flag in [
        "--test_arg=a",
        "--test_env=A=1",
        "--test_filter=a",
        "--test_timeout=77",
        "--run_under=env",
        "--notest_harness",
        "--sandbox_default_allow_network",
        f"--sandbox_add_mount_pair={shared}",
        f"--sandbox_add_mount_pair={tmp_path / 'other'}:{shared}",
        "--nocache_test_results",
    ]:
        assert verdicts(ws, flag) == {"t": RAN}, flag


def test_installed_packages_are_in_the_key(ws, declare, tmp_path):
    venv.create(tmp_path / "environment", symlinks=True)
    [site] = (tmp_path / "environment").glob("lib/*/site-packages")
    flag = f"--python={tmp_path / 'environment'}"
    declare("t", "import installed")
    (site / "installed.py").write_text("")
    assert verdicts(ws, flag) == {"t": RAN}
    (site / "installed.py").write_text("raise SystemExit(1)")
    assert verdicts(ws, flag, code=3) == {"t": "FAILED"}


def test_checkouts_share_results_and_each_gets_the_logs(ws, declare, tmp_path):
    ws.write({"BUILD": 'genrule(name = "g", outs = ["g.txt"], cmd = "echo SEEN built; echo x > $@")\n'})
    declare("t", "print('hello')", data=["g.txt"])
    other = dataclasses.replace(ws, root=shutil.copytree(ws.root, tmp_path / "deeper/other"))
    assert ws.run("test", "//...").seen == ["built"]
    result = other.run("test", "//...")
    assert (result.verdicts, result.seen) == ({"//:t": CACHED}, [])
    assert result.out.endswith("\nExecuted 0 out of 1 test: 1 test passes.\n")
    assert (other.root / "minibuild-testlogs/t/test.log").read_text() == "hello\n"
    assert (other.root / "minibuild-bin/g.txt").read_text() == "x\n"


def test_passing_shards_are_kept_and_a_failure_withdraws_a_pass(ws, declare, shared, logs):
    declare("t", f'{TOUCH_SHARD}sys.exit(Path("{shared}", E["TEST_SHARD_INDEX"]).exists())', shard_count=3)
    command = ("test", ":t", f"--sandbox_writable_path={shared}")
    (shared / "1").touch()
    assert "FAILED in 1 out of 3" in ws.run(*command, code=3).out
    (shared / "1").unlink()
    assert "(2/3 cached) PASSED" in ws.run(*command).out
    assert logs("t") == [f"shard_{n}_of_3/test.{kind}" for n in "123" for kind in ("log", "xml")]
    (shared / "0").touch()
    ws.run(*command, "-t-", code=3)
    assert "(2/3 cached) FAILED" in ws.run(*command, code=3).out


def test_a_cached_result_brings_back_its_own_files_and_no_others(ws, declare, logs):
    declare("t", 'print(sys.argv[1]); Path(E["TEST_UNDECLARED_OUTPUTS_DIR"], sys.argv[1]).touch()')
    assert [verdicts(ws, f"--test_arg={word}")["t"] for word in "aba"] == [RAN, RAN, CACHED]
    assert logs("t") == ["test.log", "test.outputs/a", "test.xml"]
    assert (ws.root / "minibuild-testlogs/t/test.log").read_text() == "a\n"


def test_damage_is_a_miss(ws, declare):
    ws.write({"BUILD": 'genrule(name = "g", outs = ["g.txt"], cmd = "echo sound > $@")\n'})
    declare("t", 'assert Path("g.txt").read_text() == "sound\\n"; print("fine")', data=["g.txt"])
    assert verdicts(ws) == {"t": RAN}

    def overwrite(path):
        mode = path.stat().st_mode
        path.chmod(0o600)
        path.write_bytes(path.read_bytes()[:-1] + b"?")
        path.chmod(mode)

    def make_folder(path):
        path.unlink()
        path.mkdir()

    for folders, damage in [
        (["blobs"], overwrite),
        (["results", "memos", "history"], overwrite),
        (["blobs", "results"], make_folder),
    ]:
        for folder in folders:
            for path in list(Path(ws.env["XDG_CACHE_HOME"]).glob(f"minibuild/v1/{folder}/*/*")):
                damage(path)
        (ws.root / "minibuild-testlogs/t/test.log").unlink()  # Now the log must come from the store.
        assert verdicts(ws) == {"t": RAN}, folders
    assert verdicts(ws) == {"t": CACHED}


def test_an_edit_between_hashing_and_running_is_neither_cached_nor_seen_in_an_equal_file(ws, declare):
    ws.write({"alone.txt": "broken alone", "a.txt": "broken", "b.txt": "broken"})
    edit = f'for name in "alone.txt", "a.txt": Path("{ws.root}", name).write_text("mended")'
    declare("editor", edit, size="large", tags=["local"])
    for name in "alone", "a", "b":
        declare(name, f'assert Path("{name}.txt").read_text() == "mended"', data=[f"{name}.txt"])
    during = verdicts(ws, "--jobs=1", code=3)
    assert (during["alone"], during["b"]) == (RAN, "FAILED")
    ws.write({"alone.txt": "broken alone"})
    assert ws.run("test", ":alone", code=3).verdicts == {"//:alone": "FAILED"}
