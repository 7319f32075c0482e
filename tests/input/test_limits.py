"""Input that is too large, too deep or explosive is refused with its limit. Without one, most of these never end."""

import os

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
