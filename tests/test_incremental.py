"""After any edits, a command gives what it would give from an empty cache.

Each step makes one edit, since a second would hide a first that went unnoticed. An edit puts a word in one place, and
the tests print every such word and fail on a bad one. Each seed makes every kind of edit once, shared among a few
tests, and makes some of them while a command is running. MINIBUILD_TEST_EFFORT=N takes N seeds, each in one workspace.
"""

import dataclasses
import os
import random
import re
import shutil
import signal
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

SETTLING_TIME_NS = 10**8

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))
PARTS = 1 if EFFORT > 1 else 3

# The edits that take no notice of their word, and the one that is no edit of a file.
SPECIAL = ("package_boundary", "removed_package", "broken_package", "suite", "deleted_log", "damaged_log", "flag")
# The edits of a file that the same edit with the earlier word undoes exactly.
UNDOABLE = ("content", "library", "genrule_input", "build_file", "macro", "rc_file", "installed_package", "rename")
UNDOABLE += ("dependency", "rule_implementation")

FILES = {
    "lib/BUILD": """
        package(default_visibility = ["//visibility:public"])
        exports_files(["observe.py"])
        alias(name = "chosen", actual = select({":on": ":ok_000.txt", "//conditions:default": ":long.txt"}))
        config_setting(name = "on", values = {"compilation_mode": "fastbuild"})
        genrule(name = "choice", outs = ["ok_000.txt"], cmd = "touch $@")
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
    "lib/rule.bzl": """
        def _write(ctx):
            ctx.actions.write(ctx.outputs.out, "ok_000")
        write = rule(_write, attrs = {"out": attr.output()})
    """,
    "made/BUILD": 'load("//lib:rule.bzl", "write")\nwrite(name = "w", out = "w.txt", visibility = ["//app:__pkg__"])',
    "lib/word.bzl": "WORD = 'ok_000'",
    "app/BUILD": """
        load("//lib:defs.bzl", "observer")
        package(default_visibility = ["//visibility:public"])
        observer("files", data = glob(["**/*.txt"]), args = ["ok_000"], env_inherit = ["INHERITED"])
        observer("built", data = ["//lib:head.txt", "//lib:chosen", "//made:w", "folder"], deps = ["//lib:words"])
        observer("manual", tags = ["manual"])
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

# A command counts the times that it opens or lists something in the workspace, and can stop itself before one of them.
PAUSE = """
import atexit, os, signal, sys

def count(event, args, ours=os.getpid(), root=os.getcwd() + "/", stop=int(os.environ.pop("PAUSE_AT", "0"))):
    if event in ("open", "os.scandir") and f"{args[0]}/".startswith(root) and os.getpid() == ours:
        reads.append(args[0])
        if len(reads) == stop:
            os.kill(ours, signal.SIGSTOP)

reads = []
sys.addaudithook(count)
atexit.register(lambda: print("READS", len(reads), file=sys.stderr))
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

    def dependency(self, word):
        """Changes targets of another package than the test's, behind an alias and a select."""
        self._swap(self._root / "lib/BUILD", word)

    def rule_implementation(self, word):
        self._swap(self._root / "lib/rule.bzl", word)

    def suite(self, word):
        """A suite brings a manual test of another package into the selection."""
        if not self._remove("suites/BUILD"):
            self._ws.write({"suites/BUILD": 'test_suite(name = "s", tests = ["//app:manual"])'})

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


def pausing(ws, read):
    """Returns the variables that make a command count its reads, and stop before the nth."""
    ws.write({"../hooks/sitecustomize.py": PAUSE})
    return {"PYTHONPATH": f"{ws.env['PYTHONPATH']}{os.pathsep}{ws.root.parent / 'hooks'}", "PAUSE_AT": str(read)}


def settle():
    time.sleep(SETTLING_TIME_NS / 1e9)


def count_reads(ws):
    return int(re.search(r"^READS (\d+)", ws.run("test", "//...", code=None, env=pausing(ws, 0)).err, re.M)[1])


def edit_during_a_run(ws, read, edit):
    """Makes the edit just before the command's nth read, or after the command if that has fewer."""
    with ws.start("test", "//...", env=pausing(ws, read)) as process:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        edit()
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate(timeout=300)[1]


def from_empty_cache(ws, flags, scratch):
    """Runs in a copy, which leaves the workspace's links and folders as they are."""
    root = shutil.copytree(ws.root, scratch / "ws", ignore=shutil.ignore_patterns("minibuild-*"))
    env = ws.env | {"XDG_CACHE_HOME": str(scratch / "cache")}
    return observe(dataclasses.replace(ws, root=root, env=env), flags)[0]


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("seed", range(EFFORT))
def test_incremental_results_equal_those_from_an_empty_cache(ws, tmp_path, seed, part):
    rng = random.Random(seed)
    venv.create(tmp_path / "environment", symlinks=True)
    [site] = (tmp_path / "environment").glob("lib/*/site-packages")
    (site / "installed.py").write_text("WORD = 'ok_000'")
    ws.write(FILES)
    ws.env["VIRTUAL_ENV"] = str(tmp_path / "environment")
    edits, steps = Edits(ws, site, rng), []
    kinds = [*(name for name in vars(Edits) if not name.startswith("_")), "flag"]
    deck = rng.sample(kinds, len(kinds))[part::PARTS]
    can_fail = [number for number, kind in enumerate(deck, 1) if kind not in SPECIAL]
    failing = rng.sample(can_fail, (len(can_fail) + 2) // 3)
    for number in range(deck.count("removed_package")):
        edits.new_package(f"ok_9{number:02}")

    def check(step, expected=None, flags=()):
        """Runs the command, and again unchanged if it passed, so that the next edit meets all that gets recorded."""
        steps.append(step)
        if rng.random() < 0.75:  # Otherwise the command may meet files that have not settled.
            settle()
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
    settle()
    check("settled", current)

    for number, kind in enumerate(deck, 1):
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
                failure = check(f"{kind} {bad}")
                assert failure["exit code"] != 0, steps
                # Mended during a run and then put back, as by `git stash` and `git stash pop`.
                read = rng.randint(1, max(count_reads(ws), 1))
                edit_during_a_run(ws, read, partial(getattr(edits, kind), good))
                getattr(edits, kind)(bad)
                check(f"{kind} mended before read {read}, and put back", failure if kind in UNDOABLE else None)
            if kind in UNDOABLE and rng.random() < 0.5:
                edits.deleted_log(good)  # So that the command has something to plan.
                edit_during_a_run(ws, rng.randint(1, 12), partial(getattr(edits, kind), good))
            else:
                getattr(edits, kind)(good)
            before, current = current, check(f"{kind} {good}", current if kind == "broken_package" else None)
            assert current["exit code"] == 0, steps
            assert current != before or kind in ("mode", "broken_package"), f"no test can see the last of {steps}"


def test_a_build_file_that_is_mended_at_any_moment_of_a_run_and_put_back_still_fails(ws, tmp_path):
    build = 'py_test(name = "t", srcs = ["t.py"], args = ["{}"])'
    source = "import sys; sys.exit(int(sys.argv[1]))"
    ws.write({"a/BUILD": build.format(1), "b/BUILD": build.format(1), "a/t.py": source, "b/t.py": source})
    settle()
    ws.run("test", "//...", code=3)
    for read in range(1, count_reads(ws) + 3):
        edit_during_a_run(ws, read, lambda: ws.write({"b/BUILD": build.format(0)}))
        ws.write({"b/BUILD": build.format(1)})
        settle()
        assert ws.run("test", "//...", code=3).verdicts == {"//a:t": "FAILED", "//b:t": "FAILED"}, read
