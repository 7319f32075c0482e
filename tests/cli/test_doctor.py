"""`minibuild doctor`."""

import errno
import os
import re
import shutil

import pytest

from minibuild.cli.main import main


def rows(text):
    """Maps each part to its findings, each on one line."""
    found = {}
    for health, part, lines in re.findall(r"^(ok|degraded|BROKEN) +(disk cache|\w+) +(.*(?:\n .*)*)", text, re.M):
        found.setdefault(part, []).append(" ".join([health, *lines.split()]))
    return found


@pytest.fixture
def doctor(ws, monkeypatch, capsys):
    """Runs in this process, where a test can stand in for a file system or kernel that this machine lacks."""
    monkeypatch.chdir(ws.root)
    monkeypatch.setattr("gc.set_threshold", lambda threshold: None)
    monkeypatch.setattr("os.environ", ws.env)
    return lambda *flags: (main(["doctor", *flags]), rows(capsys.readouterr().out))


def refuse(number):
    def call(*arguments):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.only_at("namespaces")
@pytest.mark.empty_cache
def test_outside_a_workspace_and_in_one(ws, empty_environment):
    found = rows(ws.run("doctor", "--local_devices=none", cwd="..").out)
    assert list(found) == ["minibuild", "workspace", "settings", "cache", "python", "sandbox", "devices"]
    assert found["workspace"][0].startswith("ok none here")
    assert f"{empty_environment}/bin/python3 (the active virtual environment)" in found["python"][0]
    assert found["sandbox"][0].split()[1][:-1] == ws.run("info", "sandbox").out.strip()

    ws.write({".bazelrc": "test --disk_cache=kept --sandbox_level=process --local_devices=cuda:1"})
    found = rows(ws.run("doctor").out)
    assert found["settings"] == ["ok .bazelrc"]
    assert found["sandbox"][0].startswith("degraded process: tests can use undeclared files")
    assert found["devices"][1].startswith("ok cuda 0: ")
    assert found["disk cache"][-1].endswith("fix: add kept to .bazelignore")
    ws.write({".bazelignore": "kept"})
    assert ".bazelignore" not in ws.run("doctor").out


def test_it_goes_on_when_everything_is_wrong(ws):
    ws.write({"minibuild.toml": "pyton = 1", "bin/nvidia-smi": "#!/bin/sh\necho no driver; exit 9", "file": ""})
    env = {"VIRTUAL_ENV": "", "PATH": f"{ws.root}/bin", "MINIBUILD_CACHE": f"{ws.root}/file/cache"}
    result = ws.run("doctor", env=env, code=36)
    found = rows(result.out)
    assert found["settings"][0].startswith("BROKEN minibuild.toml:1:1: there is no setting 'pyton'")
    assert found["cache"][0].startswith(f"BROKEN cannot write to {ws.root}/file/cache/v1: Not a directory fix: set")
    assert found["python"][0].startswith("BROKEN there is no python3 on PATH")
    assert found["sandbox"][0].startswith(("ok namespaces", "degraded"))
    assert re.match(r"degraded cuda: nvidia-smi exited with status 9.*--local_devices=cuda:N", found["devices"][1])
    assert result.out.endswith("\n3 problems to fix before tests can run.\n")


def test_a_broken_bazelrc_leaves_minibuild_toml_in_force(ws):
    ws.write({".bazelrc": "test --jbos=2", "minibuild.toml": 'flags = ["--local_devices=tpu:1"]'})
    found = rows(ws.run("doctor", code=36).out)
    assert found["settings"][0].startswith("BROKEN .bazelrc:1: there is no flag --jbos")
    assert found["devices"][2].startswith("ok tpu 0")
    (ws.root / ".bazelrc").unlink()
    assert ws.error("doctor", "--jbos=2", code=2).startswith("there is no flag --jbos")


def test_a_poor_file_system(doctor, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=2**20)
    monkeypatch.setattr("shutil.disk_usage", lambda path: usage)
    monkeypatch.setattr("os.link", refuse(errno.EPERM))
    code, found = doctor()
    assert code == 0
    assert found["cache"][1].startswith("degraded its disk is nearly full: 1.0 MiB free fix: make room")
    assert found["cache"][2].startswith("degraded its file system has no hard links")
    monkeypatch.setattr("fcntl.flock", refuse(errno.ENOLCK))
    code, found = doctor()
    assert code == 36
    assert found["cache"][0].startswith("BROKEN cannot lock folders in")


@pytest.mark.only_at("namespaces")
def test_the_sandbox_is_probed_afresh(doctor, monkeypatch, capsys):
    monkeypatch.setattr("minibuild.execution.host.level_probe.probe", lambda python, level: "refused")
    code, found = doctor()
    assert code == 0
    assert re.match("degraded process: .* no namespaces: refused no landlock: refused fix: ", found["sandbox"][0])
    assert doctor("--sandbox_level=namespaces")[0] == 36
    monkeypatch.setattr("minibuild.execution.host.level_probe.probe", lambda python, level: None)
    assert doctor()[1]["sandbox"] == ["ok namespaces, the strongest level"]
    monkeypatch.setattr("minibuild.execution.host.level_probe.probe", lambda python, level: "refused")
    assert (main(["info", "sandbox"]), capsys.readouterr().out) == (0, "namespaces\n")
