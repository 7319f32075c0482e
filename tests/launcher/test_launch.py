"""What a launch gives a program and brings back, at every level."""

import os

import pytest
import trio

from minibuild.errors import MachineError
from minibuild.execution.local.launcher import Level, Mount, open_launcher


def test_a_command_gets_its_folder_and_environment_and_logs_in_order(rig):
    (rig.tree / "sub").mkdir()
    script = 'pwd; echo "$WORD" >&2; cat; echo "${TMPDIR-unset}" >> /dev/stdout; exit 7'
    result = rig.run(["sh", "-c", script], cwd="sub", env={"WORD": "größe"})
    tmpdir = "unset" if rig.level is Level.NAMESPACES else result.places.tmp
    assert result.log.splitlines() == [f"{result.places.root}/sub", "größe", tmpdir]
    assert (result.exit.status, result.exit.timed_out, result.exit.overrun) == (7, False, None)


def test_a_command_can_die_of_a_broken_pipe(rig):
    assert rig.run(["sh", "-c", "kill -PIPE $$"]).exit.status == -13


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [("absent", 127, "No such file or directory"), ("./main.py", 126, "Permission denied")],
)
def test_a_command_that_cannot_be_run_is_a_result(make_rig, command, status, reason):
    result = make_rig().run([command])
    assert (result.exit.status, result.log) == (status, f"minibuild: cannot run {command}: {reason}\n")


def test_a_failed_set_up_is_not_a_result(rig):
    with pytest.raises(MachineError, match=r"absent: No such file or directory"):
        rig.run(["true"], cwd="absent")


def test_a_missing_mount_is_named(make_rig):
    with pytest.raises(MachineError, match=r"^cannot mount /no/such in the sandbox: No such file or directory$"):
        make_rig().run(["true"], mounts=[Mount("/no/such", "/data")])


def test_a_server_that_cannot_start_says_why(make_rig):
    rig = make_rig()
    rig.python = str(rig.folder / "python3")
    with open(rig.python, "w", opener=lambda path, flags: os.open(path, flags, 0o755)) as file:
        file.write("#!/bin/sh\necho out of order >&2\n")
    with pytest.raises(MachineError, match=r"the launcher died: out of order$"):
        rig.run(["true"])


def test_outputs_come_back_with_links_resolved(rig):
    script = """
        echo one > gen/deep/file; echo two > $TEST_TMPDIR/far; ln -s $TEST_TMPDIR/far gen/link
        mkdir -p folder/sub; ln -s ../../gen/deep/file folder/sub/inner; echo stray > gen/stray; echo xml > $OUT/xml
    """
    result = rig.run(["sh", "-ec", script], outputs=["gen/deep/file", "gen/link", "folder", "gen/never"])
    assert result.out == {
        "outputs/gen/deep/file": "one\n",
        "outputs/gen/link": "two\n",
        "outputs/folder/sub/inner": "one\n",
        "xml": "xml\n",
    }


def test_ordinary_needs_are_met_and_file_modes_bind(rig):
    log = rig.output("""
        import multiprocessing, os, pathlib, pty, pwd, socket, subprocess
        tmp = os.environ["TEST_TMPDIR"]
        assert not os.listdir(tmp)
        (pathlib.Path.home() / "folder").mkdir()
        socket.socket(socket.AF_UNIX).bind(tmp + "/" + "s" * 60)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(abs, [-1]) == 1
        pwd.getpwuid(os.getuid())
        pty.openpty()
        assert int(os.readlink("/proc/self")) == os.getpid()
        server = socket.create_server(("localhost", 0))
        socket.create_connection(server.getsockname())
        closed = pathlib.Path(tmp, "closed")
        closed.touch(0)
        closed = closed.rename(pathlib.Path.home() / "folder/closed")
        closed.parent.chmod(0o500)
        assert not os.access(closed, os.R_OK)
        assert subprocess.run(["cat", closed], stderr=subprocess.DEVNULL).returncode == 1
        print(tmp)
    """)
    assert not os.path.exists(log.strip())


def test_launches_run_side_by_side(rig):
    """Each program waits for all the others, so none can end unless all have started."""
    meeting = rig.folder / "meeting"
    meeting.mkdir()
    logs = {}

    async def attend(launcher, name):
        script = f"cd {meeting}; : > {name}; until set -- *; [ $# = 8 ]; do sleep 0.02; done; echo {name}"
        mounts = [Mount(str(meeting), str(meeting), True)]
        logs[name] = (await rig.launch(launcher, ["sh", "-c", script], mounts=mounts, timeout=30)).log

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher, trio.open_nursery() as nursery:
            for name in "abcdefgh":
                nursery.start_soon(attend, launcher, name)

    trio.run(main)
    assert logs == {name: f"{name}\n" for name in "abcdefgh"}
