"""Modules from registries in folders and on loopback, in the format of Bazel's central one."""

import hashlib
import json
import subprocess
from itertools import pairwise

import pytest

from minibuild.errors import BuildError, Location
from minibuild.loading.registry.versions import normal_version, version_key
from tests.repositories.conftest import Registry, dep

SHOW = 'load("@{}//:word.bzl", "WORD")\nprint("SEEN", WORD)\nfilegroup(name = "x")\n'


def patch(old, new, file="word.bzl"):
    return f"--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


@pytest.fixture
def served(server):
    registry = Registry(f"{server.url}/r", lambda path, data: server.routes.update({f"/r/{path}": data}))
    registry.requests, registry.routes = server.requests, server.routes
    return registry


@pytest.fixture(params=["folder", "served"])
def registry(request):
    return request.getfixturevalue(request.param)


def word(ws, module, *flags, of="base"):
    [seen] = ws.write({"MODULE.bazel": module, "BUILD": SHOW.format(of)}).run("query", "//:x", *flags).seen
    return seen


def test_versions_are_ordered_as_in_bazel():
    ordered = ["1.0-2", "1.0-10", "1.0-rc1", "1.0", "1.0.0", "1.0.bcr.1", "1.9", "1.10", "20240101.0", "a"]
    assert all(version_key(lower) < version_key(higher) for lower, higher in pairwise(ordered))
    assert normal_version("1.0+build", Location("")) == "1.0"
    for bad in ("1..0", "../1", "1.0-", "1 0"):
        with pytest.raises(BuildError):
            normal_version(bad, Location(""))


def test_the_highest_version_that_anyone_asks_for_wins(ws, registry):
    for version in ("1.9", "1.10", "2.0", "3.0", "4.0"):
        registry.publish("base", version)
    registry.publish("kit", "1", dep("base", "1.10") + dep("base", "3.0", 'repo_name = "dev", dev_dependency = True'))
    registry.publish("old", "1", dep("base", "2.0")).publish("old", "2").publish("new", "1", dep("old", "2"))
    registry.publish("spare", "1", dep("base", "4.0"))
    root = dep("base", "1.9") + dep("kit", "1") + dep("unpublished", "1") + dep("spare", "1", "repo_name = None")
    assert word(ws, root, registry.flag) == "base 1.10"
    assert word(ws, root + dep("old", "1") + dep("new", "1"), registry.flag) == "base 2.0"
    pinned = 'single_version_override(module_name = "base", version = "1.9")'
    assert word(ws, root + pinned, registry.flag) == "base 1.9"


def test_a_module_in_a_folder_counts_in_the_selection(ws, folder):
    folder.publish("base", "1").publish("base", "2")
    ws.write({"kit/MODULE.bazel": 'module(name = "kit")\n' + dep("base", "2")})
    root = dep("base", "1") + 'bazel_dep(name = "kit")\nlocal_path_override(module_name = "kit", path = "kit")'
    assert word(ws, root, folder.flag) == "base 2"


def test_two_versions_can_stand_side_by_side(ws, folder):
    folder.publish("base", "1").publish("base", "2").publish("base", "3")
    folder.publish("kit", "1", dep("base", "2"), word='load("@base//:word.bzl", W = "WORD")\nWORD = W')
    root = dep("base", "1") + dep("kit", "1") + 'multiple_version_override(module_name = "base", versions = [{}])'
    assert word(ws, root.format('"1", "3"'), folder.flag) == "base 1"
    assert word(ws, root.format('"1", "3"'), folder.flag, of="kit") == "base 3"
    error = ws.write({"MODULE.bazel": root.format('"0", "1"')}).error("query", "//:x", folder.flag, code=7)
    assert "MODULE.bazel:3:26: a module asks for base 2, which is higher" in error


def test_overlays_come_first_then_the_registrys_patches_then_ours(ws, registry):
    patches = {"b.patch": patch('WORD = "laid"', 'WORD = "b"'), "a.patch": patch('WORD = "b"', 'WORD = "a"')}
    registry.publish("base", "1", overlay={"word.bzl": 'WORD = "laid"\n'}, patches=patches)
    assert word(ws, dep("base", "1"), registry.flag) == "a"
    ws.write({"own.patch": patch('WORD = "a"', 'WORD = "own"')})
    override = 'single_version_override(module_name = "base", patches = ["//:own.patch"], patch_strip = 1)'
    assert word(ws, dep("base", "1") + override, registry.flag) == "own"


def test_our_patch_of_a_module_file_changes_what_it_asks_for(ws, folder):
    folder.publish("base", "1").publish("base", "2").publish("kit", "1", dep("base", "1"))
    text = patch(dep("base", "1").strip(), dep("base", "2").strip(), "MODULE.bazel").replace("-1 +1", "-2 +2")
    ws.write({"own.patch": patch("not", "needed") + text})
    override = 'single_version_override(module_name = "kit", patches = ["//:own.patch"], patch_strip = 1)'
    assert word(ws, dep("base", "1") + dep("kit", "1") + override, folder.flag) == "base 2"


def test_only_what_a_target_needs_is_downloaded_and_only_once(ws, served):
    served.publish("base", "1").publish("other", "1").publish("rules_go", "1")
    root = dep("base", "1") + dep("other", "1") + dep("rules_python", "1.0") + dep("rules_go", "1")
    build = """
        load("@rules_python//python:defs.bzl", "py_library")
        load("@rules_go//:word.bzl", "WORD")
        py_library(name = "y")
    """
    ws.write({"MODULE.bazel": root, "own/BUILD": build}).run("build", "//own:y", served.flag)
    assert served.requests == []
    assert word(ws, root, served.flag) == "base 1"
    assert [path for path, _ in served.requests if path.endswith(".tgz")] == ["/r/base-1.tgz"]
    served.requests.clear()
    assert word(ws, f"{root}# edited", served.flag, "--repository_disable_download") == "base 1"
    assert served.requests == []


def test_the_first_registry_with_a_version_supplies_it(ws, folder, served):
    served.publish("base", "1", word='WORD = "served"').publish("base", "2")
    folder.publish("base", "1", word='WORD = "folder"')
    assert word(ws, dep("base", "1"), folder.flag, served.flag) == "folder"
    assert word(ws, dep("base", "1"), served.flag, folder.flag) == "served"
    assert word(ws, dep("base", "2"), folder.flag, served.flag) == "base 2"
    override = f'single_version_override(module_name = "base", registry = "{served.url}")'
    assert word(ws, dep("base", "1") + override, folder.flag) == "served"


def test_an_empty_registry_drops_those_before_it(ws, folder, served):
    served.publish("base", "1", word='WORD = "served"')
    folder.publish("base", "1", word='WORD = "folder"')
    ws.write({".bazelrc": f"common {served.flag}\n"})
    assert word(ws, dep("base", "1"), "--registry=", folder.flag) == "folder"
    assert word(ws, dep("base", "1"), "--registry=") not in ("folder", "served")
    assert served.requests == []
    assert word(ws, dep("base", "1"), folder.flag) == "served"


def test_a_version_is_found_once_it_is_published(ws, registry):
    ws.write({"MODULE.bazel": dep("base", "1"), "BUILD": 'filegroup(name = "x", srcs = ["@base//:word.bzl"])'})
    assert f"there is no module base 1 in {registry.url}" in ws.run("build", "//:x", registry.flag, code=1).err
    registry.publish("base", "1", overlay={"BUILD": 'exports_files(["word.bzl"])'})
    ws.run("build", "//:x", registry.flag)


def test_offline_a_module_is_lacking_with_one_warning(ws):
    tests = (f'py_test(name = "{name}", srcs = ["t.py"], main = "t.py", deps = ["@{name}"])\n' for name in "ab")
    ws.write({"MODULE.bazel": dep("a", "1") + dep("b", "1"), "BUILD": "".join(tests), "t.py": ""})
    result = ws.run("test", "//...", env={"MINIBUILD_REGISTRY": "http://127.0.0.1:1"}, code=None)
    assert result.verdicts == {"//:a": "SKIPPED", "//:b": "SKIPPED"}
    assert result.err.count("cannot reach the registry http://127.0.0.1:1") == 1


@pytest.mark.parametrize("path", ["base-1.tgz", "modules/base/1/patches/p", "modules/base/1/overlay/o"])
def test_a_file_that_lacks_its_checksum_is_refused(ws, registry, path):
    registry.publish("base", "1", patches={"p": "\n"}, overlay={"o": ""}).put(path, b"other")
    ws.write({"MODULE.bazel": dep("base", "1"), "BUILD": SHOW.format("base")})
    assert "the download for @base does not have the checksum" in ws.error("build", "//:x", registry.flag)


def test_the_locks_hashes_bind_the_registrys_files(ws, served, folder):
    served.publish("base", "1")
    folder.publish("base", "1", word='WORD = "folder"')
    path = "modules/base/1/MODULE.bazel"

    def lock(value):
        return ws.write({"MODULE.bazel.lock": json.dumps({"registryFileHashes": {f"{served.url}/{path}": value}})})

    assert (
        word(lock(hashlib.sha256(served.routes[f"/r/{path}"]).hexdigest()), dep("base", "1"), served.flag) == "base 1"
    )
    assert f"but the lock has {'0' * 64}" in lock("0" * 64).error("build", "//:x", served.flag)
    assert word(ws, dep("base", "1"), served.flag, "--lockfile_mode=off") == "base 1"
    assert word(lock("not found"), dep("base", "1"), served.flag, folder.flag) == "folder"
    ws.write({"MODULE.bazel.lock": "{\n<<<<<<< ours\n"})
    assert "MODULE.bazel.lock:2:1: it has a merge conflict" in ws.error("build", "//:x", served.flag)


def test_a_module_may_lie_in_a_folder_in_git_or_on_a_mirror(ws, folder, served, tmp_path):
    ws.write({"../src/base/BUILD": "", "../src/base/word.bzl": 'WORD = "checkout"'})
    folder.publish("base", "1", type="local_path", path="base")
    folder.put("bazel_registry.json", json.dumps({"module_base_path": "../src", "mirrors": [served.url]}).encode())
    assert word(ws, dep("base", "1"), folder.flag) == "checkout"

    script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a && git tag v2"
    subprocess.run(script, shell=True, cwd=tmp_path / "src", check=True)
    folder.publish("base", "2", type="git_repository", remote=str(tmp_path / "src"), tag="v2", strip_prefix="base")
    assert word(ws, dep("base", "2"), folder.flag) == "checkout"

    folder.publish("base", "3", url="http://127.0.0.1:1/base.tgz")
    served.put("127.0.0.1:1/base.tgz", (tmp_path / "registry/base-3.tgz").read_bytes())
    assert word(ws, dep("base", "3"), folder.flag) == "base 3"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"<html>", "it is not JSON"),
        (b"[]", "it does not hold a JSON object"),
        (b'{"url": 1}', "'url' is not a string"),
        (b'{"url": "file:///a"}', "it has no 'integrity'"),
        (b'{"type": "archiv"}', "there is no type of source 'archiv'"),
    ],
)
def test_a_bad_source_json_is_named(ws, folder, content, problem):
    folder.publish("base", "1").put("modules/base/1/source.json", content)
    ws.write({"MODULE.bazel": dep("base", "1"), "BUILD": SHOW.format("base")})
    assert f"modules/base/1/source.json: {problem}" in ws.error("build", "//:x", folder.flag)


def test_a_module_that_cannot_be_downloaded_or_loaded_spoils_only_its_users(ws, folder):
    folder.publish("gone", "1", url="http://127.0.0.1:1/a.tgz").publish("odd", "1", word="WORD = future_builtin")
    build = """
        load("@odd//:word.bzl", "WORD")
        py_test(name = "a", srcs = ["t.py"], main = "t.py", deps = ["@gone"])
        py_test(name = "b", srcs = ["t.py"], main = "t.py", args = [WORD])
        py_test(name = "t", srcs = ["t.py"])
    """
    ws.write({"MODULE.bazel": dep("gone", "1") + dep("odd", "1"), "BUILD": build, "t.py": ""})
    result = ws.run("test", "//...", folder.flag)
    assert result.verdicts == {"//:a": "SKIPPED", "//:b": "SKIPPED", "//:t": "PASSED"}
    assert "cannot download @gone" in result.err and "future_builtin" in result.err
