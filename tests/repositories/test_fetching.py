"""Archives, files, git remotes and repository rules, from a server on loopback and from local git repositories."""

import base64
import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from minibuild.errors import BuildError
from minibuild.loading.fetching.archives import Layout, unpack
from minibuild.loading.fetching.tree import ConfinedFolder
from minibuild.loading.fetching.urls import shown_url
from tests.repositories.conftest import tar

LOADS = """
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive", "http_file", "http_jar")
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository", "new_git_repository")
"""
FILES = 'filegroup(name = "all_files", srcs = glob(["**"]), visibility = ["//visibility:public"])'
PACKAGE = {"BUILD": "", "word.bzl": 'WORD = "one"\n'}
PATCH = '--- a/word.bzl\n+++ b/word.bzl\n@@ -1 +1 @@\n-WORD = "one"\n+WORD = "{}"\n'


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            member, is_link = zipfile.ZipInfo(name), isinstance(content, dict)
            member.external_attr = (0o120777 if is_link else 0o100755 if content.startswith("#!") else 0o100644) << 16
            archive.writestr(member, content["linkname"] if is_link else content)
    return buffer.getvalue()


def link(target, type=tarfile.SYMTYPE):
    return {"type": type, "linkname": str(target)}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def call(kind, name="dep", **attrs):
    return f"{kind}({', '.join(f'{key} = {value!r}' for key, value in {'name': name, **attrs}.items())})\n"


def declare(ws, *calls):
    """The root package prints the WORD of @dep, and the first call is on line 3."""
    build = 'load("@dep//:word.bzl", "WORD")\nprint("SEEN", WORD)\nfilegroup(name = "x")'
    return ws.write({"WORKSPACE": LOADS + "".join(calls), "BUILD": build})


def word(ws, *flags):
    [seen] = ws.run("build", "//:x", *flags).seen
    return seen


def trees(ws):
    return sorted(Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/*/repositories/trees/*"))


def test_an_archive_is_fetched_once_and_remade_when_a_patch_changes_or_it_is_damaged(ws, server):
    data = server.routes["/dep.tar.gz"] = tar({"word.bzl": PACKAGE["word.bzl"]}, prefix="./dep-1/")
    urls = [f"{server.url}/gone.tar.gz", f"{server.url}/dep.tar.gz"]
    edits = {"build_file": "//:dep.BUILD", "patches": ["//:fix.patch"], "patch_strip": 1}
    command = "echo 'WORD2 = 1' >> word.bzl"
    used = call("http_archive", urls=urls, sha256=sha256(data), strip_prefix="dep-1", patch_cmds=[command], **edits)
    declare(ws, used, call("http_archive", "unused", url=f"{server.url}/unused.zip"))
    ws.write({"dep.BUILD": FILES, "fix.patch": PATCH.format("two")})
    assert word(ws) == "two"
    [tree] = trees(ws)
    assert (tree / "word.bzl").read_text() == 'WORD = "two"\nWORD2 = 1\n'
    (tree / "word.bzl").write_text('WORD = "bad"\nWORD2 = 1\n')
    assert word(ws, "--repository_disable_download") == "two"
    ws.write({"fix.patch": PATCH.format("three")})
    assert word(ws) == "three"
    assert [path for path, _ in server.requests] == ["/gone.tar.gz", "/dep.tar.gz"]

    [download] = (tree.parent.parent / "downloads").iterdir()
    download.write_bytes(b"damaged")
    ws.write({"fix.patch": PATCH.format("four").replace("one", "none")})
    error = ws.error("build", "@dep//:all_files")
    assert "WORKSPACE:3:" in error and "the patch //:fix.patch does not apply" in error
    assert download.read_bytes() == data


def test_every_type_of_archive_and_of_single_file(ws, server):
    entries = {"top/run": "#!/bin/sh\n", "top/plain": "text", "top/alias": link("plain"), "other": "left out"}
    archives = {f"tar.{c}".rstrip("."): tar(entries, c) for c in ("", "gz", "bz2", "xz")}
    archives |= dict.fromkeys(("zip", "whl"), zipped(entries))
    if shutil.which("zstd"):
        archives["tar.zst"] = subprocess.check_output(["zstd", "-c"], input=archives["tar"])
    server.routes |= {f"/a.{type}": data for type, data in archives.items()} | {"/bare": archives["zip"]}
    layout = {"strip_prefix": "top", "add_prefix": "in/here", "build_file_content": FILES}
    calls = [call("http_archive", type, url=f"{server.url}/a.{type}?x=1", **layout) for type in archives]
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archives["zip"]).digest()).decode()
    bare = {"url": f"{server.url}/bare", "integrity": integrity}
    calls += [call("http_archive", "typed", type="zip", **bare, **layout), call("http_jar", "jar", **bare)]
    declare(ws, *calls, call("http_file", "tool", downloaded_file_path="bin/tool", executable=True, **bare))
    ws.run("build", *(f"@{name}//:all_files" for name in (*archives, "typed")), "@tool//file", "@jar//jar")
    folders = [tree / "in/here" for tree in trees(ws) if (tree / "in").exists()]
    assert len(folders) == len(archives) + 1
    for folder in folders:
        modes = {path.name: path.stat().st_mode & 0o7777 for path in folder.iterdir()}
        assert modes == {"run": 0o755, "plain": 0o644, "alias": 0o644}
    assert any(os.access(tree / "file/bin/tool", os.X_OK) for tree in trees(ws))


def test_an_unpinned_archive_is_kept_with_one_notice_unless_it_is_a_local_file(ws, server, tmp_path):
    data = server.routes["/dep.zip"] = zipped(PACKAGE)
    declare(ws, call("http_archive", url=f"{server.url}/dep.zip"))
    assert "cannot download @dep" in ws.error("build", "@dep//:all", "--repository_disable_download")
    assert not server.requests
    assert f'sha256 = "{sha256(data)}"' in ws.run("build", "//:x").err
    assert "sha256" not in ws.run("build", "//:x").err
    assert len(server.requests) == 1
    declare(ws, call("http_archive", url=f"file://{tmp_path}/dep.zip"))
    for text in ("old", "new"):
        (tmp_path / "dep.zip").write_bytes(zipped(PACKAGE | {"word.bzl": f"WORD = '{text}'"}))
        assert word(ws, "--repository_disable_download") == text


def test_bad_declarations_and_deliveries_are_located_errors(ws, server):
    server.routes |= {"/a.tgz": tar(PACKAGE, prefix="top/"), "/junk.tgz": b"<html>", "/evil.tar": tar({"../x": ""})}
    server.routes["/short.tgz"] = lambda handler: handler.answer(200, b"abc", **{"Content-Length": 9})
    url = f"{server.url}/a.tgz"
    cases = {
        "did you mean 'strip_prefix'?": {"url": url, "strip_prefx": "top"},
        "put it in brackets": {"urls": url},
        "set url or urls": {},
        "64 hexadecimal digits": {"url": url, "sha256": "abc"},
        f"does not have the checksum sha256 {'0' * 64}": {"url": url, "sha256": "0" * 64},
        "at its top it has: top": {"url": url, "strip_prefix": "tip"},
        "set type to one of": {"url": f"{server.url}/a"},
        "not a sound tgz archive": {"url": f"{server.url}/junk.tgz"},
        "'../x' lies outside the repository": {"url": f"{server.url}/evil.tar"},
        "the connection ended early": {"url": f"{server.url}/short.tgz"},
        "//:none.patch: cannot read": {"url": url, "patches": ["//:none.patch"]},
    }
    declare(ws, *(call("http_archive", f"r{n}", **attrs) for n, attrs in enumerate(cases.values())))
    for n, expected in enumerate(cases):
        error = ws.error("build", f"@r{n}//:x")
        assert f"WORKSPACE:{n + 3}:" in error and expected in error
    assert not trees(ws)


HOSTILE = {
    "climbing": lambda outside: [("a/../../outside/victim", "bad")],
    "absolute": lambda outside: [(f"{outside}/victim", "bad")],
    "absolute link": lambda outside: [("l", link(outside)), ("l/victim", "bad")],
    "climbing link": lambda outside: [("a/l", link("../../outside")), ("a/l/victim", "bad")],
    "link to the victim": lambda outside: [("l", link("../outside/victim")), ("l", "bad")],
    "link by way of a link": lambda outside: [("a", link(".")), ("a/b", link("..")), ("b/outside/victim", "bad")],
    "climbing through a link": lambda outside: [("a", link(".")), ("b", link("a/..")), ("b/outside/victim", "bad")],
    "hard link": lambda outside: [("h", link("../outside/victim", tarfile.LNKTYPE)), ("h", "bad")],
    "absolute hard link": lambda outside: [("h", link(outside / "victim", tarfile.LNKTYPE))],
    "device": lambda outside: [("d", {"type": tarfile.CHRTYPE})],
    "pipe": lambda outside: [("p", {"type": tarfile.FIFOTYPE})],
}
ONLY_IN_TAR = ("link to the victim", "hard link", "absolute hard link", "device", "pipe")


@pytest.mark.parametrize(
    ("type", "trick"),
    [(t, k) for t in ("tar", "zip") for k in HOSTILE if t == "tar" or k not in ONLY_IN_TAR],
)
def test_no_archive_gets_out_of_its_folder(tmp_path, type, trick):
    outside, root = tmp_path / "outside", tmp_path / "root"
    outside.mkdir()
    root.mkdir()
    (outside / "victim").write_text("intact")
    entries = HOSTILE[trick](outside)
    (tmp_path / "archive").write_bytes(tar(entries) if type == "tar" else zipped(dict(entries)))
    with pytest.raises(BuildError, match="cannot unpack it: "):
        unpack(str(tmp_path / "archive"), type, "it", ConfinedFolder(str(root)), Layout(), {})
    assert [(path.name, path.read_text(), path.stat().st_nlink) for path in outside.iterdir()] == [
        ("victim", "intact", 1)
    ]
    assert all(path.resolve().is_relative_to(root.resolve()) for path in root.iterdir())


def test_a_login_reaches_only_its_own_host_and_no_message(ws, server):
    elsewhere = server.url.replace("127.0.0.1", "localhost")
    server.routes["/a.zip"] = lambda handler: handler.answer(302, Location=f"{elsewhere}/b.zip?token=secret")
    with_login = server.url.replace("//", "//me:secret@")
    declare(ws, call("http_archive", urls=[f"{server.url}/a.zip?token=secret", f"{with_login}/c.zip"]))
    ws.write({"../home/.netrc": "machine 127.0.0.1 login you password secret\ndefault login any password secret"})
    text = ws.run("build", "@dep//:x", code=1).text
    assert "HTTP 404" in text and "secret" not in text
    you, me = ("Basic " + base64.b64encode(login).decode() for login in (b"you:secret", b"me:secret"))
    assert server.requests == [("/a.zip", you), ("/b.zip", None), ("/c.zip", me)]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@host/a.zip?key=1", "https://host/a.zip"),
        ("https://me:se/cr?et@host/a.zip", "https://host/a.zip"),
        ("https://host:8080/@scope/a.tgz", "https://host:8080/@scope/a.tgz"),
        ("https://host/@scope/a.tgz", "https://host/@scope/a.tgz"),
        ("git@host:team/a.git", "host:team/a.git"),
    ],
)
def test_how_urls_are_shown(url, shown):
    assert shown_url(url) == shown


def test_commands_share_a_fetch_and_outlive_a_killed_one(ws, server):
    data, asked, killed = zipped(PACKAGE), threading.Event(), threading.Event()

    def stall(handler):
        server.routes["/dep.zip"] = data
        handler.answer(200, data[:10], **{"Content-Length": len(data)})
        asked.set()
        killed.wait(30)

    server.routes["/dep.zip"] = stall
    declare(ws, call("http_archive", url=f"{server.url}/dep.zip", sha256=sha256(data)))
    shutil.copytree(ws.root, ws.root.with_name("second"))
    with ws.start("build", "//:x") as first:
        assert asked.wait(30)
        first.kill()
    killed.set()
    for process in [ws.start("build", "//:x", cwd=folder) for folder in (".", "../second")]:
        assert "SEEN one" in process.communicate(timeout=60)[1]
    assert len(server.requests) == 2
    assert not list((trees(ws)[0].parent.parent / "scratch").iterdir())


def commit(ws, folder, files):
    def git(*arguments):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
        return subprocess.check_output(["git", *settings, *arguments], cwd=folder, env=ws.env, text=True).strip()

    ws.write({f"{folder}/{name}": text for name, text in files.items()})
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "Change")
    return git


def test_git_by_commit_tag_and_branch_with_submodules(ws, tmp_path):
    remote = tmp_path / "remote"
    commit(ws, tmp_path / "inner", {"inner.txt": "inner"})
    git = commit(ws, remote, {f"sub/{name}": text for name, text in PACKAGE.items()})
    first = git("rev-parse", "HEAD")
    git("tag", "-am", "First", "v1")
    git("submodule", "-q", "add", "../inner", "sub/inner")
    commit(ws, remote, {"sub/word.bzl": 'WORD = "two"'})
    source = {"remote": f"file://{remote}", "strip_prefix": "sub"}
    for revision in ({"commit": first[:10]}, {"tag": "v1"}):
        assert word(declare(ws, call("git_repository", **source, **revision))) == "one"
    declare(ws, call("git_repository", tag="v2", **source))
    assert "cannot get refs/tags/v2" in ws.error("build", "@dep//:x")
    declare(ws, call("new_git_repository", branch="main", init_submodules=True, build_file_content=FILES, **source))
    result = ws.run("build", "//:x", env={"GIT_DIR": str(tmp_path / "inner/.git")})
    assert result.seen == ["two"] and f'commit = "{git("rev-parse", "HEAD")}"' in result.err
    assert [path.name for tree in trees(ws) for path in tree.glob("inner/*")] == ["inner.txt"]

    override = f'git_override(module_name = "dep", remote = "{remote}", commit = "{first}", strip_prefix = "sub")'
    assert word(ws.write({"MODULE.bazel": f'bazel_dep(name = "dep")\n{override}'})) == "one"
    shutil.rmtree(remote)
    assert word(ws, "--repository_disable_download") == "one"


def declare_rule(ws, body, attrs="{}", **values):
    lines = "".join(f"    {line}\n" for line in ['ctx.file("BUILD")', *body])
    ws.write({"rule.bzl": f"def _make(ctx):\n{lines}made = repository_rule(_make, attrs = {attrs})\n"})
    return declare(ws, 'load(":rule.bzl", "made")\n', call("made", **values))


def test_a_failed_download_that_a_rule_allows_is_tried_again_and_gets_its_headers(ws, server):
    download = f'ctx.download("{server.url}/w", "w", allow_fail = True, headers = {{"X-Word": ["a", "b"]}})'
    declare_rule(ws, [f"""ctx.file("word.bzl", "WORD = %r" % (ctx.read("w") if {download}.success else "none"))"""])
    assert word(ws) == "none"
    server.routes["/w"] = lambda handler: handler.answer(200, handler.headers["X-Word"].encode())
    assert word(ws) == "a, b"
    server.routes["/w"] = b"new"
    assert word(ws) == "a, b"
    ws.run("fetch", "--force", "--repo=@dep")
    assert word(ws) == "new"


def test_a_repository_rule_is_never_stale(ws, server):
    server.routes["/a.tgz"] = tar({"word.bzl": PACKAGE["word.bzl"], "junk": ""}, prefix="top/")
    body = [
        f'got = ctx.download_and_extract("{server.url}/a.tgz", stripPrefix = "top")',
        f'ctx.download("{server.url}/a.tgz", "copy.tgz", sha256 = got.sha256)',
        'ctx.extract("copy.tgz", "again")',
        'ctx.patch(Label("//:fix.patch"), strip = 1)',
        'ctx.symlink("again/top/junk", "deep/alias")',
        'facts = [ctx.read("word.bzl")[8:11], ctx.delete("junk"), ctx.path("deep/alias").exists]',
        'facts.append(ctx.getenv("WHO", "-"))',
        f'facts.append(ctx.download("{server.url}/none", "none", allow_fail = True).success)',
        'ctx.template("word.bzl", ctx.attr.src, {"FACTS": " ".join([str(f) for f in facts + ctx.attr.more])})',
    ]
    attrs = '{"src": attr.label(mandatory = True), "more": attr.string_list(default = ["more"])}'
    declare_rule(ws, body, attrs, src="//:word.in")
    ws.write({"word.in": 'WORD = "FACTS"', "fix.patch": PATCH.format("two")})
    assert word(ws) == "two True True - False more"
    assert (trees(ws)[0] / "deep/alias").exists()
    ws.write({"word.in": 'WORD = "now FACTS"'})
    result = ws.run("build", "//:x", "--repository_disable_download", env={"WHO": "me"})
    assert result.seen == ["now two True True me False more"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (["ctx.execute([])"], "there is no program to execute"),
        (['ctx.execute(["true"], environment = {"A": 1})'], "environment must map names to strings"),
        (['ctx.execute(["echo", 1])'], "expected a string, a label or a path"),
        (['ctx.which("bin/sh")'], "takes the bare name of a program"),
        (['ctx.watch("BUILD")'], "lies in the repository that is being made"),
        (['ctx.watch_tree(Label("//:BUILD"))'], "which is not a folder"),
        (['ctx.read("BUILD", watch = "maybe")'], "watch must be"),
        (['ctx.file("a")', 'ctx.rename("a", "BUILD")'], "which exists already"),
        (['ctx.rename("BUILD", ctx.workspace_root.get_child("new"))'], "lies outside the repository"),
        (['ctx.file(ctx.workspace_root.get_child("new"))'], "lies outside the repository"),
        (['ctx.symlink(ctx.workspace_root, "out")', 'ctx.file("out/new")'], "since 'out' is a link"),
        (['ctx.symlink(ctx.workspace_root, "out")', 'ctx.delete("out/BUILD")'], "since 'out' is a link"),
    ],
)
def test_what_a_repository_rule_cannot_do(ws, body, expected):
    error = declare_rule(ws, body).error("build", "@dep//:x")
    assert "rule.bzl:" in error and expected in error
    assert (ws.root / "BUILD").exists() and not (ws.root / "new").exists()


def test_a_repository_rule_that_needs_itself_does_not_hang(ws):
    declare_rule(ws, ['ctx.read(Label("@dep//:BUILD"))'])
    assert "@dep needs one of its own files" in ws.error("build", "@dep//:x")
