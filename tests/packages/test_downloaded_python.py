"""A Python that the workspace asks for and the machine lacks, from a mirror on loopback."""

import json
import os
import subprocess
import sys
import tarfile

import pytest

from minibuild.cache.records import Records
from minibuild.python.interpreter import find_version

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mirror's listing is for Linux")


@pytest.fixture
def ask_for(ws, server, tmp_path):
    """Makes the workspace ask for a version, and lists that version on the mirror."""

    def write(major, minor, patch):
        entry = {
            "name": "cpython",
            "major": major,
            "minor": minor,
            "patch": patch,
            "url": f"{server.url}/python.tar.gz",
        }
        entry |= {"os": "linux", "libc": "gnu", "arch": {"family": os.uname().machine, "variant": None}}
        (tmp_path / "pythons.json").write_text(json.dumps({"only": entry}))
        ws.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = str(tmp_path / "pythons.json")
        del ws.env["UV_PYTHON_DOWNLOADS"]
        return ws.write(
            {
                "BUILD": f'py_test(name = "t", srcs = ["t.py"], python_version = "{major}.{minor}")',
                "t.py": "import sys; print('SEEN', *sys.version_info[:2])",
            }
        )

    return write


@pytest.mark.parametrize("by_flag", [False, True])
def test_it_is_downloaded_once(ws, server, ask_for, tmp_path, by_flag):
    others = (find_version(f"3.{minor}", os.environ, Records(str(tmp_path / "memos"))) for minor in range(9, 15))
    ws.env["PATH"] = "/usr/bin:/bin"
    usable = (each for each in others if each and each.version[1] != sys.version_info.minor)
    found = next((each for each in usable if not os.path.exists("/usr/bin/python{}.{}".format(*each.version))), None)
    if found is None:
        pytest.skip("this machine has no other Python to put on the mirror")
    ask_for(*found.version)
    base = os.path.dirname(os.path.dirname(found.base_executable))
    unneeded = {"__pycache__", "idlelib", "include", "share", "site-packages", "test"}
    with tarfile.open(server.folder / "python.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(
            base, "python", filter=lambda m: None if unneeded & {*m.name.split("/")} or m.name.endswith(".a") else m
        )
    flags = ["--python={}.{}".format(*found.version)] if by_flag else []
    result = ws.run("test", "//:t", "--test_output=all", *flags)
    assert result.seen == ["{} {}".format(*found.version)] and "WARNING: Using" not in result.err
    again = ws.run("test", "//:t", *flags)
    assert again.verdicts == {"//:t": "cached PASSED"} and "Asking uv" not in again.err
    assert server.asked == ["/python.tar.gz"]
    assert not (tmp_path / "home/.local/bin").exists()


def test_a_failure_is_reported_and_not_repeated(ws, server, ask_for):
    ask_for(3, 99, 0)
    for flags in ([], ["--nocache_test_results"]):
        assert "which this machine lacks.\n  uv could not download it: " in ws.run("test", "//:t", *flags).err
        assert set(server.asked) == {"/python.tar.gz"} if not flags else not server.asked
        server.asked.clear()


@pytest.mark.parametrize(
    ("flags", "env", "files"),
    [
        ([], {"UV_PYTHON_DOWNLOADS": "never"}, {}),
        ([], {"UV_OFFLINE": "1"}, {}),
        ([], {}, {"uv.toml": 'python-downloads = "manual"'}),
        ([], {}, {"pyproject.toml": '[tool.uv]\npython-downloads = "never"'}),
        (["--repository_disable_download"], {}, {}),
    ],
)
def test_downloads_are_off(ws, server, ask_for, flags, env, files):
    assert "instead of 3.99" in ask_for(3, 99, 0).write(files).run("test", "//:t", *flags, env=env).err
    assert not server.asked


def test_a_program_keeps_the_packages_of_the_users_environment(ws, server, ask_for):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ws.root / ".venv"], check=True)
    next(ws.root.glob(".venv/lib/*/site-packages")).joinpath("lib-1.dist-info").mkdir()
    assert "instead of 3.99" in ask_for(3, 99, 0).run("test", "//:t", env={"VIRTUAL_ENV": ""}).err
    assert not server.asked


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({"MODULE.bazel": 'module(name = "m")\nregister_toolchains("//tools:own", "@other//:all", "//gone:all")'}, []),
        ({"WORKSPACE": 'register_toolchains("//tools/...")'}, []),
        ({}, ["--extra_toolchains=//tools:all"]),
    ],
)
def test_a_toolchain_of_the_workspace_gets_a_warning(ws, files, flags):
    toolchains = """
        py_runtime(name = "runtime", interpreter_path = "/opt/python")
        toolchain(name = "own", toolchain = ":runtime", toolchain_type = "@bazel_tools//tools/python:toolchain_type")
        toolchain(name = "cc", toolchain = ":runtime", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
    """
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "", "tools/BUILD": toolchains, **files})
    for _ in range(2):
        err = ws.run("test", "//:t", *flags).err
        assert "WARNING: tools/BUILD:2:10: the Python toolchain //tools:own is not used." in err
        assert "//tools:cc" not in err
