"""A py_binary's executable finds its runfiles, however it is called."""

import shutil
import sys

import pytest

from minibuild.python.stub import program_file, stub_script

MAIN = "import os, sys; print(os.environ['RUNFILES_DIR'], sys.argv[1:], os.getcwd())"


@pytest.fixture
def check(machine):
    """Returns a function that asserts that a command starts the program."""
    machine.program({"ws/a/t.py": MAIN})

    def check(*command, cwd=machine.root, env=()):
        assert machine.output(*command, "x y", "", cwd=cwd, env=env) == f"{machine.runfiles} ['x y', ''] {cwd}"

    return check


def test_beside_its_runfiles(machine, check):
    check(machine.stub)
    check("./t", cwd=machine.stub.parent)
    check("../bin/t", cwd=machine.workspace)
    check("/bin/sh", "t", cwd=machine.stub.parent)
    check(sys.executable, "t", cwd=machine.stub.parent)


def test_inside_the_runfiles_of_another_program(machine, check):
    for place in ("ws/a/tool", "ws/inner.runfiles/ws/tool"):
        (machine.runfiles / place).parent.mkdir(parents=True, exist_ok=True)
        check(shutil.copy(machine.stub, machine.runfiles / place))
    (machine.root / "shortcut").symlink_to(machine.runfiles / "ws")
    check(machine.root / "shortcut/a/tool")


def test_through_links(machine, check):
    (machine.workspace / "near").symlink_to("../bin/t")
    (machine.root / "far").symlink_to(machine.workspace / "near")
    check(machine.root / "far")


def test_by_variables_as_the_last_resort(machine, check):
    copy = shutil.copy(machine.stub, machine.root / "copy")
    check(copy, env={"RUNFILES_DIR": "bin/t.runfiles"})
    check(copy, env={"RUNFILES_DIR": "/nowhere", "TEST_SRCDIR": str(machine.runfiles)})
    stale = shutil.copytree(machine.runfiles, machine.root / "stale", symlinks=True)
    check(machine.stub, env={"RUNFILES_DIR": str(stale)})

    lost = machine.run(copy)
    message = f"{copy}: cannot find its runfiles; build it again, or set RUNFILES_DIR to their folder\n"
    assert (lost.returncode, lost.stderr) == (127, message)


def test_any_character_may_stand_in_a_name(machine, check):
    venv = '_venvs/it\'s """ $(x) `y` \\N é\\'
    (machine.runfiles / venv).symlink_to(machine.venv)
    (machine.runfiles / f"{venv}.json").write_text(program_file(venv, "ws/a/t.py", None, [], "ws", False, False))
    machine.stub.write_text(stub_script(venv))
    check(machine.stub)
    check(sys.executable, machine.stub)
