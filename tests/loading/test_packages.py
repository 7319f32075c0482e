"""What BUILD files and macros can do, and what their mistakes look like."""

from pathlib import Path

from tests.loading.mistakes import check_mistakes


def test_mistakes_are_located_and_explained(ws):
    check_mistakes(ws, Path(__file__).with_name("mistakes.txt"))


def test_macros_see_the_calling_package_and_labels_their_own(ws):
    ws.write(
        {
            "tools/BUILD": "",
            "tools/defs.bzl": """
                print("SEEN loaded once")
                def describe():
                    print("SEEN package", native.package_name(), native.repository_name())
                    print("SEEN labels", Label(":x").package, native.package_relative_label(":x").package)
                    print("SEEN beneath", native.subpackages(include = ["**"]))
                    rule = native.existing_rule("lib")
                    print("SEEN rule", rule["kind"], rule["srcs"], native.existing_rule("none"))
                    print("SEEN rules", list(native.existing_rules()))
                    print("SEEN json", json.encode(struct(a = depset([1, 1]).to_list())))
            """,
            "app/BUILD": "fail('BUILD.bazel wins')",
            "app/BUILD.bazel": """
                load("@rules_python//python:defs.bzl", library = "py_library")
                load("@ws//tools:defs.bzl", "describe")
                licenses(["notice"])
                library(name = "lib", srcs = ["//app:lib.py"])
                describe()
            """,
            "app/lib.py": "",
            "app/x/y/BUILD": 'load("//tools:defs.bzl", "describe")',
            "app/x/y/z/BUILD": "",
        }
    )
    assert ws.run("build", "//...").seen == [
        'beneath ["x/y"]',
        'json {"a":[1]}',
        "labels tools app",
        "loaded once",
        "package app @",
        'rule py_library (":lib.py",) None',
        'rules ["lib"]',
    ]


def test_an_edited_macro_is_read_again(ws):
    ws.write({"BUILD": 'load(":v.bzl", "V")\nprint("SEEN", V)\nfilegroup(name = "x")', "v.bzl": "V = 1"})
    assert ws.run("build", ":x").seen == ["1"]
    assert ws.write({"v.bzl": "V = 2"}).run("build", ":x").seen == ["2"]


def test_only_needed_packages_are_read(ws):
    ws.write(
        {
            "app/BUILD": """
                SRCS = select({"@platforms//os:windows": ["//broken"], "//conditions:default": ["//lib"]})
                filegroup(name = "app", srcs = SRCS)
                filegroup(name = "other", srcs = ["//broken"])
            """,
            "lib/BUILD": 'print("SEEN lib")\nfilegroup(name = "lib", visibility = ["//visibility:public"])',
            "broken/BUILD": 'print("SEEN broken")\nfail()',
        }
    )
    assert ws.run("build", "//app").seen == ["lib"]


def test_a_label_as_a_string_means_the_same_in_another_repository(ws):
    macro = """
        def group():
            label = Label("//:f")
            print("SEEN", str(label), "%s" % label, "{}".format(label), label)
            native.filegroup(name = "g", srcs = [str(label)])
    """
    ws.write({"defs.bzl": macro, "BUILD": 'exports_files(["f"])', "f": "", "../other/WORKSPACE": ""})
    ws.write({"../other/BUILD": 'load("@//:defs.bzl", "group")\ngroup()'})
    result = ws.run("query", "deps(@other//:g)", "--override_repository=other=../other")
    assert (result.seen, result.out.split()) == (["@//:f @//:f @//:f //:f"], ["//:f", "@other//:g"])
