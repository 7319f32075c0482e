"""What is compiled again after a change to a header, to the system, or to the compiler."""

import re
import shutil
import subprocess

import pytest

CC = shutil.which("gcc") or shutil.which("clang")
pytestmark = pytest.mark.skipif(not CC, reason="there is no C compiler")

MAIN = "#include <stdio.h>\n{includes}\nint main(void) {{ return VALUE; }}\n"


def outcome(ws, *flags, **options):
    """Returns the verdict of //:t, and the names of what had to be made."""
    result = ws.run("test", "//:t", "--explain", "--keep_going", *flags, code=None, **options)
    made = re.findall(r"^INFO: \w+ //\S+ (\w+)\S* runs", result.err, re.M)
    return result.verdicts.get("//:t"), sorted(made)


@pytest.fixture
def system(ws, tmp_path):
    """A compiler with two system folders of its own, of which `first` is searched before `second`."""
    for name in ("first", "second"):
        (tmp_path / "system" / name).mkdir(parents=True)
    folder = tmp_path / "system"
    ws.write({"../system/cc": f'#!/bin/sh\nexec {CC} -isystem {folder}/first -isystem {folder}/second "$@"\n'})
    ws.write({"../system/second/value.h": "#define VALUE 0", "../system/second/other.h": ""})
    ws.write({"BUILD": 'cc_test(name = "t", srcs = ["main.c"])', "main.c": MAIN.format(includes="#include <value.h>")})
    ws.env["CC"] = str(folder / "cc")
    return folder


def test_a_header_compiles_only_the_files_that_include_it(ws):
    files = {
        "BUILD": 'cc_test(name = "t", srcs = ["main.c", "other.c", "my value.h", "unused.h"])',
        "main.c": MAIN.format(includes='#include "my value.h"'),
        "other.c": "int other;",
        "my value.h": "#define VALUE 0",
        "unused.h": "",
    }
    assert outcome(ws.write(files)) == ("PASSED", ["main", "other", "t"])
    assert outcome(ws.write({"unused.h": "#error"})) == ("cached PASSED", [])
    assert outcome(ws.write({"my value.h": "#define VALUE 0 /* Zero. */"})) == ("cached PASSED", ["main"])
    assert outcome(ws.write({"my value.h": "#define VALUE 1"})) == ("FAILED", ["main", "t"])
    assert outcome(ws.write({"my value.h": "#define VALUE 0"})) == ("cached PASSED", [])


def test_a_new_header_may_hide_the_one_that_was_read(ws):
    build = 'cc_test(name = "t", srcs = ["main.c"] + glob(["*/*.h"]), includes = ["a", "b"])'
    ws.write({"BUILD": build, "main.c": MAIN.format(includes="#include <value.h>"), "b/value.h": "#define VALUE 0"})
    assert outcome(ws)[0] == "PASSED"
    assert outcome(ws.write({"a/value.h": "#define VALUE 1"}))[0] == "FAILED"


def test_an_input_that_no_depfile_lists_still_counts(ws):
    source = '__asm__("byte: .incbin \\"byte.bin\\"");\nextern const char byte;\n#define VALUE byte'
    build = 'cc_test(name = "t", srcs = ["main.c"], additional_compiler_inputs = ["byte.bin"])'
    assert outcome(ws.write({"BUILD": build, "main.c": MAIN.format(includes=source), "byte.bin": b"\0"}))[0] == "PASSED"
    assert outcome(ws.write({"byte.bin": b"\1"}))[0] == "FAILED"


ASSEMBLED = r'__asm__(".data\nbyte: .%s \"input.inc\"\n.text"); extern char byte;'
READ_UNLISTED = {
    "incbin": (ASSEMBLED % "incbin" + "\n#define VALUE byte - 48", "", "{}"),
    "include": (ASSEMBLED % "include" + "\n#define VALUE byte", "", ".byte {}\n"),
    "arguments": ("", 'copts = ["@input.inc"]', "-DVALUE={}"),
    "a name with a space": ("", """copts = ["'@in put.inc'"]""", "-DVALUE={}"),
    "nested arguments": ("", 'copts = ["@outer.inc"]', "-DVALUE={}"),
    "linker's arguments": (
        "#define VALUE 0",
        'linkopts = ["-Wl,@input.inc"]',
        "--defsym=first0=main --defsym=second=first{}",
    ),
    "-MMD": ("#include <input.inc>", 'copts = ["@mmd.inc", "-isystem", "."]', "#define VALUE {}"),
    "copy": ('#include "copy.inc"\n#include "input.inc"', "", "#pragma once\n#undef VALUE\n#define VALUE {}\n"),
}


@pytest.mark.parametrize("way", READ_UNLISTED)
def test_a_header_that_is_read_but_not_listed_still_counts(ws, way):
    source, flags, content = READ_UNLISTED[way]
    inputs = 'additional_compiler_inputs = glob(["*.inc"]), additional_linker_inputs = ["input.inc"]'
    ws.write({"BUILD": f'cc_test(name = "t", srcs = ["main.c"], {inputs}, {flags})'})
    ws.write({"main.c": MAIN.format(includes=source), "outer.inc": "@input.inc", "mmd.inc": "-MMD"})
    assert outcome(ws.write(dict.fromkeys(("input.inc", "in put.inc", "copy.inc"), content.format(0))))[0] == "PASSED"
    assert outcome(ws.write(dict.fromkeys(("input.inc", "in put.inc"), content.format(1))))[0].startswith("FAILED")


@pytest.mark.parametrize("flag", ["-MMD", "-MFother.d"])
def test_a_depfile_flag_of_the_users_leaves_the_system_headers_in_the_key(ws, system, flag):
    assert outcome(ws, f"--copt={flag}")[0] == "PASSED"
    assert outcome(ws.write({"../system/second/value.h": "#define VALUE 1"}), f"--copt={flag}")[0] == "FAILED"


def test_a_script_around_the_compiler_may_keep_headers_out_of_the_depfile(ws, system):
    ws.write({"../system/cc": f'#!/bin/sh\ncase "$*" in *-MF*) set -- -MMD "$@";; esac\nexec {CC} "$@"\n'})
    ws.write({"BUILD": 'cc_test(name = "t", srcs = ["main.c", "a/value.h"], copts = ["-isystem", "a"])'})
    assert outcome(ws.write({"a/value.h": "#define VALUE 0"}))[0] == "PASSED"
    assert outcome(ws.write({"a/value.h": "#define VALUE 1"}))[0] == "FAILED"


@pytest.mark.parametrize("start", ["--copt=-I", "--action_env=CPATH="])
def test_a_header_may_appear_in_a_folder_of_the_machine_that_a_flag_names(ws, system, start):
    flag = f"{start}{system}"
    assert outcome(ws, flag)[0] == "PASSED"
    assert outcome(ws.write({"../system/value.h": "#define VALUE 1"}), flag)[0] == "FAILED"


def test_the_system_headers_that_were_read_are_in_the_key(ws, system):
    assert outcome(ws) == ("PASSED", ["main", "t"])
    assert outcome(ws.write({"../system/second/other.h": "#error"})) == ("cached PASSED", [])
    assert outcome(ws.write({"../system/second/value.h": "#define VALUE 1"}))[0] == "FAILED"
    assert outcome(ws.write({"../system/second/value.h": "#define VALUE 0"})) == ("cached PASSED", [])
    assert outcome(ws.write({"../system/first/value.h": "#define VALUE 1"}))[0] == "FAILED"


def test_a_system_header_counts_from_the_edit_that_includes_it(ws, system):
    assert outcome(ws)[0] == "PASSED"
    outcome(ws.write({"main.c": MAIN.format(includes="#include <value.h>\n#include <other.h>")}))
    assert outcome(ws.write({"../system/second/other.h": "#error"}))[0] == "FAILED TO BUILD"


@pytest.mark.parametrize("asker", ["value.h", "../system/second/value.h"])
def test_a_system_header_that_was_asked_for_in_vain_counts_once_it_is_installed(ws, system, asker):
    build = 'cc_test(name = "t", srcs = ["main.c"] + glob(["*.h"], allow_empty = True))'
    ws.write({"main.c": MAIN.format(includes='#include "value.h"')})
    probe = "#if __has_include(<new/extra.h>)\n#define VALUE 1\n#else\n#define VALUE 0\n#endif"
    assert outcome(ws.write({"BUILD": build, asker: probe}))[0] == "PASSED"
    assert outcome(ws.write({"../system/first/new/unrelated.h": ""})) == ("cached PASSED", [])
    assert outcome(ws.write({"../system/first/new/extra.h": ""}))[0] == "FAILED"


def test_an_undeclared_header_gets_a_hint(ws):
    ws.write({"BUILD": 'cc_test(name = "t", srcs = ["main.c"])', "value.h": "#define VALUE 0"})
    result = ws.write({"main.c": MAIN.format(includes='#include "value.h"')}).run("test", "//:t", code=1)
    assert "put value.h in srcs or hdrs, or its library in deps" in result.err


def test_the_system_libraries_that_were_linked_are_in_the_key(ws, tmp_path):

    def install(value):
        script = f"echo 'int value = {value};' | {CC} -fPIC -xc -c - -o value.o && ar rcs libvalue.a value.o"
        subprocess.run(script, shell=True, cwd=folder, check=True)

    (folder := tmp_path / "lib").mkdir()
    build = f'cc_test(name = "t", srcs = ["main.c"], linkopts = ["-L{folder}", "-lvalue"])'
    ws.write({"BUILD": build, "main.c": MAIN.format(includes="extern int value;\n#define VALUE value")})
    install(0)
    assert outcome(ws, f"--sandbox_add_mount_pair={folder}") == ("PASSED", ["main", "t"])
    install(1)
    assert outcome(ws, f"--sandbox_add_mount_pair={folder}") == ("FAILED", ["t"])


def test_another_compiler_compiles_again(ws, system):
    assert outcome(ws)[0] == "PASSED"
    (system / "cc").write_text((system / "cc").read_text().replace('"$@"', '-Dmain=upgraded "$@" -Umain'))
    assert outcome(ws) == ("cached PASSED", ["main", "t"])
    assert outcome(ws, env={"CC": CC})[0] == "FAILED TO BUILD"


def test_a_disk_cache_serves_only_a_machine_with_the_same_headers(ws, system, tmp_path):
    def elsewhere(name):
        return outcome(ws, f"--disk_cache={tmp_path}/shared", env={"XDG_CACHE_HOME": str(tmp_path / name)})

    assert elsewhere("one") == ("PASSED", ["main", "t"])
    assert elsewhere("two") == ("cached PASSED", [])
    ws.write({"../system/second/value.h": "#define VALUE 1"})
    assert elsewhere("three")[0] == "FAILED"


@pytest.mark.parametrize(
    ("value", "reason"), [("absent-cc", "CC is 'absent-cc', which names no program"), ("true", "neither gcc nor clang")]
)
def test_without_a_compiler_its_tests_are_skipped(ws, value, reason):
    ws.write({"BUILD": 'cc_test(name = "t", srcs = ["main.c"])', "main.c": "int main(void) { return 0; }"})
    result = ws.run("test", "//...", env={"CC": value}, code=None)
    assert result.verdicts == {"//:t": "SKIPPED"}
    assert reason in result.out
    assert ws.run("test", "//...").verdicts == {"//:t": "PASSED"}


def test_the_longest_chain_of_actions_starts_first(ws):
    steps = {"alone": None, "first": None, "second": "first", "third": "second"}
    rule = 'genrule(name = "{0}", srcs = {1}, outs = ["{0}.txt"], cmd = "echo ran {0}; touch $@")\n'
    ws.write({"BUILD": "".join(rule.format(name, [before] if before else []) for name, before in steps.items())})
    assert re.findall(r"ran (\w+)", ws.run("build", "//...", "--jobs=1").err)[0] == "first"
