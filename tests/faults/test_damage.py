"""Every kind of file in a used cache is cut short, and has a bit flipped, and the next command is right."""

import os
import random
import re
import subprocess
import tarfile
from hashlib import sha256

import pytest

from tests.packages.conftest import wheels  # noqa: F401

KINDS = {
    "blobs": r"blobs/",
    "results": r"results/",
    "memos": r"memos/",
    "history": r"history/",
    "withdrawals": r"withdrawn/",
    "journals": r"uses/\w+\.journal",
    "tally and last uses": r"uses/(tally|../)",
    "bytecode": r"bytecode/",
    "runtimes": r"runtimes/\w+/(?!seal)",
    "seals of runtimes": r"runtimes/\w+/seal",
    "venvs": r"venvs/[^/]+/(?!seal)",
    "seals of venvs": r"venvs/[^/]+/seal",
    "distributions": r"distributions/[^/]+/.+/",
    "receipts": r"distributions/[^/]+/receipt",
    "repositories": r"repositories/trees/",
    "seals of repositories": r"repositories/seals/",
    "downloads": r"repositories/downloads/",
    "locks": r"(runtimes|venvs|distributions)/.*\.lock|repositories/locks/|workspaces/\w+/revision/lock",
    "slots": r"workspaces/\w+/slots/",
    "testlogs": r"workspaces/\w+/testlogs/",
    "bin": r"workspaces/\w+/bin/",
    "revision tree": r"workspaces/\w+/revision/tree/",
    "revision index": r"workspaces/\w+/revision/indexes/",
}
# Some kinds are read only when another is missing, so they are damaged along with it.
ROUNDS = [
    ["blobs"],
    ["results", "bytecode", "seals of venvs"],
    ["memos", "history", "withdrawals", "journals", "tally and last uses", "locks"],
    ["slots", "testlogs", "bin", "revision tree", "venvs"],
    ["runtimes", "distributions", "repositories", "revision index"],
    ["seals of runtimes", "receipts", "seals of repositories", "downloads"],
]
PYTHON = """
import lib
assert (lib.VALUE, open("../fetched/data.txt").read()) == ("installed", "fetched")
"""


def truncate(path, chance):
    os.truncate(path, chance.randrange(path.stat().st_size or 1))


def flip(path, chance):
    """Keeps the size and the time. An empty file gets a byte instead."""
    status, data = path.stat(), bytearray(path.read_bytes() or b"\0")
    data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    path.chmod(status.st_mode | 0o200)
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def files_by_kind(roots):
    found = {kind: {} for kind in KINDS}
    for root in roots:
        for path in sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink()):
            name = str(path.relative_to(root))
            kinds = [kind for kind, pattern in KINDS.items() if re.match(pattern, name)]
            assert kinds, f"no test damages files such as {name}"
            found[kinds[0]][path.stat().st_ino] = path
    return {kind: list(paths.values()) for kind, paths in found.items()}


@pytest.fixture
def everything(rig, ws, sample, wheels, tmp_path):  # noqa: F811
    """Has the sample use a distribution and a fetched repository, in a git checkout."""
    ws.write({"../archive/BUILD": 'exports_files(["data.txt"])', "../archive/data.txt": "fetched"})
    with tarfile.open(archive := tmp_path / "archive.tar", "w") as tar:
        tar.add(tmp_path / "archive", ".")
    digest = sha256(archive.read_bytes()).hexdigest()
    module = (ws.root / "MODULE.bazel").read_text() + (
        'http_archive = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
        f'http_archive(name = "fetched", url = "file://{archive}", sha256 = "{digest}")'
    )
    pin = wheels.add("lib", files={"lib.py": "VALUE = 'installed'"})
    sample.__init__(ws)
    uses = '["python.py"], deps = ["@pypi//lib"], data = ["@fetched//:data.txt", '
    ws.write(
        {
            "MODULE.bazel": module,
            "lock.txt": f"lib==1 --hash={pin}",
            "BUILD": (ws.root / "BUILD").read_text().replace('["python.py"], data = [', uses),
            "python.py": PYTHON + (ws.root / "python.py").read_text(),
            ".gitignore": "minibuild-*",
        }
    )
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "first"]):
        subprocess.run(["git", *words], cwd=ws.root, env=ws.env, check=True, capture_output=True)


@pytest.mark.parametrize("damage", [truncate, flip])
def test_damage_to_each_kind_of_file_is_repaired(rig, sample, everything, damage):
    assert sorted(kind for kinds in ROUNDS for kind in kinds) == sorted(KINDS)
    chance = random.Random(0)
    disk_cache = f"--disk_cache={rig.disk}/mirror"
    roots = [rig.see(rig.disk / folder / "v1") for folder in ("cache", "mirror/minibuild")]

    def check(word, *flags):
        sample.say(word)
        sample.check(rig.run("test", "//...", disk_cache, *flags, code=None), rig.see)

    check("bad", "--changed_since=HEAD")
    rig.run("cache", "gc", disk_cache)
    check("good 0")
    for number, kinds in enumerate(ROUNDS):
        found = files_by_kind(roots)
        for kind in kinds:
            assert found[kind], f"the cache has no {kind}"
            for path in found[kind]:
                damage(path, chance)
        check(f"good {number}")
        rig.run("cache", "gc", disk_cache)
        check("bad", "--changed_since=HEAD")
        check(f"good {number + 1}")
    assert set(rig.run("test", "//...", disk_cache).verdicts.values()) == {"cached PASSED"}
    # A cache that CI has restored has other ctimes, and must serve without its sources.
    for kind in ("distributions", "repositories"):
        for path in files_by_kind(roots)[kind]:
            path.chmod(path.stat().st_mode)
    inodes = [path.stat().st_ino for kind in ("distributions", "repositories") for path in files_by_kind(roots)[kind]]
    check("good at last")
    assert inodes == [
        path.stat().st_ino for kind in ("distributions", "repositories") for path in files_by_kind(roots)[kind]
    ]
