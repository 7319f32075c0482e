"""The cache stays within its size, least recently used first, and a second folder carries results between machines."""

import shutil
import time
from pathlib import Path

import pytest

from minibuild.cache.digest import Blob, hash_bytes, hash_value
from minibuild.cache.eviction import evict, survey
from minibuild.cache.results import Result, Results

MEGABYTE = 2**20
BUILD = """
    NAMES = ["a", "b", "c"]
    [genrule(name = n + "_data", outs = [n + ".bin"], cmd = "printf %4000000s " + n + " > $@") for n in NAMES]
    [py_test(name = n, srcs = ["t.py"], main = "t.py", data = [n + "_data"]) for n in NAMES]
"""


def store(root, name):
    """Does as one command, and returns it unfinished."""
    results = Results(str(root))
    if not results.get(hash_value(name)):
        results.put(hash_value(name), Result({"f": results.store.add_bytes(name.encode() * MEGABYTE)}, {}))
    time.sleep(0.02)  # Past a tick of the file system's clock.
    return results


def stored(root):
    path = Results(str(root)).store.path
    return "".join(name for name in "abcdef" if Path(path(Blob(hash_bytes(name.encode() * MEGABYTE)))).exists())


def test_the_least_recently_used_goes_first_but_nothing_that_is_in_use(tmp_path):
    running = store(tmp_path, "a")
    for name in "bcdb":
        store(tmp_path, name).close(100 * MEGABYTE)
    assert evict(str(tmp_path), 5 * MEGABYTE).removed == []
    evict(str(tmp_path), 4 * MEGABYTE)
    assert stored(tmp_path) == "abd"
    store(tmp_path, "e").close(4 * MEGABYTE)
    assert stored(tmp_path) == "abe"
    assert evict(str(tmp_path), 0).size > MEGABYTE
    assert stored(tmp_path) == "a"
    running.close(100 * MEGABYTE)
    assert evict(str(tmp_path), 0).size == 0
    assert survey(str(tmp_path)) == []


@pytest.mark.empty_cache
def test_a_fully_cached_command_counts_as_use(ws):
    ws.write({"BUILD": BUILD, "t.py": ""})
    for name in "abaa":
        ws.run("test", f":{name}")
    size = sum(entry.size for entry in survey(f"{ws.env['XDG_CACHE_HOME']}/minibuild/v1"))
    ws.run("test", ":c", f"--cache_size={size + 3 * MEGABYTE}")
    blobs = Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/v1/blobs/*/*")
    assert sorted(blob.read_text()[-1] for blob in blobs if blob.stat().st_size > MEGABYTE) == ["a", "c"]
    assert ws.run("test", ":a", "--test_summary=detailed").verdicts == {"//:a": "cached PASSED"}


@pytest.mark.empty_cache
def test_gc_leaves_a_running_command_alone(ws, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    waits = f"""
        import os, time
        os.mkdir("{shared}/" + os.environ["TEST_TARGET"][3:])
        while not os.path.exists("{shared}/go"):
            time.sleep(0.01)
        import json, pytest
    """
    ws.write({"BUILD": BUILD, "t.py": waits})
    with ws.start("test", "//...", "--jobs=1", f"--sandbox_writable_path={shared}") as command:
        while not any(shared.iterdir()) and command.poll() is None:
            time.sleep(0.01)
        collected = ws.run("cache", "gc", "--cache_size=0").out
        (shared / "go").touch()
        assert "3 tests pass" in "".join(command.communicate())
    assert "Running commands use the rest." in collected
    assert " of 10.0 GiB\n  results" in ws.run("cache", "stats").out
    assert ws.run("cache", "gc", "--cache_size=0").out.endswith("leaving 0 B\n")
    assert "one word, stats or gc" in ws.error("cache", code=2)


def test_a_disk_cache_serves_another_machine(ws, tmp_path):
    ws.write({"BUILD": BUILD, "t.py": "print('SEEN log')"})
    for _ in range(2):  # Results that were there before the folder, or that it has lost, are put in too.
        ws.run("test", ":a")
        shutil.rmtree(tmp_path / "disk", ignore_errors=True)
        ws.run("test", ":a", ":b", "--disk_cache=../disk")
    # An archive may keep neither modes nor times.
    shutil.unpack_archive(shutil.make_archive(tmp_path / "saved", "zip", tmp_path / "disk"), tmp_path / "restored")
    shutil.copytree(ws.root, tmp_path / "checkout", symlinks=True)

    def elsewhere(cache):
        options = {"cwd": "../checkout", "env": {"MINIBUILD_CACHE": str(tmp_path / cache)}}
        return ws.run("test", ":a", ":b", "--disk_cache=../restored", "--test_output=all", "--explain", **options)

    result = elsewhere("second")
    assert (result.verdicts, result.seen) == (dict.fromkeys(("//:a", "//:b"), "cached PASSED"), ["log", "log"])
    assert " runs: " not in result.err
    for blob in (tmp_path / "restored").glob("*/*/blobs/*/*"):
        blob.write_bytes(b"damaged")
    assert set(elsewhere("third").verdicts.values()) == {"PASSED"}
    assert set(elsewhere("fourth").verdicts.values()) == {"cached PASSED"}
    assert ws.run("test", ":a", ":c", "--disk_cache=/dev/null").err.count("cannot write to the disk cache") == 1
