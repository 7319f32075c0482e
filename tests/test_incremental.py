"""After any edits, a command gives what it would give from an empty cache.

Each step makes one edit, since a second would hide a first that went unnoticed. An edit puts a word in one place, and
the tests print every such word and fail on a bad one. Every kind of edit comes once before any comes again, so
18 edits cover them all. The default run makes 8. For a longer one:

    INCREMENTAL_EDITS=36 INCREMENTAL_SEEDS=10 pytest tests/test_incremental.py
"""

import dataclasses
import os
import random
import re
import shutil
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from minibuild.cache.file_digests import SETTLING_TIME_NS

SEEDS = int(os.environ.get("INCREMENTAL_SEEDS", "1"))
EDITS = int(os.environ.get("INCREMENTAL_EDITS", "8"))

# The edits that take no notice of their word, and the one that is no edit of a file.
SPECIAL = ("package_boundary", "removed_package", "broken_package", "deleted_log", "damaged_log", "flag")

FILES = {
    "lib/BUILD": """
        package(default_visibility = ["//visibility:public"])
        exports_files(["observe.py"])
        py_library(name = "words", srcs = ["words.py"])
        genrule(name = "cut", srcs = ["long.txt"], outs = ["head.txt"], cmd = "head -n1 $< > $@")
    """,
    "lib/observe.py": """
        import os, sys
        from pathlib import Path
        import installed

        seen = [*sys.argv[1:], installed.WORD, *(os.environ.get(name) for name in ("RC", "FLAG", "INHERITED"))]
        for path in sorted(Path().rglob("*.txt")):
            seen += [str(path), path.read_text(), os.access(path, os.X_OK)]
        if Path("lib/words.py").exists():
            from lib.words import WORD
            seen.append(WORD)
        print(seen)
        Path(os.environ["TEST_UNDECLARED_OUTPUTS_DIR"], "seen").write_text(repr(seen))
        sys.exit("bad" in repr(seen) or os.access("app/plain.txt", os.X_OK))
    """,
    "lib/words.py": "WORD = 'ok_000'",
    "lib/long.txt": "ok_000\nrest\n",
    "lib/defs.bzl": """
        load(":word.bzl", "WORD")

        def observer(name, args = [], **more):
            main = "//lib:observe.py"
            native.py_test(name = name, srcs = [main], main = main, args = args + [WORD], **more)
    """,
    "lib/word.bzl": "WORD = 'ok_000'",
    "app/BUILD": """
        load("//lib:defs.bzl", "observer")
        observer("files", data = glob(["**/*.txt"]), args = ["ok_000"], env_inherit = ["INHERITED"])
        observer("built", data = ["//lib:head.txt", "folder"], deps = ["//lib:words"])
    """,
    "app/content.txt": "ok_000",
    "app/plain.txt": "",
    "app/tool.txt": "",
    "app/named/ok_000.txt": "",
    "app/folder/deep/kept": "",
    "app/inner/inner.txt": "",
    "more/empty/README": "",
    ".bazelrc": "test --test_env=RC=ok_000",
}

# Waiting for files to settle after every edit would take minutes, so most commands find the clock put forward.
LATE_CLOCK = """
import os, time

def put_forward(now=time.time_ns, lead=int(os.environ.get("CLOCK_LEAD_NS", "0"))):
    return now() + lead

time.time_ns = put_forward
"""


class Edits:
    """Each method is one kind of edit. Given a good word, it also mends what it did with a bad one."""

    def __init__(self, ws, site, rng):
        self._ws, self._root, self._site, self._rng = ws, ws.root, site, rng

    def content(self, word):
        self._swap(self._root / "app/content.txt", word)

    def library(self, word):
        self._swap(self._root / "lib/words.py", word)

    def genrule_input(self, word):
        self._swap(self._root / "lib/long.txt", word)

    def build_file(self, word):
        self._swap(self._root / "app/BUILD", word)

    def macro(self, word):
        self._swap(self._root / "lib/word.bzl", word)

    def rc_file(self, word):
        self._swap(self._root / ".bazelrc", word)

    def installed_package(self, word):
        self._swap(self._site / "installed.py", word)
        # Where a test could write it, Python would believe the old bytecode, since size and time are the same.
        shutil.rmtree(self._site / "__pycache__", ignore_errors=True)

    def inherited_variable(self, word):
        self._ws.env["INHERITED"] = word

    def rename(self, word):
        [path] = (self._root / "app/named").iterdir()
        path.rename(path.with_stem(word))

    def mode(self, word):
        plain, tool = self._root / "app/plain.txt", self._root / "app/tool.txt"
        path = plain if "bad" in word or plain.stat().st_mode & 0o100 else tool
        path.chmod(path.stat().st_mode ^ 0o111)

    def glob_match(self, word):
        """The file is also inside a folder that is listed as data."""
        self._remove("app/folder/deep/bad*")
        self._ws.write({f"app/folder/deep/{word}.txt": ""})

    def package_boundary(self, word):
        """A BUILD file takes its folder out of the glob above."""
        if not self._remove("app/inner/BUILD"):
            self._ws.write({"app/inner/BUILD": ""})

    def new_package(self, word):
        self._remove("more/empty/bad*")
        self._ws.write({f"more/empty/{word}/BUILD": f'load("//lib:defs.bzl", "observer")\nobserver("t", ["{word}"])'})

    def removed_package(self, word):
        self._rng.choice(sorted(self._root.glob("more/**/BUILD"))).unlink()

    def broken_package(self, word):
        if not self._remove("more/BUILD"):
            self._ws.write({"more/BUILD": "fail('broken')"})

    def deleted_log(self, word):
        path = self._rng.choice(self._logs())
        shutil.rmtree(path.parent) if self._rng.random() < 0.3 else path.unlink()

    def damaged_log(self, word):
        path = self._rng.choice(self._logs())
        path.chmod(0o644)
        _overwrite(path, b"?" * path.stat().st_size)

    def _logs(self):
        return sorted(path for path in (self._root / "minibuild-testlogs/app").rglob("*") if path.is_file())

    def _swap(self, path, word):
        _overwrite(path, re.sub(rb"(ok_|bad)\d{3}", word.encode(), path.read_bytes()))

    def _remove(self, pattern):
        paths = list(self._root.glob(pattern))
        for path in paths:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return paths


def _overwrite(path, data):
    """Keeps the size, the inode and the mtime."""
    before = path.stat()
    assert len(data) == before.st_size
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def observe(ws, flags):
    """Runs the tests, and returns all that must not depend on the cache, and the labels of the tests that ran."""
    result = ws.run("test", "//...", *flags, code=None)
    assert result.code in (0, 1, 3) and "Traceback" not in result.text, result.text
    seen = {"exit code": result.code}
    for label, verdict in result.verdicts.items():
        seen[label] = verdict.removeprefix("cached ")
        folder = ws.root / "minibuild-testlogs" / label[2:].replace(":", "/")
        for path in folder.rglob("*"):
            if path.is_file():
                seen[f"{label} {path.relative_to(folder)}"] = re.sub(r'(time|duration)="[\d.]+"', "", path.read_text())
    return seen, [label for label, verdict in result.verdicts.items() if not verdict.startswith("cached")]


def from_empty_cache(ws, flags, scratch):
    """Runs in a copy, which leaves the workspace's links and folders as they are."""
    root = shutil.copytree(ws.root, scratch / "ws", ignore=shutil.ignore_patterns("minibuild-*"))
    env = ws.env | {"XDG_CACHE_HOME": str(scratch / "cache")}
    return observe(dataclasses.replace(ws, root=root, env=env), flags)[0]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_incremental_results_equal_those_from_an_empty_cache(ws, tmp_path, seed):
    rng = random.Random(seed)
    venv.create(tmp_path / "environment", symlinks=True)
    [site] = (tmp_path / "environment").glob("lib/*/site-packages")
    (site / "installed.py").write_text("WORD = 'ok_000'")
    ws.write({**FILES, "../clock/sitecustomize.py": LATE_CLOCK})
    ws.env["VIRTUAL_ENV"] = str(tmp_path / "environment")
    ws.env["PYTHONPATH"] += f"{os.pathsep}{tmp_path / 'clock'}"
    edits, steps = Edits(ws, site, rng), []
    kinds = [*(name for name in vars(Edits) if not name.startswith("_")), "flag"]
    deck = [kind for _ in range(0, EDITS, len(kinds)) for kind in rng.sample(kinds, len(kinds))][:EDITS]
    can_fail = [number for number, kind in enumerate(deck, 1) if kind not in SPECIAL]
    failing = rng.sample(can_fail, (len(can_fail) + 4) // 5)
    for number in range(deck.count("removed_package")):
        edits.new_package(f"ok_9{number:02}")

    def check(step, expected=None, flags=()):
        """Runs the command, and again unchanged if it passed, so that the next edit meets all that gets recorded."""
        steps.append(step)
        with ThreadPoolExecutor(1) as pool:
            fresh = None if expected else pool.submit(from_empty_cache, ws, flags, tmp_path / f"fresh{len(steps)}")
            seen, _ = observe(ws, flags)
            again = observe(ws, flags) if seen["exit code"] == 0 else (seen, [])
        expected = expected or fresh.result()
        assert seen == expected, steps
        assert again == (expected, []), steps
        return expected

    current = check("start")
    assert (current["exit code"], current["//app:files"], current["//app:built"]) == (0, "PASSED", "PASSED")
    time.sleep(SETTLING_TIME_NS / 1e9)
    check("settled", current)

    for number, kind in enumerate(deck, 1):
        # By the real clock, the first edit meets settled files, and the next ones meet some that are not.
        if number > EDITS // 4:
            ws.env["CLOCK_LEAD_NS"] = str(2 * SETTLING_TIME_NS)
        good, bad = f"ok_{number:03}", f"bad{number:03}"
        if kind == "flag":
            word = rng.choice([good, bad])
            check(flag := rng.choice([f"--test_env=FLAG={word}", f"--test_arg={word}"]), flags=[flag])
            check("no flag", current)
        elif kind.endswith("_log"):
            getattr(edits, kind)(good)
            check(kind, current)
        else:
            if kind == "broken_package" or number in failing:
                getattr(edits, kind)(bad)
                assert check(f"{kind} {bad}")["exit code"] != 0, steps
            getattr(edits, kind)(good)
            before, current = current, check(f"{kind} {good}", current if kind == "broken_package" else None)
            assert current["exit code"] == 0, steps
            assert current != before or kind in ("mode", "broken_package"), f"no test can see the last of {steps}"
