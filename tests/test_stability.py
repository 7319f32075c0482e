"""What each release offered is still offered, and what it stored can still be read.

`python tests/test_stability.py` records the current version under tests/released. An earlier record is never edited.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from minibuild import __version__
from minibuild.cache.digest import hash_value
from minibuild.cache.history import Failures, History, ShardTimes
from minibuild.cache.layout import Cache
from minibuild.cache.results import Result
from minibuild.cli.commands import COMMANDS
from minibuild.cli.options import config, profiles
from minibuild.cli.options.flags import FLAGS
from minibuild.cli.options.pytest_flags import HABITS
from minibuild.driver.partition import read_timings
from minibuild.errors import ExitCode
from minibuild.execution.inputs.read_records import ReadRecord
from minibuild.execution.results import Verdict
from minibuild.loading.sources import Sources

RELEASED = Path(__file__).parent / "released"
KEY = hash_value("a result")
RECORD_KEY = hash_value("a record of reads")
READS = {"app/": "a.py\0tests/", "app/a.py": hash_value("its content")}
SHARD = ShardTimes("a,b", {"a": 1.5})
every_release = pytest.mark.parametrize("release", sorted(RELEASED.glob("*")), ids=lambda folder: folder.name)


def surface():
    tables = {"": config._SETTINGS, "repositories.": config._SUPPLIES, "prebuilt.": config._WHEEL}
    tables["tests."] = config._TEST_OPTIONS
    return {
        *(f"command {name} takes {group} flags" for name, each in COMMANDS.items() for group in each.flag_groups),
        *(f"{flag.group} flag --{name}" for name, flag in FLAGS.items()),
        *(f"flag -{flag.short} is --{name}" for name, flag in FLAGS.items() if flag.short),
        *(f"pytest's flag {name}" for name, habit in HABITS.items() if not habit.advice),
        *(f"exit code {code.value} is {code.name}" for code in ExitCode),
        *(f"verdict {verdict.value}" for verdict in Verdict),
        *(f"key {prefix}{key} is a {kind.__name__}" for prefix, keys in tables.items() for key, kind in keys.items()),
        *(f"profile {name}" for name in profiles.names()),
    }


def fields(value, prefix=""):
    if isinstance(value, list):
        return {field for element in value for field in fields(element, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {field for name, inner in items for field in (prefix + name, *fields(inner, f"{prefix}{name}."))}


def report_of_a_run(folder):
    (folder / "WORKSPACE").touch()
    (folder / "BUILD").write_text('py_test(name = "t", srcs = ["t.py"])')
    (folder / "t.py").write_text("import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass")
    env = {"MINIBUILD_CACHE": str(folder / "cache"), "PYTHONPATH": str(RELEASED.parents[1]), "PATH": "/usr/bin:/bin"}
    venv.create(folder / "venv", symlinks=True)
    command = [sys.executable, "-m", "minibuild", "test", "//:t", "--json_report=report.json"]
    subprocess.run(command, cwd=folder, env=env, check=True)
    return folder / "report.json"


def open_cache(folder):
    cache = Cache(str(folder), "/workspace", "", print)
    durations, failures = map(cache.workspace_key, ("durations", "failures"))
    return cache, History(cache.history, durations), Failures(cache.history, failures)


def record_of_reads(cache):
    states = SimpleNamespace(of=lambda paths: {path: READS[path] for path in paths})
    return ReadRecord(RECORD_KEY, lambda: states, cache.results.get)


def record(release):
    release.mkdir(parents=True)
    (release / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface())))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(report_of_a_run(Path(scratch)), release)
    cache, history, failures = open_cache(release / "cache")
    cache.results.put(KEY, Result({"test.log": cache.store.add_bytes(b"a log\n")}, {"seconds": 2.5}))
    history.record("//:t 0/1", 2.5)
    history.record_shard_times("//:t 0/1", SHARD)
    history.save()
    failures.record({"//:bad": ["bad.py::test_it"]})
    key, reads = record_of_reads(cache).extended(READS)
    cache.results.put(RECORD_KEY, Result({}, {"reads": reads}))
    cache.results.put(key, Result({}, {"seconds": 3.5}))
    shutil.rmtree(cache.pins.folder)


def test_this_version_is_recorded():
    assert (RELEASED / __version__).is_dir()


@every_release
def test_nothing_that_was_offered_is_gone(release):
    assert set((release / "surface.txt").read_text().splitlines()) - surface() == set()


@every_release
def test_its_report_is_still_read_and_every_field_still_written(release, tmp_path):
    assert list(read_timings([str(release / "report.json")], Sources())) == ["//:t"]
    then, now = (fields(json.loads(path.read_text())) for path in (release / "report.json", report_of_a_run(tmp_path)))
    assert "tests.cases.status" in then <= now


@every_release
def test_its_cache_opens_whole(release, tmp_path):
    shutil.copytree(release / "cache", tmp_path / "cache")
    for blob in tmp_path.glob("cache/*/blobs/*/*"):
        blob.chmod(0o644)  # git keeps no modes.
    cache, history, failures = open_cache(tmp_path / "cache")
    files, details = cache.results.get(KEY)
    assert (Path(cache.store.path(files["test.log"])).read_text(), details) == ("a log\n", {"seconds": 2.5})
    assert (history.seconds("//:t 0/1"), history.shard_times("//:t 0/1")) == (2.5, SHARD)
    if release.name == "0.1.0":  # It kept neither failed cases nor reads.
        assert failures.cases() == {"//:bad": []}
    else:
        assert failures.cases() == {"//:bad": ["bad.py::test_it"]}
        assert [cache.results.get(key).details for key in record_of_reads(cache).result_keys()] == [{"seconds": 3.5}]


if __name__ == "__main__":
    record(RELEASED / __version__)
