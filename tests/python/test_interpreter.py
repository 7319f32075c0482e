"""Which interpreter is chosen, when it is asked again, and what is said about a bad one."""

import os
import sys
import time

import pytest

from minibuild.errors import UsageError
from minibuild.python import probe
from minibuild.python.folders import contains, outermost
from minibuild.python.interpreter import find_version

VERSION = "{}.{}".format(*sys.version_info)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def let_files_settle():
    time.sleep(0.06)


def test_order_of_choice(machine, base_python):
    link(machine.root / "path/python3", base_python)
    assert machine.interpreter(VIRTUAL_ENV="").origin == "python3 on PATH"

    site = machine.environment("workspace/.venv")
    found = machine.interpreter(CONDA_PREFIX=str(machine.root / "without python"))
    assert (found.origin, found.site_dirs) == ("the workspace's .venv", (str(site),))

    link(machine.root / "conda/bin/python3", base_python)
    environ = {"CONDA_PREFIX": str(machine.root / "conda")}
    assert machine.interpreter(**environ).origin == "the active conda environment"

    machine.environment("active")
    environ["VIRTUAL_ENV"] = str(machine.root / "active")
    assert machine.interpreter(**environ).executable == str(machine.root / "active/bin/python3")
    assert machine.interpreter(".venv", **environ).site_dirs == (str(site),)
    assert machine.interpreter("python3", **environ).executable == str(machine.root / "path/python3")
    assert machine.interpreter(VERSION, **environ).origin == "the active virtual environment"


def test_environments_share_the_identity_of_their_base(machine, base_python):
    machine.environment("linked")
    machine.environment("copied", symlinks=False)
    found = [machine.interpreter(name) for name in (base_python, "../linked", "../copied/bin/python")]
    assert len({each.base_executable for each in found}) == 1
    # A copy of conda's Python loads other libraries than the original.
    alike = found[:2] if os.path.isdir(f"{sys.base_prefix}/conda-meta") else found
    assert len({each.identity for each in alike}) == 1
    assert found[0].version == sys.version_info[:3]


def test_asking_runs_nothing_that_is_installed_and_takes_none_of_it_for_the_standard_library(machine):
    site = machine.environment(files={"x.pth": f"import os; os.mkdir({str(machine.root / 'ran')!r})"})
    answer = probe.ask(str(machine.root / "env/bin/python"), str(machine.root), {}, machine.records)
    assert answer.site_dirs == [str(site)]
    assert str(site) not in answer.standard_path
    assert not (machine.root / "ran").exists()


def test_a_change_to_the_environment_is_noticed(machine):
    machine.environment()
    let_files_settle()
    assert len(machine.interpreter("../env").site_dirs) == 1
    settings = machine.root / "env/pyvenv.cfg"
    settings.write_text(settings.read_text().replace("= false", "= true"))
    assert len(machine.interpreter("../env").site_dirs) > 1


def test_a_shim_is_asked_again_only_when_its_choice_may_differ(machine):
    for name in ("one", "two"):
        machine.environment(name)
    script(
        machine.root / "pyenv/shims/python3",
        f"""echo >> '{machine.root}/calls'
        name=one; [ -f .python-version ] && read name < .python-version
        exec '{machine.root}'/"${{PYENV_VERSION:-$name}}"/bin/python3 "$@" """,
    )

    def chosen(**environ):
        found = machine.interpreter(PATH=str(machine.root / "pyenv/shims"), **environ)
        return os.path.basename(found.prefix), len((machine.root / "calls").read_text())

    let_files_settle()
    assert [chosen(), chosen()] == [("one", 1), ("one", 1)]
    assert chosen(PYENV_VERSION="two") == ("two", 2)
    machine.write(machine.workspace, {".python-version": "two\n"})
    assert chosen() == ("two", 3)


@pytest.mark.parametrize("place", [".pyenv/versions/{}.0", ".local/share/uv/python/cpython-{}.0-linux-x86_64-gnu"])
def test_a_version_is_found_among_installations(monkeypatch, machine, base_python, place):
    link(machine.root / "home" / place.format(VERSION) / "bin/python3", base_python)
    monkeypatch.setenv("HOME", str(machine.root / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    environ = {"PATH": ""}
    assert find_version(VERSION, environ, machine.records).base_executable == base_python
    assert find_version("3.999", environ, machine.records) is None


def test_folders_hold_the_real_interpreter_but_no_private_folder(machine, base_python):
    link(machine.root / "far/python3", base_python)
    link(machine.root / "home/python3", "../far/python3")
    link(machine.workspace / "python3", machine.root / "home/python3")
    folders = machine.interpreter("./python3").folders
    for needed in (base_python, os.__file__):
        assert any(contains(folder, needed) for folder in folders)
    for private in ("/", str(machine.root / "home"), str(machine.workspace)):
        assert not any(contains(folder, private) for folder in folders)


def test_outermost_is_not_misled_by_names_that_start_alike():
    assert outermost(["/a/b/c", "/a/b-c", "/a/b", "/a/b"]) == ("/a/b", "/a/b-c")


@pytest.mark.parametrize(
    ("requested", "problem"),
    [
        (None, "there is no python3 on PATH, and no virtual environment"),
        ("pithon", "cannot find the Python 'pithon': {}/pithon does not exist, and it is not on PATH"),
        ("no/such", "cannot find the Python 'no/such': {}/no/such does not exist"),
        ("3.999", "found no usable Python 3.999 on PATH, or installed by pyenv or uv"),
        ("./", "cannot use {} (requested as './'): it has no working bin/python3"),
        ("./text", "cannot use {}/text (requested as './text'): it cannot be run: Permission denied"),
        ("./chatty", "cannot use {}/chatty (requested as './chatty'): it does not answer as Python does"),
        ("./failing", "cannot use {}/failing (requested as './failing'): no such version"),
    ],
)
def test_a_bad_interpreter(machine, requested, problem):
    machine.write(machine.workspace, {"text": ""})
    script(machine.workspace / "chatty", "echo hello there")
    script(machine.workspace / "failing", "echo no such version >&2; exit 1")
    with pytest.raises(UsageError) as raised:
        machine.interpreter(requested)
    assert raised.value.message == problem.format(machine.workspace)
    assert "--python" in raised.value.hint


def test_a_broken_active_environment_is_not_passed_over(machine, base_python):
    link(machine.root / "path/python3", base_python)
    with pytest.raises(UsageError, match="unset VIRTUAL_ENV"):
        machine.interpreter(VIRTUAL_ENV=str(machine.root / "deleted"))
