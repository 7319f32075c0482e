"""Random trees of files with calls of `glob`, and random trees of packages with target patterns."""

from __future__ import annotations

import posixpath
from pathlib import Path
from random import Random

_FILES = (
    "a.py",
    "b.py",
    "a.txt",
    "A.PY",
    ".a",
    ".a.py",
    "a b.py",
    "@a",
    "a+(b).py",
    "[a].py",
    "é.py",
    "-a",
    "a*",
    "ab",
)
_FOLDERS = ("a", "b", "sub", ".hid", "d.py", "a b", "a-b")
_SEGMENTS = (*("*", "**", "*.py") * 8, "a*", "*a*", ".*", "*.*", "a*.p*", "*(b)*", "[a]*", *_FOLDERS, *_FILES[:7])
_RARE_SEGMENTS = ("", ".", "..", "a**", "?.py", "?a", "a?", "{a,b}.py", "link", "BUILD", "a:b", "(a)*")


def write(path: Path, text: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def grow_files(folder: Path, random: Random, depth: int = 3) -> None:
    """Fills a folder with files, folders, subpackages, and links that lead to any of those or to nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in random.sample(_FILES, random.randint(0, 5)):
        write(folder / name)
    for name in random.sample(_FOLDERS, random.randint(0, depth)):
        grow_files(folder / name, random, depth - 1)
        if random.random() < 0.3:
            write(folder / name / random.choice(("BUILD", "BUILD.bazel")))
    if random.random() < 0.3:
        destination = random.choice(["missing", *sorted(path.name for path in folder.iterdir())])
        (folder / random.choice(("link", "link.py"))).symlink_to(destination)


def glob_call(random: Random) -> str:
    def pattern() -> str:
        if random.random() < 0.2:
            return '"' + random.choice(("", "", "a/", "*/")) + random.choice(("**", "**/*", "**/*.py", "**/*a")) + '"'
        kinds = [_RARE_SEGMENTS if random.random() < 0.04 else _SEGMENTS for _ in range(random.choice((1, 1, 2, 2, 3)))]
        return '"' + "/".join(map(random.choice, kinds)) + '"'

    def patterns(*counts: int) -> str:
        return "[" + ", ".join(pattern() for _ in range(random.choice(counts))) + "]"

    function = random.choice(("glob", "glob", "subpackages"))
    arguments = [f"include = {patterns(0, 1, 1, 1, 2, 2, 3, 3)}", f"exclude = {patterns(0, 0, 1, 2)}"]
    if function == "glob" and random.random() < 0.4:
        arguments.append("exclude_directories = 0")
    if random.random() < 0.6:
        arguments.append(f"allow_empty = {random.random() < 0.8}")
    return f"{function}({', '.join(arguments)})"


BUILT = ".built"
"""Every rule writes one file with this suffix, which shows that it was selected."""
_RULES = f"""
def _impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + "{BUILT}")
    ctx.actions.write(out, "#!/bin/sh\\n", is_executable = True)
    return DefaultInfo(executable = out)

_ATTRS = {{"srcs": attr.label_list(allow_files = True)}}
program = rule(_impl, attrs = _ATTRS, executable = True)
passing_test = rule(_impl, attrs = _ATTRS, test = True)
"""
_PATHS = ("", "a", "a/b", "a/b/c", "a/d", "a/d/e", "ab", "b", "b/all", "b/.h", "c-d")
_NAMES = ("a", "b", "c", "e", "t", "u", "x/y", "all", "all-targets")
_TAGS = ([], [], [], ["manual"], ["x"], ["x", "manual"])


class Packages:
    """A workspace of programs, tests and suites."""

    def __init__(self, root: Path, random: Random) -> None:
        self._random = random
        write(root / "rules/BUILD")
        write(root / "rules/defs.bzl", _RULES)
        self._names: dict[str, list[str]] = {}
        tests: list[str] = []
        for path in _PATHS:
            write(root / path / "f.txt")
            write(root / path / "data/g.txt")
            write(root / path / "unused.txt")
            if random.random() < 0.75:
                write(root / path / "BUILD", self._build_file(path, tests))

    def _build_file(self, path: str, tests: list[str]) -> str:
        random = self._random
        lines = ['load("//rules:defs.bzl", "passing_test", "program")']
        lines.append('package(default_visibility = ["//visibility:public"])')
        self._names[path] = random.sample(_NAMES, random.randint(1, 5))
        for name in self._names[path]:
            kind = random.choice(("program", "passing_test", "passing_test", "test_suite"))
            if kind == "test_suite":
                listed = random.sample(tests, min(len(tests), random.randint(0, 3)))
                rest = f"tests = {listed}, tags = {random.choice([*_TAGS, ['-x']])}"
            else:
                rest = f"srcs = ['f.txt', 'data/g.txt'], tags = {random.choice(_TAGS)}"
            lines.append(f"{kind}(name = {name!r}, {rest})")
            if kind != "program":
                tests.append(f"//{path}:{name}")
        return "\n".join(lines) + "\n"

    def command(self) -> tuple[str, list[str]]:
        """Returns a folder, and the words of a command to run there."""
        random = self._random
        folder = random.choice(("", "", "a", "a", "a/b", "b", "a/data"))
        verb = random.choice(("query", "build", "test"))
        first, *others = (self._pattern(folder) for _ in range(random.choice((1, 1, 2, 3))))
        if others and random.random() < 0.5:
            first = "//..."
        if verb == "query":
            return folder, [verb, f"'{first}'" + "".join(f" {random.choice('+--^')} '{other}'" for other in others)]
        filters = ("--build_tag_filters=-x", "--build_tag_filters=x", "--test_tag_filters=-x", "--build_tests_only")
        flags = [flag for flag in filters if random.random() < 0.08]
        return folder, [verb, *flags, "--", first, *(random.choice(("", "-", "-")) + other for other in others)]

    def _pattern(self, folder: str) -> str:
        random = self._random
        relative = random.random() < 0.5
        paths = _PATHS if random.random() < 0.1 else list(self._names)
        path = random.choice([p for p in paths if not relative or f"{p}/".startswith(folder)] or paths)
        relative = relative and (f"{path}/".startswith(folder) or random.random() < 0.1)
        name = random.choice(self._names.get(path, _NAMES))
        if relative:
            start, path = "", posixpath.relpath("/" + path, "/" + folder)
            path = "" if path == "." else path
        else:
            start = random.choice(("//", "//", "//", "@//", "@@//"))
        usual = (
            f":{name}",
            f":{name}",
            f"/{name}",
            ":all",
            ":all",
            ":all",
            ":*",
            "/...",
            "/...",
            "/...:all",
            "/...:*",
            "",
        )
        files = (":f.txt", "/f.txt", "/data/g.txt", ":data/g.txt", "/unused.txt", ":BUILD", "/BUILD")
        odd = (":all-targets", "/...:all-targets", "/", "/.../", "/...:t", ":", "/:all", "/./...", "/data/...", "/all")
        end = random.choice(random.choices((usual, files, odd), (8, 1, 1))[0])
        return start + (path + end if path else end.removeprefix("/")) or "."
