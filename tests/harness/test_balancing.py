"""Shards even out by recorded durations, and still cover each case once whatever is cached."""

import dataclasses
import random
import shutil
from pathlib import Path

import pytest

from minibuild.cache.history import ShardTimes
from minibuild.execution.balancing import IN_TURN, balance, reusable
from sandbox.harness.selection import assign_shards, tag_of


def run_shards(seconds, total, split):
    """What each shard would report, given the seconds of each case."""
    shards = assign_shards(seconds, total, split)
    return [ShardTimes(split, {tag_of(k): seconds[k] for k in seconds if shards[k] == n}) for n in range(total)]


def longest(shards):
    return max(sum(times.cases.values()) for times in shards)


def random_cases(rng, count):
    return {(f"t.test_{rng.randrange(40)}", rng.choice(["", "a", "é"])): rng.expovariate(1) ** 3 for _ in range(count)}


@pytest.mark.parametrize("seed", range(20))
def test_cached_and_fresh_shards_cover_each_case_once(seed):
    rng = random.Random(seed)
    total, cases = rng.randint(2, 6), random_cases(rng, 20)
    history, cache = [None] * total, {}
    for _ in range(40):
        if rng.random() < 0.2:  # An edit or a filter, either of which changes every key.
            cases, cache = {k: s for k, s in cases.items() if rng.random() < 0.7} | random_cases(rng, 5), {}
        cases = {key: seconds * rng.uniform(0.3, 3) for key, seconds in cases.items()}
        history = [times if rng.random() < 0.9 else None for times in history]
        if cache and rng.random() < 0.6:
            split, kept = reusable({shard: times.split for shard, times in cache.items()})
        else:
            split, kept = balance(history), []
        # Each shard collects the cases in an order of its own.
        orders = [dict(rng.sample(list(cases.items()), len(cases))) for _ in range(total)]
        shards = [cache[n] if n in kept else run_shards(orders[n], total, split)[n] for n in range(total)]
        assert sorted(tag for times in shards for tag in times.cases) == sorted(map(tag_of, cases))
        for n in range(total):
            if n not in kept and rng.random() < 0.6:  # The others were interrupted.
                history[n] = cache[n] = shards[n]


@pytest.mark.parametrize("seed", range(20))
def test_a_split_is_even_and_noise_does_not_move_it(seed):
    rng = random.Random(seed)
    total, cases = rng.randint(2, 6), random_cases(rng, 60)
    first = run_shards(cases, total, IN_TURN)
    split = balance(first)
    taken = longest(run_shards(cases, total, split))
    at_best = max(sum(cases.values()) / total, *cases.values())
    assert taken <= min(longest(first), at_best * 1.5 + 0.25)
    if split:
        noisy = {key: seconds * rng.uniform(0.99, 1.01) for key, seconds in cases.items()}
        assert balance(run_shards(noisy, total, split)) == split


def test_a_split_of_many_cases_fits_in_a_variable():
    cases = {(f"t.test_{n:05}", ""): float(n % 2) for n in range(20_000)}
    assert 0 < len(balance(run_shards(cases, 2, IN_TURN))) < 32_000


# Dealt out in turn, the slow cases a and c share a shard. The clock is faked, so nothing sleeps.
PREAMBLE = """
import os, time, unittest
now = [0.0]
time.perf_counter = lambda: now[0]

def case(name):
    print("\\nSEEN", name, os.environ["TEST_SHARD_INDEX"])
    now[0] += 100 if name in "ac" else 1
    assert not os.path.exists({shared!r} + "/" + name)
"""
SOURCES = {
    "unittest": """
class T(unittest.TestCase):
    pass
for name in {names!r}:
    setattr(T, "test_" + name, lambda self, name=name: case(name))
unittest.main()
""",
    "pytest": """
import _pytest.timing, pytest
_pytest.timing.perf_counter = time.perf_counter

@pytest.mark.parametrize("name", {names!r}, ids=lambda name: "test_" + name)
def test(name, capsys):
    with capsys.disabled():
        case(name)
""",
}


@pytest.mark.parametrize("framework", SOURCES)
def test_balanced_shards_and_the_cache(ws, tmp_path, framework):
    shared = tmp_path / "shared"
    shared.mkdir()
    cache = Path(ws.env["XDG_CACHE_HOME"], "minibuild/v1")

    def write(names):
        ws.write({"t.py": (PREAMBLE + SOURCES[framework]).format(shared=str(shared), names=list(names))})

    def run(names, summary, *flags, where=ws, code=0):
        """Checks that the logs, cached or not, show each case once. Returns the shard of each."""
        out = where.run("test", ":t", f"--sandbox_writable_path={shared}", *flags, code=code).out
        assert out.split("//:t")[1].lstrip().startswith(summary), out
        logs = "".join(log.read_text() for log in (where.root / "minibuild-testlogs/t").glob("*/test.log"))
        seen = sorted(line.split()[1:] for line in logs.splitlines() if line.startswith("SEEN "))
        assert "".join(name for name, _ in seen) == names
        return dict(seen)

    def results():
        return {path: path.read_bytes() for path in cache.glob("results/*/*")}

    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"], shard_count = 2)'})
    write("abcd")
    in_turn = run("abcd", "PASSED")
    assert in_turn["a"] == in_turn["c"]
    assert run("abcd", "(cached) PASSED") == in_turn
    first_results = results()
    balanced = run("abcd", "PASSED", "--nocache_test_results")
    assert balanced["a"] != balanced["c"]
    if framework == "pytest":
        return  # It is slow to start, and the rest does not depend on the framework.

    # One shard of each split, as an interrupted command leaves them.
    path = next(path for path, record in results().items() if record != first_results[path])
    path.write_bytes(first_results[path])
    run("abcd", "(1/2 cached) PASSED")

    write("acef")
    (shared / "a").touch()
    edited = run("acef", "FAILED in 1 out of 2", code=3)
    assert edited["a"] != edited["c"]
    (shared / "a").unlink()
    shutil.rmtree(cache / "history")
    assert run("acef", "(1/2 cached) PASSED") == edited
    other = dataclasses.replace(ws, root=shutil.copytree(ws.root, tmp_path / "other", symlinks=True))
    assert run("acef", "(cached) PASSED", where=other) == edited
    run("ae", "PASSED", "--test_filter=test_a,test_e")


def test_a_failure_withdraws_the_passes_of_another_split(ws, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    source = (PREAMBLE + SOURCES["unittest"]).format(shared=str(shared), names=list("abcd"))
    ws.write({"t.py": source, "BUILD": 'py_test(name = "t", srcs = ["t.py"], shard_count = 2)'})
    command = ("test", ":t", f"--sandbox_writable_path={shared}")
    ws.run(*command)
    for name in "abcd":
        (shared / name).touch()
    ws.run(*command, "--nocache_test_results", "--jobs=1", "--notest_keep_going", code=3)
    assert "cached" not in ws.run(*command, code=3).out
