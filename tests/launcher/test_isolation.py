"""What namespaces and Landlock keep from a program."""

import ctypes
import errno
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from minibuild.errors import MachineError
from minibuild.execution.host.level_probe import probe
from minibuild.execution.host.levels import how_to_strengthen
from minibuild.execution.local.launcher import Level, Mount, open_launcher

ACCESS = """
    import json, sys
    def can(path, mode):
        try:
            open(path, mode).close()
        except OSError:
            return ""
        return mode[-1]
    print(json.dumps([can(path, "r") + can(path, "r+") for path in sys.argv[1:]]))
"""


def access(rig, paths, **options) -> list[str]:
    """For each path: "r+" if the program can write it, "r" if it can only read it, else ""."""
    return json.loads(rig.output(ACCESS, args=list(map(str, paths)), **options))


def make(folder: Path, *names: str) -> list[Path]:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return [folder / name for name in names]


def same(path: Path, writable: bool = False) -> Mount:
    return Mount(str(path), str(path), writable)


def test_only_mounts_are_open(guarded):
    top = guarded.folder
    paths = make(top, "undeclared", "data/file", "data/open/file", "single")
    mounts = [same(top / "data/open", writable=True), same(top / "single"), same(top / "data")]
    assert access(guarded, paths, mounts=mounts) == ["", "r", "r+", "r"]


def test_system_files_are_read_only_and_settings_are_out_of_sight(guarded):
    assert access(guarded, ["/usr/bin/env", "/etc/profile"]) == ["r", ""]


def test_hidden_folders_stay_hidden_inside_a_mount(guarded):
    top = guarded.folder / "top"
    paths = make(top, "beside", "src/workspace/secret", "src/workspace/packages/module")
    (top / "shortcut").symlink_to("src/workspace")
    mounts = [same(top), same(top / "src/workspace/packages")]
    found = access(guarded, [*paths, top / "shortcut/secret"], mounts=mounts, hidden=[str(top / "src/workspace")])
    assert found == ["r", "", "r", ""]


def test_hidden_folders_stay_hidden_inside_a_system_folder(guarded):
    file = next(path for path in Path("/usr/share").glob("*/*") if path.is_file() and path.resolve() == path)
    assert access(guarded, [file]) == ["r"]
    assert access(guarded, [file, "/usr/bin/env"], hidden=[str(file.parent)]) == ["", "r"]


def test_hundreds_of_mounts(guarded):
    paths = make(guarded.folder, *(f"packages/{number}/module" for number in range(300)))
    assert set(access(guarded, paths, mounts=[same(path.parent) for path in paths])) == {"r"}


def listen_on_a_fixed_port() -> socket.socket:
    for port in range(20000, 21000):
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError:
            continue
    raise AssertionError("no free port")


def test_the_hosts_services_need_the_network(guarded):
    if guarded.level is Level.LANDLOCK and ctypes.CDLL(None).syscall(444, None, ctypes.c_long(0), 1) < 4:
        pytest.skip("this kernel's Landlock knows nothing of TCP")
    with listen_on_a_fixed_port() as server:
        source = f"import socket; print(socket.socket().connect_ex(('localhost', {server.getsockname()[1]})))"
        assert int(guarded.output(source)) in (errno.ECONNREFUSED, errno.EACCES)
        assert int(guarded.output(source, network=True)) == 0


def test_the_network_comes_with_the_hosts_resolver(guarded):
    source = "print(open('/etc/resolv.conf').read(), end='')"
    assert guarded.output(source, network=True) == Path("/etc/resolv.conf").read_text()


def test_only_namespaces_can_move_a_path(guarded):
    (file,) = make(guarded.folder, "file")
    mounts = [Mount(str(file), "/data/elsewhere")]
    if guarded.level is Level.NAMESPACES:
        assert access(guarded, ["/data/elsewhere", file], mounts=mounts) == ["r", ""]
    else:
        with pytest.raises(MachineError, match="only namespaces can move a path"):
            guarded.run(["true"], mounts=mounts)


def test_a_mount_point_is_never_made_in_a_read_only_folder_of_the_host(namespaces):
    file, _ = make(namespaces.folder, "file", "data/other")
    data = namespaces.folder / "data"
    with pytest.raises(MachineError, match="it does not exist, and the folder above is read-only"):
        namespaces.run(["true"], mounts=[same(data), Mount(str(file), f"{data}/new")])
    assert os.listdir(data) == ["other"]


def test_namespaces_look_the_same_everywhere(namespaces):
    source = """
        import grp, os, pwd, socket
        print(os.getcwd(), os.getuid(), pwd.getpwuid(os.getuid())[::5], grp.getgrgid(os.getgid()).gr_name)
        print(socket.gethostbyname(socket.gethostname()), socket.if_nameindex(), os.listdir("/dev/shm"))
        print(sorted(filter(str.isdigit, os.listdir("/proc"))), os.listdir("/var"), os.access("/", os.W_OK))
        print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith("CapPrm")])
        print(os.access("/proc/sys/vm/swappiness", os.W_OK), os.path.exists("/.host"))
    """
    assert namespaces.output(source, env={"USER": "ada"}).splitlines() == [
        "/minibuild/root 1000 ('ada', '/minibuild/run/home') ada",
        "127.0.0.1 [(1, 'lo')] []",
        "['1', '2'] ['tmp'] False",
        "0000000000000000",
        "False False",
    ]


SPOIL = "chmod 644 a/input; echo spoiled > a/input; rm main.py; mkdir new /tmp/new-in-sandbox; cat a/input"


def test_writes_reach_neither_the_tree_nor_the_next_run(namespaces):
    (file,) = make(namespaces.tree, "a/input")
    file.chmod(0o444)
    namespaces.tree = namespaces.tree.rename(namespaces.folder / "odd:name,with\\signs")
    for _ in range(2):
        result = namespaces.run(["sh", "-ec", SPOIL])
        assert (result.exit.status, result.log) == (0, "spoiled\n")
    file = namespaces.tree / "a/input"
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("a/input", 0o444)
    assert not os.path.exists("/tmp/new-in-sandbox")


def in_own_namespace(rig, shell: str, source: str) -> str:
    """Runs Python as a client of the launcher, on a machine that `shell` has made worse."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{shell}; exec "$@"', "sh"]
    argv += [sys.executable, "-c", source, rig.python]
    return subprocess.run(argv, cwd=rig.folder, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_tree_is_copied_where_an_overlay_is_refused(namespaces):
    make(namespaces.tree, "a/input")
    # The kernel stacks at most two overlays.
    shell = """
        mkdir empty one two scratch
        mount -t overlay -o lowerdir=tree:empty overlay one || exit 0
        mount -t overlay -o lowerdir=one:empty overlay two || exit 0"""
    source = f"""if True:
        import os, sys, trio
        from minibuild.execution.local.launcher import Launch, Level, open_launcher
        async def main():
            async with open_launcher(sys.argv[1], dict()) as launcher:
                with launcher.prepare(Level.NAMESPACES, "two", "scratch") as box:
                    await box.run(Launch(["/bin/sh", "-ec", {SPOIL!r}], dict(), ".", "log"))
                    print(open("log").read(), os.path.isdir("scratch/tree"))
        trio.run(main)
    """
    if not (output := in_own_namespace(namespaces, shell, source)):
        pytest.skip("this kernel cannot stack overlays")
    assert output.split() == ["spoiled", "True"]


def test_the_probe_accepts_what_the_kernel_has(rig):
    assert probe(rig.python, rig.level) is None


def test_the_probe_notices_a_refusal_that_comes_after_unshare(namespaces):
    source = "import sys; from minibuild.execution.host.level_probe import *; "
    source += "print(probe(sys.argv[1], Level.NAMESPACES))"
    # Docker covers parts of /proc, and then the kernel refuses a new one.
    reason = in_own_namespace(namespaces, "mount --bind /dev/null /proc/uptime", source)
    assert reason == "cannot mount proc on /proc: Operation not permitted\n"


def test_a_limit_on_namespaces_comes_with_its_setting(namespaces):
    source = "import sys; from minibuild.execution.host.level_probe import *; "
    source += "print(probe(sys.argv[1], Level.NAMESPACES))"
    reason = in_own_namespace(namespaces, "echo 0 > /proc/sys/user/max_user_namespaces", source)
    assert how_to_strengthen(reason) == "allow user namespaces: sudo sysctl user.max_user_namespaces=15000"


def test_what_one_program_changes_in_the_system_folders_is_its_own(namespaces, tmp_path):
    (extra := tmp_path / "extra").write_text("shown\n")
    look = ["sh", "-c", "id -un; cat /etc/extra /dev/extra /dev/shm/left 2>/dev/null; echo left >/dev/shm/left"]

    async def main():
        async with open_launcher(namespaces.python, namespaces.env) as launcher:
            mounts = [Mount(str(extra), "/etc/extra"), Mount(str(extra), "/dev/extra")]
            changed = await namespaces.launch(launcher, look, env={"USER": "other"}, mounts=mounts)
            assert changed.log.split() == ["other", "shown", "shown"]
            for _ in range(2):
                assert (await namespaces.launch(launcher, look)).log == "minibuild\n"

    trio.run(main)
