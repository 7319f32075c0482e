"""Input that is too large, too deep or explosive is refused with its limit. Without one, most of these never end."""

import os
import resource

import pytest

from minibuild import regexes

HUB = 'load("@rules_python//python:pip.bzl", "pip_parse")\npip_parse(name = "pypi", requirements_lock = "//:0")'


def chain(line, count):
    return {str(number): line.format(number + 1) for number in range(count)} | {str(count): ""}


def configs(line, count):
    lines = [f"query:{number} {text}" for number, text in chain(line, count).items()]
    return {".bazelrc": "\n".join(["query --config=0", *lines])}


EXCESSES = {
    "tokens": ({"BUILD": "x = [" + "1," * 500_000 + "]"}, "//:*", "limit of 1,000,000 tokens"),
    "deep loads": (
        {"BUILD": 'load(":0.bzl", "x")'} | {f"{n}.bzl": f'load(":{n + 1}.bzl", "x")' for n in range(90)},
        "//:*",
        "loads are nested more than 80 deep",
    ),
    "deep imports": ({".bazelrc": "import 0"} | chain("import {}", 102), "//:*", "nested more than 100 deep"),
    "doubling imports": ({".bazelrc": "import 0"} | chain("import {0}\nimport {0}", 50), "//:*", "limit of 1,000"),
    "deep configs": (configs("--config={}", 102), "//:*", "nested more than 100 deep"),
    "doubling configs": (configs("--config={0} --config={0}", 50), "//:*", "limit of 10,000 words"),
    "words": ({".bazelrc": "build:x" + " a" * 100_000}, "//:*", "limit of 100,000 words"),
    "device": ({".bazelrc": "import /dev/zero"}, "//:*", "a pipe or a device"),
    "endless": ({}, "--query_file=/dev/zero", "limit of 16 MiB"),
    "deep locks": ({"WORKSPACE": HUB} | chain("-r {}", 201), "@pypi//...", "limit of 200 files"),
    "doubling locks": ({"WORKSPACE": HUB} | chain("-r {0}\n-r {0}", 50), "@pypi//...", "limit of 200 files"),
    "spaces in a lock": ({"WORKSPACE": HUB, "0": "a" + " " * 500_000 + "!"}, "@pypi//...", "not a requirement"),
    "toml values": ({"minibuild.toml": f"flags = {['-k'] * 10_000}"}, "//:*", "limit of 10,000 values"),
    "toml lists": ({"minibuild.toml": "a = " + "[" * 100_000}, "//:*", "nested more than 50 deep"),
    "toml keys": ({"minibuild.toml": "a." * 60 + "a = 1"}, "//:*", "nested more than 50 deep"),
    "toml number": ({"minibuild.toml": "a = " + "9" * 5000}, "//:*", "a number is too large"),
    "long label": ({}, "//" + "a/" * 100_000 + "a:a", "name too long"),
    "deep query": ({}, "(" * 100_000, "nested more than 100 deep"),
    "deep regex": ({}, f"filter('{'(' * 5000}', //:*)", "nested too deeply"),
    "slow regex": ({"BUILD": f'filegroup(name = "{"a" * 60}")'}, "filter('(a+)+b', //:*)", "takes more than the limit"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_excess_is_refused(ws, command, monkeypatch, name):
    monkeypatch.setattr(regexes, "MAX_MATCH_SECONDS", 0.1)
    files, query, expected = EXCESSES[name]
    ws.write({"BUILD": ""} | files)
    code, _, messages = command("query", query)
    assert code and expected in messages, messages[:1000]


@pytest.mark.parametrize("path", ["BUILD", "WORKSPACE", "0", ".bazelrc", ".bazelignore", "minibuild.toml"])
def test_a_huge_file_is_not_read_to_its_end(ws, command, path):
    ws.write({"WORKSPACE": HUB, "BUILD": "", "0": ""}).write({path: ""})
    os.truncate(ws.root / path, 64 << 30)
    code, _, messages = command("query", "//:* + @pypi//...")
    assert code and path in messages and "limit of 16 MiB" in messages, messages


def test_no_glob_backtracks(ws, command):
    stars, folders = "*a" * 40 + "*b", "**/a/" * 20 + "b"
    build = f'filegroup(name = "x", srcs = glob(["**", "{stars}", "{folders}"], ["{stars}", "{folders}", "**/b"]))'
    ws.write({"BUILD": build, "a" * 200: "", "a/" * 60 + "b": "", "a/" * 60 + "c": ""})
    code, out, _ = command("query", "filter(a, labels(srcs, :x))")
    assert (code, out.split()) == (0, ["//:" + "a/" * 60 + "c", "//:" + "a" * 200])


MANY = '[py_test(name = str(n), srcs = ["t.py"], main = "t.py", shard_count = %d, tags = %r) for n in range(30)]'


@pytest.mark.parametrize(
    ("flag", "limit"),
    [
        ("--runs_per_test=100001", "at most 100,000"),
        ("--runs_per_test=a@" + "9" * 5000, "at most 100,000"),
        ("--flaky_test_attempts=100001", "at most 100,000"),
        ("--test_sharding_strategy=forced=100001", "at most 100,000"),
        ("--tests_per_device=10001", "at most 10,000"),
        ("--runs_per_test=1000", "come to 1,500,000 runs, which is over the limit of"),
        ("--test_sharding_strategy=forced=100000", "come to 3,000,000 runs, which is over the limit of"),
    ],
    ids=lambda text: text[:40],
)
def test_a_huge_count_is_refused(ws, flag, limit):
    assert limit in ws.write({"BUILD": MANY % (50, []), "t.py": ""}).error("test", "//...", flag, code=2)


def test_runs_that_would_not_fit_in_memory_are_refused(ws):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    ws.write({"BUILD": MANY % (1, []), "t.py": ""})
    with ws.start("test", "//...", "--runs_per_test=10000", preexec_fn=limit_memory) as process:
        assert "limit of 104,857 that this machine's memory allows" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.parametrize("tag", ["cpu", "requires-mem", "requires-gpu", "resources:a"])
def test_a_huge_number_in_a_tag_is_refused(ws, tag):
    ws.write({"BUILD": MANY % (1, [f"{tag}:{'9' * 5000}"]), "t.py": ""})
    assert "cannot read the tag" in ws.error("test", "//:0")


def test_huge_ceilings_cost_nothing(ws):
    numbers = ("jobs", "local_test_jobs", "max_processes", "test_timeout", "remote_retries")
    sizes = ("cache_size", "max_log_size", "max_files_in_memory")
    flags = [*(f"--{name}=999999999" for name in numbers), *(f"--{name}=999999999T" for name in sizes)]
    ws.write({"BUILD": MANY % (1, ["cpu:999999999", "requires-mem:999999999g"]), "t.py": ""})
    assert ws.run("test", "//:0", "--flaky_test_attempts=100000", *flags).verdicts == {"//:0": "PASSED"}
