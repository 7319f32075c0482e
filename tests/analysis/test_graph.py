"""Edges between targets: what may depend on what, what is chosen, and what cannot be built."""

from pathlib import Path

from tests.loading.mistakes import check_mistakes, errors


def test_mistakes_are_located_and_explained(ws):
    check_mistakes(ws, Path(__file__).with_name("mistakes.txt"))


def test_each_way_to_grant_access(ws):
    ws.write(
        {
            "lib/f": "",
            "lib/BUILD": """
                package(default_visibility = ["//app:__subpackages__"])
                package_group(name = "inner", packages = ["//app/..."])
                package_group(name = "outer", includes = [":inner"])
                exports_files(["f"])
                filegroup(name = "default")
                filegroup(name = "package", visibility = ["//app/x:__pkg__"])
                filegroup(name = "group", visibility = [":outer"])
                filegroup(name = "private", visibility = ["//visibility:private"])
                alias(name = "alias", actual = ":private")
                filegroup(name = "old", deprecation = "use :default")
                filegroup(name = "neighbour", srcs = [":old"])
            """,
            "app/x/BUILD": """
                filegroup(name = "x", srcs = ["//lib:" + n for n in "f default package group alias old".split(" ")])
            """,
            "apple/BUILD": 'filegroup(name = "apple", srcs = ["//lib:default"])',
        }
    )
    result = ws.run("build", "-k", "//...", code=1)
    assert errors(result) == [
        "apple/BUILD:1:10: //apple:apple depends on //lib:default, which is not visible to it\n"
        '  add "//apple:__pkg__" to its visibility in lib/BUILD:5'
    ]
    assert [line for line in result.err.splitlines() if line.startswith("WARNING")] == [
        "WARNING: app/x/BUILD:1:10: //app/x:x depends on //lib:old, which is deprecated: use :default"
    ]
    ws.run("build", "--nocheck_visibility", "//apple")


def test_select_follows_flags_and_the_platform(ws):
    build = """
        config_setting(name = "opt", values = {"compilation_mode": "opt"})
        config_setting(name = "opt_red", values = {"compilation_mode": "opt"}, define_values = {"colour": "red"})
        constraint_setting(name = "libc", default_constraint_value = ":glibc")
        constraint_value(name = "glibc", constraint_setting = ":libc")
        constraint_value(name = "musl", constraint_setting = ":libc")
        platform(name = "base", constraint_values = [":musl", "@platforms//os:linux"])
        platform(name = "odd", parents = [":base"], constraint_values = ["@platforms//os:windows"])
        genrule(
            name = "g",
            outs = ["o"],
            cmd = "echo " + select({":opt": "opt", ":opt_red": "opt-$(colour)", "//conditions:default": "plain"}) +
                select({":glibc": " glibc", ":musl": " musl"}) +
                select({"@platforms//os:windows": " windows", "//conditions:default": ""}) + " > $@",
        )
    """
    ws.write({"BUILD": build})
    for flags, expected in {
        "": "plain glibc",
        "-c opt --platforms=//:odd": "opt musl windows",
        "-c opt --define=colour=red": "opt-red glibc",
    }.items():
        ws.run("build", ":g", *flags.split())
        assert (ws.root / "minibuild-bin/o").read_text() == expected + "\n"


def test_a_wildcard_skips_what_is_an_error_to_name(ws):
    build = """
        objc_library(name = "native", srcs = ["missing.m"], copts = ["-O2"])
        py_library(name = "wrapper", deps = [":native"])
        py_library(name = "windows", target_compatible_with = ["@platforms//os:windows"])
        py_test(name = "a", srcs = ["t.py"], main = "t.py", deps = [":wrapper"])
        py_test(name = "b", srcs = ["t.py"], main = "t.py", deps = [":windows"])
        py_test(name = "c", srcs = ["t.py"], main = "t.py")
    """
    ws.write({"BUILD": build, "t.py": ""})
    assert ws.run("test", "//...").verdicts == {"//:a": "SKIPPED", "//:b": "SKIPPED", "//:c": "PASSED"}
    assert errors(ws.run("build", "-k", ":a", ":b", code=1)) == [
        "BUILD:1:13: //:a cannot be built: minibuild does not build objc_library targets\n"
        "  it needs //:wrapper -> //:native",
        "BUILD:3:11: //:b cannot be built: it is incompatible with this platform, which lacks @platforms//os:windows\n"
        "  it needs //:windows"
        "\n  if this machine has that, name a platform that says so with --platforms=LABEL",
    ]


def test_chains_thousands_deep(ws):
    build = """
        py_library(name = "l0", srcs = ["bottom.py"])
        [py_library(name = "l%d" % (i + 1), deps = [":l%d" % i], imports = ["i%d" % (i % 3)]) for i in range(3000)]
        py_test(name = "t", srcs = ["t.py"], deps = [":l3000"])
        test_suite(name = "s0", tests = [":t"])
        test_suite(name = "s1", tests = [":t"])
        [test_suite(name = "s%d" % (i + 2), tests = [":s%d" % i, ":s%d" % (i + 1)]) for i in range(2999)]
    """
    ws.write({"p/BUILD": build, "p/bottom.py": "", "p/t.py": "import p.bottom"})
    assert ws.run("test", "//p:s3000").verdicts == {"//p:t": "PASSED"}
