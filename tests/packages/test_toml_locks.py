"""uv.lock, pylock.toml and what `uv export` writes, as uv itself makes them."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from minibuild.cache.records import Records
from minibuild.errors import BuildError
from minibuild.python.locks import LockFile
from minibuild.python.toml_locks import read_pins

PIP = """
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(hub_name = "pypi", python_version = "3.11", {})
use_repo(pip, "pypi")
"""
ASPECT = """
interpreters = use_extension("@aspect_rules_py//py:extensions.bzl", "python_interpreters")
interpreters.toolchain(python_version = "3.99")
uv = use_extension("@aspect_rules_py//uv:extensions.bzl", "uv")
uv.declare_hub(hub_name = "pypi")
uv.project(hub_name = "pypi", lock = "//:uv.lock", pyproject = "//:pyproject.toml")
use_repo(uv, "pypi")
"""
PROJECT = """
[project]
name = "app"
version = "0"
requires-python = ">=3.10"
"""


def uv(ws, *arguments):
    env = ws.env | {"UV_NO_CONFIG": "0", "UV_PYTHON": sys.executable}
    subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=ws.root, env=env, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("export", "files"),
    [
        (None, {"MODULE.bazel": PIP.format('uv_lock = "//:uv.lock"')}),
        (None, {"MODULE.bazel": "", "minibuild.toml": '[repositories]\npypi = { lock = "//:uv.lock" }'}),
        ("pylock.toml", {"MODULE.bazel": PIP.format('requirements_lock = "//:pylock.toml"')}),
        ("lock.txt", {}),
    ],
)
def test_a_project_that_uv_locked(ws, wheels, publish, server, export, files):
    publish("public", "top", requires=["speed; extra == 'fast'", "win; os_name == 'nt'"])
    for name, version in (("speed", "1"), ("win", "1"), ("forked", "1"), ("forked", "2"), ("inner", "1")):
        publish("public", name, version)
    wheels.add("vendored")
    wheel = "vendor/vendored-1-py3-none-any.whl"
    project = f"""
dependencies = ["top[fast]", "forked==1; os_name == 'nt'", "forked==2; os_name != 'nt'", "member", "vendored"]
[tool.uv.workspace]
members = ["member"]
[tool.uv.sources]
member = {{ workspace = true }}
vendored = {{ path = "{wheel}" }}
"""
    ws.write(
        {
            "pyproject.toml": PROJECT + project,
            "member/pyproject.toml": PROJECT.replace("app", "member") + 'dependencies = ["inner"]',
            wheel: (wheels.folder / wheel.partition("/")[2]).read_bytes(),
            "BUILD": """
                load("@pypi//:requirements.bzl", "all_requirements")
                py_test(name = "t", srcs = ["t.py"], deps = all_requirements)
                py_test(name = "u", srcs = ["t.py"], main = "t.py", deps = ["@pypi//top"])
            """,
            **files,
        }
    )
    uv(ws, *(("export", "-o", export) if export else ("lock",)))
    seen = ws.run("test", "//...", "--test_output=all").seen
    # An export does not say which extras were asked for.
    assert seen == ["//:t forked=2 inner=1 speed=1 top=1 vendored=1", f"//:u {'' if export else 'speed=1 '}top=1"]
    warm = ws.run("test", "//...", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert set(warm.verdicts.values()) == {"cached PASSED"}
    assert " packaging" not in warm.err and " uv\n" not in warm.err


def test_a_package_comes_from_its_own_registry_and_has_its_hash(ws, publish, server, declare):
    publish("public", "lib")
    digest = publish("private", "lib")
    lock = f"""
        version = 1

        [[package]]
        name = "lib"
        version = "1"
        source = {{ registry = "{server.url}/private" }}
        wheels = [{{ url = "{server.url}/private/lib/lib-1-py3-none-any.whl", hash = "{digest}" }}]
    """
    files = {"MODULE.bazel": PIP.format('uv_lock = "//:uv.lock"'), "uv.lock": lock, "t.py": "import lib"}
    declare(t=["@pypi//lib"]).write(files)
    assert ws.run("test", "//:t", "--test_output=all").seen == ["lib from private"]
    assert not [path for path in server.asked if "public" in path]
    ws.write({"uv.lock": lock.replace(digest, "sha256:" + "0" * 64)})
    error = ws.error("test", "//:t")
    assert error.startswith("uv.lock:3:1: cannot install lib==1") and "Hash mismatch" in error


def test_dependency_groups_that_conflict(ws, publish, declare):
    publish("public", "top", requires=["lib"])
    for name, version in (("lib", "1"), ("lib", "2"), ("tool", "1")):
        publish("public", name, version)
    groups = """
[dependency-groups]
old_one = ["top", "lib==1"]
new = ["top", "lib==2", "tool"]
[tool.uv]
conflicts = [[{ group = "old_one" }, { group = "new" }]]
"""
    build = """
        load("@aspect_rules_py//py:defs.bzl", "py_test")
        load("@pypi//:defs.bzl", "group_deps")
        py_test(name = "flag", srcs = ["t.py"], deps = ["@pypi//top"])
        py_test(name = "own", srcs = ["t.py"], deps = group_deps(), dep_group = "new", python_version = "3.98")
        py_test(name = "tool", srcs = ["t.py"], deps = ["@pypi//tool"])
    """
    uv(ws.write({"MODULE.bazel": ASPECT, "pyproject.toml": PROJECT + groups, "BUILD": build}), "lock")
    result = ws.run("test", "//...", "--test_output=all", "--@pypi//dep_group=old_one")
    assert result.seen == ["//:flag lib=1 top=1", "//:own lib=2 tool=1 top=1"]
    assert result.verdicts["//:tool"] == "SKIPPED"
    assert "instead of 3.99" in result.err

    declare(t=["@pypi//lib"]).write({"MODULE.bazel": PIP.format('uv_lock = "//:uv.lock"')})
    assert "the lock has both lib==1 and lib==2" in ws.error("test", "//:t")


UV = 'version = 1\n[[package]]\nname = "a"\nversion = "1"\n'
PYLOCK = 'lock-version = "1.0"\n[[packages]]\nname = "a"\n'


@pytest.mark.parametrize(
    ("text", "requirement"),
    [
        (
            UV + 'source = { git = "https://h.invalid/r?subdirectory=s&tag=v#c0" }',
            "git+https://h.invalid/r@c0#subdirectory=s",
        ),
        (UV + 'source = { url = "https://h.invalid/a.zip" }', "https://h.invalid/a.zip"),
        (
            PYLOCK + 'vcs = { type = "git", url = "https://h.invalid/r", commit-id = "c0" }',
            "git+https://h.invalid/r@c0",
        ),
        (PYLOCK + 'archive = { path = "a b/a-1.tar.gz" }', "file:///w/a%20b/a-1.tar.gz"),
    ],
)
def test_sources_outside_an_index(tmp_path, text, requirement):
    [pin] = read_pins(LockFile(text, "lock", "/w"), None, Records(str(tmp_path)))
    assert pin.requirement == f"a @ {requirement}"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (UV + "<<<<<<< HEAD", "lock:5:1: this is not TOML: Invalid statement"),
        ("version = 2", "lock:1:1: the lock's version is 2, and minibuild reads version 1"),
        (UV, "lock:2:1: a has no source that minibuild knows"),
        (UV + "dependencies = [1]", "lock:2:1: each element of 'dependencies' must be a table"),
        (UV + 'dependencies = [{ name = "b" }]', "lock:1:1: the lock needs b, but has no such package"),
        (PYLOCK, "lock:2:1: 'version' is missing"),
        (PYLOCK + "version = 1.0", "lock:2:1: 'version' must be a string"),
        (PYLOCK + 'version = "1"', "lock:2:1: the lock lists no file of a"),
    ],
)
def test_a_bad_lock_is_located(tmp_path, text, problem):
    with pytest.raises(BuildError) as raised:
        read_pins(LockFile(text, "lock", "/w"), None, Records(str(tmp_path)))
    assert f"{raised.value.location}: {raised.value.message}" == problem
