"""The bundled rule sets that are written in Starlark."""

import posixpath

PATHS = ["", ".", "a", "a/", "/a", "//a", "///a", "a//b", "a/./b/..", "../a", "/../a", "a.b/c", "a/.b", "a/b.c.d"]


def test_skylib_libraries(ws):
    loads = "".join(
        f'load("@bazel_skylib//lib:{name}.bzl", "{name}")\n'
        for name in ("collections", "dicts", "partial", "paths", "sets", "shell", "structs", "types", "versions")
    )
    answers = {
        **{f"paths.normalize({path!r})": posixpath.normpath(path) for path in PATHS},
        **{f"paths.dirname({path!r})": posixpath.dirname(path) for path in PATHS if not path.startswith("//")},
        **{f"paths.split_extension({path!r})": posixpath.splitext(path) for path in PATHS if path[-2:] != ".."},
        "paths.join('a', '/b', 'c', '')": "/b/c/",
        "paths.relativize('a/b/c', 'a/')": "b/c",
        "paths.starts_with('ab/c', 'a')": False,
        "collections.before_each('-', collections.uniq([1, 2, 1]))": ["-", 1, "-", 2],
        "dicts.add({'a': 1}, dicts.omit({'a': 2, 'b': 3}, ['b']), c = 4)": {"a": 2, "c": 4},
        "partial.call(partial.make(max, 1), 2)": 2,
        "sets.to_list(sets.difference(sets.union(sets.make([1]), sets.make([2, 3])), sets.make([2])))": [1, 3],
        'shell.array_literal([1, "it\'s"])': "('1' 'it'\\''s')",
        "structs.to_dict(struct(a = 1))": {"a": 1},
        "[types.is_set(sets.make()), types.is_list(())]": [True, False],
        "versions.is_at_least('7.2', '7.10.0rc1')": True,
    }
    checks = "".join(f"check({call!r}, {call}, {answer!r})\n" for call, answer in answers.items())
    check = "def check(call, got, want):\n    if got != want:\n        fail(call, got)\n"
    ws.write({"checks.bzl": loads + check + checks, "BUILD": 'load(":checks.bzl", "check")\nfilegroup(name = "x")'})
    ws.run("build", "//:x")


def test_skylib_and_shell_rules(ws):
    rules = ("build_test", "copy_directory", "diff_test", "run_binary", "select_file", "write_file")
    loads = "".join(f'load("@bazel_skylib//rules:{name}.bzl", "{name}")\n' for name in rules)
    ws.write(
        {
            "MODULE.bazel": 'module(name = "app")',
            "BUILD": loads
            + """
load("@bazel_skylib//:bzl_library.bzl", "bzl_library")
load("@bazel_skylib//rules:native_binary.bzl", "native_test")
load("@rules_license//rules:license.bzl", "license")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
license(name = "license", license_kinds = ["@rules_license//licenses/spdx:MIT"])
bzl_library(name = "bzl", deps = ["@bazel_skylib//lib:paths"])
LINES = select({"@bazel_tools//src/conditions:windows": [], "//conditions:default": ["hi"]})
write_file(name = "w", out = "w.txt", content = LINES)
py_binary(name = "upper", srcs = ["upper.py"])
run_binary(name = "r", tool = ":upper", srcs = [":w"], outs = ["r.txt"], args = ["$(location :w)", "$(location r.txt)"])
select_file(name = "picked", srcs = ":r", subpath = "r.txt")
copy_directory(name = "copied", src = "folder", out = "copy")
diff_test(name = "folders", file1 = "folder", file2 = ":copied")
build_test(name = "builds", targets = [":r", ":bzl"])
native_test(name = "wrapped", src = ":upper", data = [":w"], args = ["$(rootpath :w)", "/dev/null"])
sh_test(name = "finds", srcs = ["finds.sh"], data = [":picked"],
        deps = ["@rules_shell//shell/runfiles"], env = {"WANT": "HI"})
sh_test(name = "fails", srcs = ["finds.sh"], deps = ["@bazel_tools//tools/bash/runfiles"], env = {"WANT": "HI"})
""",
            "folder/deep/f": "f",
            "upper.py": "import sys\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read().upper())",
            "finds.sh": """
                #!/bin/bash
                set -euo pipefail
                source "$RUNFILES_DIR/bazel_tools/tools/bash/runfiles/runfiles.bash"
                [[ "$(cat "$(rlocation app/r.txt)")" == "$WANT" ]]
            """,
        }
    )
    passed = dict.fromkeys(("//:builds", "//:finds", "//:folders", "//:wrapped"), "PASSED")
    assert ws.run("test", "//...", code=3).verdicts == {**passed, "//:fails": "FAILED"}


def test_a_macro_as_a_module_extension(ws):
    ws.write(
        {
            "MODULE.bazel": 'use_repo(use_extension("//:defs.bzl", "extension"), "made")',
            "BUILD": "",
            "defs.bzl": """
                load("@bazel_skylib//lib:modules.bzl", "modules")
                made = repository_rule(lambda ctx: ctx.file("BUILD", 'filegroup(name = "inside")'))
                extension = modules.as_extension(lambda: made(name = "made"))
            """,
        }
    )
    assert ws.run("query", "@made//:all").out == "@made//:inside\n"
