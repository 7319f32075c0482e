"""Shell completion: the candidates, and then what real shells make of them."""

import os
import pty
import re
import select
import shutil
import socket
import subprocess
import sys

import pytest

from minibuild.cli.commands import COMMANDS
from minibuild.cli.main import main
from minibuild.cli.options.flags import FLAGS

FILES = {
    "WORKSPACE": 'local_repository(name = "other", path = "../other")',
    "../other/WORKSPACE": "",
    "../other/far/BUILD": 'filegroup(name = "away")',
    ".bazelrc": "build:fast -j 2\ntest:ci -k\nquery:graph --output=graph",
    ".bazelignore": "ignored",
    "ignored/BUILD": "",
    "docs/odd name.txt": "",
    "app/defs.bzl": 'def checked(name):\n    native.py_test(name = name + "_test", srcs = ["t.py"])',
    "app/BUILD": """
        load(":defs.bzl", "checked")
        print("noise")
        checked("made")
        py_library(name = "lib")
        py_binary(name = "tool", srcs = ["tool.py"])
        test_suite(name = "suite")
    """,
    "app/deep/er/BUILD": 'filegroup(name = "a=b")',
    "broken/BUILD": "(",
}


@pytest.fixture
def complete(ws, monkeypatch, capsys):
    monkeypatch.chdir(ws.write(FILES).root)
    monkeypatch.setattr("gc.set_threshold", lambda threshold: None)
    monkeypatch.setattr("os.environ", ws.env)

    def call(line):
        code = main(["completion", "fish", "--", f"minibuild {line}"])
        out, err = capsys.readouterr()
        assert (code, err) == (0, "")
        return [row.partition("\t")[0] for row in out.splitlines()]

    return call


def test_commands_and_flags(complete):
    assert complete("") == complete("help ") == complete("--nohome_rc ") == sorted(COMMANDS)
    offered = {word.strip("-=") for command in COMMANDS for word in complete(f"{command} --")}
    assert offered == {*FLAGS, "help"}
    for line, expected in {
        "--noh": "--nohome_rc",
        "cache ": "gc stats",
        "completion ": "bash fish zsh",
        "info python_": "python_origin python_version",
        "test --nokeep": "--nokeep_going",
        "test --nojobs": "",
        "test --expu": "",
        "test --test_output=s": "--test_output=streamed --test_output=summary",
        "test -c ": "dbg fastbuild opt",
        "test --jobs ": "",
        "test --color=": "--color=auto --color=no --color=yes",
        "test --test_sharding_strategy f": "forced=",
        "test --test_size_filters small,-l": "small,-large",
        "test --config ": "ci fast",
        "build --config=": "--config=fast",
        "test --junit_xml app/de": "app/deep/ app/defs.bzl",
        "test --disk_cache app/de": "app/deep/",
        "test --override_repository x=d": "x=docs/",
        "run //app:tool -- app/B": "app/BUILD",
    }.items():
        assert complete(line) == expected.split(), line


def test_labels(complete, monkeypatch):
    for line, expected in {
        "test //": "//... //app/ //app: //broken:",
        "test //app/": "//app/... //app/deep/",
        "test //app/deep/e": "//app/deep/er:",
        "test //app:": "//app:all //app:made_test //app:suite",
        "run //app:": "//app:made_test //app:tool",
        "build --config=fast app:l": "app:lib",
        "test -- //... -//app:m": "-//app:made_test",
        "query 'deps(//app:l": "deps(//app:lib",
        "build @other//f": "@other//far:",
        "build @other//far:aw": "@other//far:away",
    }.items():
        assert complete(line) == expected.split(), line
    monkeypatch.chdir("app")
    assert complete("build ") == ["...", "//", ":", "deep/"]
    assert complete("build :t") == [":tool"]


def test_trouble_is_silent(complete, ws, monkeypatch):
    for line in "test //broken:", "test //gone:", "tset ", "test -z ", "build @nowhere//", "test --trace gone/":
        assert complete(line) == [], line
    ws.write({".bazelrc": "import gone"})
    assert complete("run //app:t") == ["//app:tool"]
    ws.write({"minibuild.toml": "?"})
    assert complete("test //b") == ["//broken:"]
    monkeypatch.chdir("..")
    assert complete("test //") == []
    assert complete("test --keep") == ["--keep_going"]


def test_nothing_is_downloaded(complete, ws):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.zip"
        module = f"""
            http_archive = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
            http_archive(name = "far", urls = ["{url}"])
        """
        ws.write({"MODULE.bazel": module, "uses/BUILD": 'load("@far//:defs.bzl", "macro")\nmacro(name = "unknown")'})
        assert complete("test //uses:u") == ["//uses:unknown"]
        assert complete("build @far//:") == []
        assert select.select([server], [], [], 0)[0] == []


def test_an_unknown_shell(ws):
    assert ws.error("completion", "bsh", code=2) == "'completion' takes one of bash, zsh, fish\n  did you mean 'bash'?"


SHELLS = {
    "bash": (["--norc", "--noprofile"], 'eval "$(minibuild completion bash)"'),
    "zsh": (["-f"], 'bindkey -e; autoload -Uz compinit; compinit -uD; eval "$(minibuild completion zsh)"'),
    "fish": (["--no-config"], "minibuild completion fish | source"),
}
TYPED = {
    "tes\t//app:m\tnext": "[test][//app:made_test][next]",
    "build //app/d\te\ta=\t": "[build][//app/deep/er:a=b]",
    "build @other//f\taw\t": "[build][@other//far:away]",
    "test --test_ou\te\t--config c\t": "[test][--test_output=errors][--config][ci]",
    "test --trace=do\to\t": "[test][--trace=docs/odd name.txt]",
    "test --trace docs/odd\\ n\t": "[test][--trace][docs/odd name.txt]",
    "test --trace ~/at\t": "[test][--trace][HOME/at_home]",
    "run '//app:to\t": "[run][//app:tool]",
    "run //app:to last" + "\x02" * 5 + "\t": "[run][//app:tool][last]",
    "test //broken:\t": "[test][//broken:]",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_real_shell(ws, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    program = f"""
        #!/bin/sh
        [ "$1" = completion ] && exec {sys.executable} -m minibuild "$@"
        echo "GOT$(printf '[%s]' "$@")END"
    """
    ws.write({**FILES, "../bin/minibuild": program, "../home/at_home": ""})
    env = ws.env | {"PATH": f"{ws.root.parent}/bin:{ws.env['PATH']}", "TERM": "dumb" if shell == "fish" else "vt100"}
    flags, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    take_terminal = "import os, sys; os.open(os.ttyname(0), os.O_RDWR); os.execvp(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", take_terminal, shell, *flags, "-i"]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}

    def enter(keys):
        os.write(ours, f"{keys}\n".encode())
        screen = b""
        while not (match := re.search(rb"GOT(.*)END", screen)):
            assert select.select([ours], [], [], 60)[0], (keys, screen)
            screen += os.read(ours, 4096)
        assert not re.search(b"ERROR|noise|Traceback", screen)
        return match[1].decode().replace(ws.env["HOME"], "HOME")

    with subprocess.Popen(command, cwd=ws.root, env=env, start_new_session=True, **streams) as process:
        try:
            enter(f"{setup}; minibuild ready")
            assert {keys: enter(f"minibuild {keys}") for keys in TYPED} == TYPED
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
