"""cc_library, cc_import, cc_binary and cc_test, mostly in C, which compiles fast."""

import shutil
import subprocess
import textwrap

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
needs_cxx = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'
EMPTY = "int main(void) { return 0; }"


def shows(pattern, *values, before=""):
    """The source of a program that prints one line."""
    call = ", ".join([f'"SEEN {pattern}\\n"', *values])
    return f"#include <stdio.h>\n{textwrap.dedent(before)}\nint main(void) {{ printf({call}); }}\n"


def greets(word):
    return f'#include <stdio.h>\n__attribute__((constructor)) static void greet(void) {{ puts("SEEN {word}"); }}'


def seen(ws, *args, **options):
    return ws.run("test", "--test_output=all", "--nocache_test_results", *args, **options).seen


def test_headers_and_defines_reach_only_whom_they_should(ws):
    build = """
        cc_library(name = "hidden", hdrs = ["hidden.h"], defines = ["HIDDEN=1"], srcs = ["hidden.c"])
        genrule(name = "make", outs = ["inc/made.h"], cmd = "echo '#define MADE 3' > $@")
        cc_library(
            name = "lib", srcs = ["lib.c"], hdrs = ["inc/made.h"], textual_hdrs = ["table.txt"], includes = ["inc"],
            defines = ["OPEN=$(VALUE)"], local_defines = ["OWN=10"], implementation_deps = [":hidden"],
        )
        cc_library(name = "moved", hdrs = ["deep/moved.h"], strip_include_prefix = "/a/deep", include_prefix = "v")
        cc_test(name = "t", srcs = ["t.c"], deps = [":lib", ":moved"])
        cc_test(name = "sneaky", srcs = ["sneaky.c"], deps = [":lib"])
    """
    before = """
        #include <made.h>
        #include <v/moved.h>
        #if defined(OWN) || defined(HIDDEN)
        #error leaked
        #endif
        int lib(void), table =
        #include "a/table.txt"
        ;
    """
    files = {
        "BUILD": build,
        "hidden.h": "int hidden(void);",
        "hidden.c": "int hidden(void) { return 100; }",
        "lib.c": '#include "a/hidden.h"\nint lib(void) { return hidden() + OWN + HIDDEN; }',
        "table.txt": "4",
        "deep/moved.h": "#define MOVED 5",
        "t.c": shows("%d %d %d %d %d", "lib()", "OPEN", "MADE", "table", "MOVED", before=before),
        "sneaky.c": f'#include "a/hidden.h"\n{EMPTY}',
    }
    ws.write({f"a/{name}": text for name, text in files.items()})
    assert seen(ws, "//a:t", "--define=VALUE=2") == ["111 2 3 4 5"]
    assert "a/hidden.h" in ws.run("build", "//a:sneaky", "--define=VALUE=2", code=1).text


@needs_cxx
def test_flags_by_language_file_and_configuration(ws):
    build = r"""
        cc_test(
            name = "t", srcs = ["t.c", "x.cc", "sub/x.c"], conlyopts = ["-DA=1"], cxxopts = ["-DA=2"],
            copts = ["-DTEXT='\"a b\"' -include $(location forced.h)"], additional_compiler_inputs = ["forced.h"],
        )
        cc_binary(name = "tool", srcs = ["tool.c"])
        genrule(name = "g", outs = ["g.txt"], tools = [":tool"], cmd = "$(location :tool) > $@")
    """
    mode = "#ifdef NDEBUG\n#define MODE 1\n#else\n#define MODE 0\n#endif\n"
    files = {
        "BUILD": build,
        "forced.h": f"{mode}#ifndef ONE\n#define ONE 0\n#endif",
        "t.c": shows("%s %d %d %d %d", "TEXT", "A + B + C + ONE", "cxx()", "one()", "MODE", before="int cxx(), one();"),
        "x.cc": 'extern "C" int cxx() { int *n = new int(A + B + C + ONE); return *n; }',
        "sub/x.c": "int one(void) { return ONE; }",
        "tool.c": shows("%d %d", "C", "MODE", before=mode),
    }
    flags = ["--conlyopt=-DB=10", "--cxxopt=-DB=20", "--copt=-DC=100", r"--per_file_copt=x\.c,-\.cc$@-DONE=7,-w"]
    result = ws.write(files).run("test", ":t", ":g", "--test_output=all", "--host_copt=-DC=9", *flags)
    assert result.seen == ["a b 111 122 7 0"]
    assert "WARNING" not in result.text
    assert (ws.root / "minibuild-bin/g.txt").read_text() == "SEEN 9 1\n"
    assert seen(ws, ":t", "-c", "opt", *flags[::2], "--repo_env=BAZEL_CXXOPTS=-DB=30:-w") == ["a b 111 132 0 1"]


def test_a_test_loads_every_library_and_a_static_program_only_what_it_uses(ws):
    """Cases that register themselves in a library would otherwise not run, and the test would pass."""
    build = """
        cc_library(name = "kept", srcs = ["kept.c"], alwayslink = True)
        DEPS = [":kept", "//a:util", "//b:util"]
        cc_test(name = "dynamic", srcs = ["t.c"], deps = DEPS)
        cc_test(name = "static", srcs = ["t.c"], deps = DEPS, linkstatic = True)
        cc_binary(name = "program", srcs = ["t.c"], deps = DEPS, linkstatic = False)
        genrule(name = "g", outs = ["g.txt"], tools = [":program"], cmd = "$(location :program) | sort > $@")
    """
    ws.write({"BUILD": build, "kept.c": greets("kept"), "t.c": EMPTY})
    for name in "ab":
        ws.write({f"{name}/BUILD": PUBLIC + 'cc_library(name = "util", srcs = ["u.c"])', f"{name}/u.c": greets(name)})
    assert seen(ws, ":dynamic") == ws.run("run", ":program").seen == ["a", "b", "kept"]
    assert seen(ws, ":static") == seen(ws, ":dynamic", "--dynamic_mode=off") == ["kept"]
    ws.run("build", ":g")
    assert (ws.root / "minibuild-bin/g.txt").read_text().split()[1::2] == ["a", "b", "kept"]


def test_archives_are_linked_before_what_they_use(ws):
    build = """
        cc_library(name = "base", srcs = ["base.c"], linkopts = ["-Wl,--defsym=alias=base -lm"])
        cc_library(name = "middle", srcs = ["middle.c"], deps = [":base"])
        cc_test(name = "t", srcs = ["t.c"], deps = [":base", ":middle"], linkstatic = True)
    """
    base = "#include <math.h>\nint base(double n) { return cbrt(n) + 0.5; }"
    middle = "int base(double);\nint middle(void) { return base(27); }"
    main = shows("%d %d", "middle()", "alias(8)", before="int middle(void), alias(double);")
    ws.write({"BUILD": build, "base.c": base, "middle.c": middle, "t.c": main})
    assert seen(ws, ":t", "--linkopt=-fuse-ld=bfd") == ["3 2"]


def test_precompiled_files_and_assembler(ws):
    build = """
        cc_import(name = "one", static_library = "libone.a", hdrs = ["all.h"])
        cc_import(name = "two", shared_library = "so/libtwo.so")
        cc_binary(name = "three", srcs = ["three.c"], linkshared = True)
        cc_library(name = "rest", srcs = ["four.o", "five.S", "six.s", ":three"])
    """
    names = ("one", "two", "three", "four")
    data = '.data\n.globl {0}\n.type {0}, %object\n.size {0}, 4\n{0}: .long {1}\n.section .note.GNU-stack,""\n'
    files = {
        "lib/BUILD": PUBLIC + textwrap.dedent(build),
        **{f"lib/{name}.c": f"int {name}(void) {{ return {n}; }}" for n, name in enumerate(names, 1)},
        "lib/five.S": "#define VALUE 5\n" + data.format("five", "VALUE"),
        "lib/six.s": data.format("six", 6),
        "lib/all.h": "int one(void), two(void), three(void), four(void); extern int five, six;",
        "x/y/BUILD": 'cc_test(name = "t", srcs = ["t.c"], deps = ["//lib:one", "//lib:two", "//lib:rest"])',
        "x/y/t.c": shows("%d" * 6, *(f"{name}()" for name in names), "five", "six", before='#include "lib/all.h"'),
    }
    ws.write(files)
    script = "cc -fPIC -c one.c four.c && ar rc libone.a one.o && mkdir so && cc -shared -fPIC two.c -o so/libtwo.so"
    subprocess.run(script, shell=True, cwd=ws.root / "lib", check=True)
    assert seen(ws, "//x/y:t") == ws.run("run", "//x/y:t").seen == ["123456"]


def test_python_loads_a_shared_library_that_needs_another(ws):
    build = """
        cc_library(name = "base", srcs = ["base.c"], data = ["note.txt"])
        cc_binary(
            name = "top", srcs = ["top.c"], deps = [":base"], linkshared = True, linkstatic = False,
            linkopts = ["-Wl,--version-script=$(location exports)"], additional_linker_inputs = ["exports"],
        )
        py_test(name = "t", srcs = ["t.py"], data = [":top"])
    """
    files = {
        "BUILD": build,
        "base.c": "int base(void) { return 4; }",
        "top.c": "int base(void);\nint top(void) { return base() + 1; }\nint other(void) { return 0; }",
        "exports": "{ global: top; local: *; };",
        "note.txt": "note",
        "t.py": """
            import ctypes
            library = ctypes.CDLL("./libtop.so")
            print("SEEN", library.top(), hasattr(library, "other"), open("note.txt").read())
        """,
    }
    assert seen(ws.write(files), ":t") == ["5 False note"]
    assert seen(ws.write({"exports": "{ global: *; };"}), ":t") == ["5 True note"]


@pytest.mark.parametrize("mode", ["fastbuild", "dbg"])
def test_an_edit_to_a_comment_leaves_the_test_cached(ws, mode):
    build = 'cc_library(name = "l", srcs = ["l.c"])\ncc_test(name = "t", srcs = ["t.c"], deps = [":l"], linkstatic = 1)'
    library = "const char *when = __TIME__;\nint value(void) { return 0; }"
    ws.write({"BUILD": build, "l.c": library, "t.c": "int value(void);\nint main(void) { return value(); }"})
    assert ws.run("test", ":t", "-c", mode).verdicts == {"//:t": "PASSED"}
    if mode == "dbg" and "clang" in subprocess.check_output(["cc", "--version"], text=True):
        pytest.skip("clang's debug information has a checksum of the source")
    assert ws.write({"l.c": f"{library} // Why."}).run("test", ":t", "-c", mode).verdicts == {"//:t": "cached PASSED"}
    assert ws.write({"l.c": library.replace("0", "1")}).run("test", ":t", code=3).verdicts == {"//:t": "FAILED"}


def test_a_long_command_line(ws):
    build = r"""
        cc_test(
            name = "t", srcs = ["t.c"], copts = ["-DTEXT='\"a \\\\ b\"'"],
            defines = ["A_RATHER_LONG_NAME_%d=$(VALUE)" % n for n in range(2000)],
        )
    """
    ws.write({"BUILD": build, "t.c": shows("%s %d", "TEXT", "A_RATHER_LONG_NAME_1999")})
    assert [seen(ws, ":t", f"--define=VALUE={n}") for n in (1, 2)] == [["a \\ b 1"], ["a \\ b 2"]]


def test_conditions_and_variables_of_the_compiler(ws):
    build = """
        config_setting(name = "gnu", flag_values = {"@bazel_tools//tools/cpp:compiler": "gcc"})
        NAME = select({":gnu": "gcc", "@rules_cc//cc/compiler:clang": "clang", "//conditions:default": "none"})
        genrule(name = "name", outs = ["name.txt"], cmd = "echo > $@ " + NAME)
        genrule(name = "made", srcs = ["t.c"], outs = ["program"], cmd = "$(CC) $(CC_FLAGS) $< -o $@")
        genrule(
            name = "told", outs = ["told.txt"], tools = ["program"],
            cmd = "($(location program); echo $(C_COMPILER)) > $@",
            toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
        )
    """
    ws.write({"BUILD": build, "t.c": shows("made")}).run("build", ":name", ":told")
    name = (ws.root / "minibuild-bin/name.txt").read_text()
    assert name in ("gcc\n", "clang\n")
    assert (ws.root / "minibuild-bin/told.txt").read_text() == f"SEEN made\n{name}"
    ws.run("build", "//...", "--repo_env=CC=/no/compiler")
    assert (ws.root / "minibuild-bin/name.txt").read_text() == "none\n"


@needs_cxx
def test_the_runfiles_library(ws):
    source = """
        #include <fstream>
        #include <iostream>
        #include "tools/cpp/runfiles/runfiles.h"
        int main() {
          auto* files = bazel::tools::cpp::runfiles::Runfiles::CreateForTest(BAZEL_CURRENT_REPOSITORY);
          std::cout << "SEEN " << std::ifstream(files->Rlocation("mine/d.txt")).rdbuf() << files->Rlocation("../x");
        }
    """
    build = 'cc_test(name = "t", srcs = ["t.cc"], data = ["d.txt"], deps = ["@bazel_tools//tools/cpp/runfiles"])'
    ws.write({"MODULE.bazel": 'module(name = "mine")', "BUILD": build, "t.cc": source, "d.txt": "data\n"})
    assert seen(ws, ":t") == ["data"]


@pytest.mark.parametrize(
    ("files", "flags", "reason"),
    [
        ({}, ["--nocompile_cc"], "C and C++ are turned off"),
        ({"minibuild.toml": "compile_cc = false"}, [], "C and C++ are turned off"),
        ({}, ["--action_env=CC=/no/compiler"], "CC is '/no/compiler', which names no program"),
        ({}, ["--platforms=//:mac"], "does not cross-compile, and the platform has @platforms//os:"),
        ({}, ["--cpu=ppc"], "does not cross-compile, and --cpu is ppc"),
        ({}, ["--extra_toolchains=//:own"], "does not configure a C toolchain, such as //:own"),
        ({}, ["--define=with=cuda"], "does not compile CUDA"),
        ({}, ["--define=with=modules"], "does not compile C++20 modules"),
    ],
)
def test_what_is_no_goal_is_skipped_with_the_reason(ws, files, flags, reason):
    build = """
        platform(name = "mac", constraint_values = ["@platforms//os:macos"])
        toolchain(name = "own", toolchain = ":nothing", toolchain_type = "@rules_cc//cc:toolchain_type")
        [config_setting(name = name, define_values = {"with": name}) for name in ("cuda", "modules")]
        cc_test(
            name = "t", srcs = select({":cuda": ["t.cu"], "//conditions:default": ["t.c"]}),
            module_interfaces = select({":modules": ["m.cppm"], "//conditions:default": []}),
        )
        sh_test(name = "other", srcs = ["t.sh"])
    """
    result = ws.write({"BUILD": build, "t.c": EMPTY, "t.cu": "", "t.sh": "#!/bin/sh", **files}).run(
        "test", "//...", *flags
    )
    assert result.verdicts == {"//:t": "SKIPPED", "//:other": "PASSED"}
    assert reason in result.text


@pytest.mark.parametrize(
    ("attributes", "problem"),
    [
        ('srcs = ["x.txt"]', "in attribute 'srcs': x.txt is no source, header, object or library"),
        ('defines = ["A B"]', "in attribute 'defines': 'A B' is 2 words, and must be one"),
        ('includes = [".."]', "in attribute 'includes': '..' leads out of the workspace"),
        ('hdrs = ["x.txt"], strip_include_prefix = "a"', "the header x.txt is not under the strip_include_prefix 'a'"),
        ('copts = ["\'"]', "in attribute 'copts': cannot split"),
        ('deps = [":files"]', "in attribute 'deps': //:files is a filegroup, which does not provide CcInfo"),
    ],
)
def test_mistakes(ws, attributes, problem):
    ws.write({"BUILD": f'cc_library(name = "l", {attributes})\nfilegroup(name = "files")', "x.txt": ""})
    assert ws.error("build", ":l").startswith(f"BUILD:1:11: in cc_library //:l: {problem}")
