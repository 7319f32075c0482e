"""A checkout of the same shape as TensorFlow, tested against its wheel with a profile that lies outside it."""

import re
import subprocess
import sys

import pytest

from minibuild.cli.options.profiles import FOLDER

PROFILE = """
flags = ["--incompatible_default_to_explicit_init_py", "--test_output=all"]

[prebuilt.mini]
distribution = "mini==1.0"
hub = "pypi"
devices = ["cpu"]
undeclared = ["*/gen_mixed.py"]
version_file = "mini/version.bzl"
paths = { "mini" = "mini", "@vendor//accel" = "mini/compiler/accel" }

[import_aliases]
accel = "mini.compiler.accel"

[replace]
"@helper_archive//*" = ["@pypi//helper"]
schema_library = ["@pypi//helper"]

[repositories]
local_config_cuda = { stand_in = "cuda" }
pypi = { lock = "//:lock_{python}.txt", pins = { helper = "helper==2" } }
vendor = { path = "%workspace%/third_party/vendor" }
"""
STAND_IN = {"cuda/BUILD": "", "cuda/defs.bzl": "def if_cuda(yes, no = []):\n    return no\n"}
PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

# The wheel has its own copy of each of these, which says "wheel".
SOURCES = {
    "mini/ops/__init__.py": "WHERE = 'checkout'",
    "mini/ops/arithmetic.py": """
import os
from mini.ops import _fast, gen_ops, graph_pb2
WHERE = 'checkout'
def total():
    return _fast.answer() + gen_ops.OFFSET + graph_pb2.NODES
def table():
    with open(os.path.join(os.path.dirname(__file__), "table.txt")) as file:
        return file.read()
""",
    "mini/ops/table.txt": "checkout",
    "mini/ops/is_marked.py": "WHERE = 'checkout'",
    "mini/ops/test_util.py": "WHERE = 'checkout'",
    "mini/extras/__init__.py": "WHERE = 'checkout'",
    "mini/mixed/__init__.py": "WHERE = 'checkout'",
}
VENDORED = {
    "accel/__init__.py": "from accel import shapes\nWHERE = 'checkout'",
    "accel/shapes.py": "import accel\nclass Shape:\n    WHERE = 'checkout'\nPACKAGE = accel",
    "accel/spare.py": "WHERE = 'checkout'",
}
CHECKOUT = {
    **SOURCES,
    **{f"third_party/vendor/{path}": text for path, text in VENDORED.items()},
    ".bazelignore": "third_party",
    ".gitignore": "minibuild-*",
    "BUILD": "",
    "lock_3_8.txt": "helper==1\nprotobuf==0.1",
    f"lock_3_{sys.version_info.minor}.txt": "helper==1\nprotobuf==1\nmini==0.1",
    "third_party/vendor/WORKSPACE": "",
    "third_party/vendor/accel/BUILD": PUBLIC + 'py_library(name = "accel", srcs = ["__init__.py", "shapes.py"])',
    "mini/version.bzl": 'VERSION = "1.0"',
    "mini/main.cc": "",
    "mini/defs.bzl": """
        load("@local_config_cuda//:defs.bzl", "if_cuda")

        def mini_test(name, deps = [], gpu = False, **kwargs):
            for suffix, tags in [("_cpu", []), ("_gpu", ["requires-gpu-nvidia"])] if gpu else [("", [])]:
                native.py_test(
                    name = name + suffix,
                    srcs = [name + ".py"],
                    main = name + ".py",
                    deps = deps + if_cuda(["@cuda//:runtime"]),
                    tags = tags,
                    **kwargs
                )

        def _schema_library(ctx):
            fail("this needs a schema compiler")

        schema_library = rule(implementation = _schema_library)
    """,
    "mini/BUILD": """
        load(":defs.bzl", "schema_library")

        package(default_visibility = ["//visibility:public"])

        cc_binary(name = "generator", srcs = ["main.cc"])
        cc_library(name = "kernels", srcs = ["main.cc"])
        genrule(name = "api", outs = ["__init__.py"], tools = [":generator"], cmd = "$(location :generator) > $@")
        py_library(name = "mini", srcs = [":api"])
        schema_library(name = "schema")
    """,
    "mini/ops/graph.proto": 'syntax = "proto3";',
    "mini/ops/BUILD": """
        package(default_visibility = ["//visibility:public"])

        cc_binary(name = "_fast.so", linkshared = True, deps = ["//mini:kernels"])
        cc_binary(name = "_novel.so", linkshared = True)
        genrule(name = "gen", outs = ["gen_ops.py"], tools = ["//mini:generator"], cmd = "exit 1")
        genrule(name = "limits", outs = ["limits.txt"], tools = ["//mini:generator"], cmd = "exit 1")
        proto_library(name = "graph_proto", srcs = ["graph.proto"])
        py_proto_library(name = "graph_py", deps = [":graph_proto"])
        py_library(
            name = "ops",
            srcs = ["__init__.py", "arithmetic.py", "gen_ops.py"],
            data = ["table.txt", ":_fast.so", ":limits"],
            deps = [":graph_py"],
        )
        py_library(name = "marker", srcs = ["is_marked.py"])
    """,
    "tests/BUILD": """
        load("//mini:defs.bzl", "mini_test")

        mini_test(name = "ops", deps = ["//mini", "//mini/ops", "@helper_archive//:lib"], gpu = True, shard_count = 2)
        mini_test(name = "aliased", deps = ["//mini:schema", "@vendor//accel"])
        mini_test(name = "marked", deps = ["//mini/ops:marker"])
        mini_test(name = "novel", data = ["//mini/ops:_novel.so"])
        py_binary(name = "tool", srcs = ["tool.py"], deps = ["//mini/ops"])
    """,
    "tests/ops.py": """
        import unittest
        import helper, mini
        from mini.ops import arithmetic

        class Ops(unittest.TestCase):
            def test_total(self):
                self.assertEqual(arithmetic.total(), 45)
                print("\\nSEEN total", mini.API, helper.VERSION, arithmetic.WHERE)

            def test_files(self):
                with open("mini/ops/limits.txt") as limits:
                    print("\\nSEEN files", arithmetic.table(), limits.read())

        unittest.main()
    """,
    "tests/aliased.py": """
        import pickle, subprocess, sys
        import accel.shapes, helper
        real = sys.modules["mini.compiler.accel"]
        assert accel is real is accel.shapes.PACKAGE and accel.shapes is sys.modules["mini.compiler.accel.shapes"]
        child = "import pickle, sys, accel.shapes as s; assert type(pickle.load(sys.stdin.buffer)) is s.Shape"
        subprocess.run([sys.executable, "-c", child], input=pickle.dumps(accel.shapes.Shape()), check=True)
        assert pickle.loads(b"caccel.shapes\\nShape\\n.") is real.shapes.Shape
        print("SEEN aliased", accel.WHERE, accel.shapes.Shape.WHERE)
    """,
    "tests/marked.py": "from mini.ops import is_marked\nprint('SEEN marked', is_marked.WHERE)",
    "tests/novel.py": "",
    "tests/tool.py": "from mini.ops import arithmetic\nprint('SEEN', arithmetic.total(), arithmetic.WHERE)",
}
PROBE = """
import importlib, importlib.util, os

def test_origins():
    for name in os.environ["MODULES"].split():
        try:
            where = getattr(importlib.import_module(name), "WHERE", "empty")
        except ModuleNotFoundError:
            where = "invisible" if importlib.util.find_spec(name) is None else "half visible"
        print("\\nSEEN", os.environ["TEST_TARGET"].partition(":")[2], name, where)
"""
WITH_PROFILE = "--profile=../profile"
PASSING = ("//tests:aliased", "//tests:marked", "//tests:ops_cpu")
NOTICE = "mini==1.0 stands in for compiled and generated code. Edits to that are not under test."


@pytest.fixture
def mini(ws, publish, compiled):
    copies = SOURCES | {f"mini/compiler/{path}": text for path, text in VENDORED.items()}
    files = {path: text.replace("checkout", "wheel") for path, text in copies.items()} | {
        **{f"mini/ops/{name}": data for name, data in compiled.items()},
        "mini/__init__.py": "API = 'generated'",
        "mini/compiler/__init__.py": "",
        "mini/mixed/gen_mixed.py": "WHERE = 'generated'",
        "mini/ops/graph_pb2.py": "NODES = 2",
        "mini/ops/limits.txt": "generated",
    }
    publish("mini", "1.0", files | {"mini/ops/gen_ops.py": "OFFSET = 1"}, ["helper"])
    publish("mini", "1.1", files | {"mini/ops/gen_ops.py": "OFFSET = 2"}, ["helper"])
    publish("helper", "2", {"helper.py": "VERSION = 2"})
    publish("protobuf", "1", {"google/protobuf/__init__.py": ""})
    return ws.write(
        CHECKOUT | {f"../profile/{path}": text for path, text in (STAND_IN | {"minibuild.toml": PROFILE}).items()}
    )


def commit(mini):
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "t"],
    ):
        subprocess.run(["git", *arguments], cwd=mini.root, env=mini.env, check=True)


def verdicts(*words):
    return dict(zip(PASSING, words, strict=True))


def test_the_checkout_is_under_test_and_the_wheel_is_in_the_key(mini):
    first = mini.run(WITH_PROFILE, "test", "//tests/...", "--local_devices=cuda:1")
    assert first.verdicts == verdicts(*["PASSED"] * 3) | {"//tests:novel": "SKIPPED", "//tests:ops_gpu": "SKIPPED"}
    assert first.seen == [
        "aliased checkout checkout",
        "files checkout generated",
        "marked checkout",
        "total generated 2 checkout",
    ]
    assert len(list(mini.root.glob("minibuild-testlogs/tests/ops_cpu/shard_*_of_2"))) == 2
    assert "mini==1.0 lacks mini/ops/_novel.so" in first.text
    assert "mini==1.0 has no code for cuda" in first.text
    assert first.text.count(NOTICE) == 1
    assert "WARNING" not in first.text

    def run(*flags, code=0):
        return mini.run("test", WITH_PROFILE, *PASSING, *flags, code=code)

    mini.write({"mini/ops/test_util.py": "raise SystemExit", "mini/main.cc": "// Edited."})
    for _ in ("planned", "from the ledger"):
        again = run()
        assert again.verdicts == verdicts(*["cached PASSED"] * 3)
        assert again.text.count(NOTICE) == 1

    mini.write({"../profile/minibuild.toml": PROFILE.replace("mini==1.0", "mini==1.1")})
    other = run(code=3)
    assert other.verdicts == verdicts("PASSED", "PASSED", "FAILED")
    assert "the checkout is version 1.0, and the wheel is mini==1.1" in other.err

    mini.write({"mini/ops/arithmetic.py": SOURCES["mini/ops/arithmetic.py"].replace("() + gen", "() - gen")})
    broken = run("--prebuilt=mini=mini==1.0", code=3)
    assert broken.verdicts == verdicts("cached PASSED", "cached PASSED", "FAILED")
    assert "43 != 45" in broken.text


def test_the_wheel_never_supplies_a_module_of_the_checkout(mini):
    """pytest runs the probes, and finds a module that is named like a test by its own means."""
    probes = {
        "library": (
            "//mini/ops",
            {
                "mini.ops": "checkout",
                "mini.ops.is_marked": "invisible",
                "mini.ops.test_util": "invisible",
                "mini.extras": "invisible",
                "mini.mixed": "empty",
                "mini.mixed.gen_mixed": "generated",
            },
        ),
        "no_init": ("//mini/ops:marker", {"mini.ops": "empty", "mini.ops.arithmetic": "invisible"}),
        "no_files": ("//mini:kernels", {"mini.ops.arithmetic": "invisible"}),
        "vendored": ("@vendor//accel", {"accel.spare": "invisible", "mini.compiler.accel.spare": "invisible"}),
    }
    rule = 'py_test(name = "{}", srcs = ["p.py"], main = "p.py", deps = ["{}"], env = {{"MODULES": "{}"}})\n'
    mini.write(
        {
            "probes/BUILD": "".join(rule.format(name, dep, " ".join(seen)) for name, (dep, seen) in probes.items()),
            "probes/p.py": PROBE,
            "mini/ops/BUILD": CHECKOUT["mini/ops/BUILD"]
            + """
        java_library(name = "test_util", srcs = ["test_util.py"])
        py_test(name = "unbuildable", srcs = ["is_marked.py"], main = "is_marked.py", deps = [":test_util"])
            """,
        }
    )
    result = mini.run("test", WITH_PROFILE, "//probes:all", "//mini/ops:all", "--test_env=PYTEST_ADDOPTS=-s")
    assert result.seen == sorted(
        f"{name} {module} {where}" for name, (_, seen) in probes.items() for module, where in seen.items()
    )
    assert result.verdicts["//mini/ops:unbuildable"] == "SKIPPED"


def test_a_wheel_without_a_hub_may_serve_part_of_a_package(mini):
    mini.write(
        {
            "minibuild.toml": """
                flags = ["--incompatible_default_to_explicit_init_py", "--test_output=all"]
                prebuilt.mini = { distribution = "mini==1.0", paths = { "mini/mixed" = "mini/mixed" } }
            """,
            "mini/__init__.py": "",
            "mini/mixed/BUILD": 'cc_binary(name = "gen_mixed", visibility = ["//visibility:public"])',
            "mini/ops/BUILD": 'py_test(name = "t", srcs = ["t.py", "is_marked.py"], deps = ["//mini/mixed:gen_mixed"])',
            "mini/ops/t.py": """
                import helper, importlib.util
                from mini.mixed import gen_mixed
                from mini.ops import is_marked
                print("SEEN", helper.VERSION, gen_mixed.WHERE, is_marked.WHERE, importlib.util.find_spec("mini.extras"))
            """,
        }
    )
    assert mini.run("test", "//mini/ops:t").seen == ["2 generated checkout None"]

    commit(mini)
    mini.write({"minibuild.toml": (mini.root / "minibuild.toml").read_text().replace("==1.0", "==1.1")})
    assert mini.run("test", "//mini/ops:t", "--changed_since=HEAD").verdicts == {"//mini/ops:t": "PASSED"}


def test_the_other_commands_work_with_a_wheel(mini):
    assert mini.run("run", WITH_PROFILE, "//tests:tool").seen == ["45 checkout"]

    checked = mini.run("check", "--strict_deps", WITH_PROFILE, *PASSING, "//mini/ops", "@vendor//accel")
    assert "Checked 5 targets: 0 errors" in checked.err

    covered = mini.run("coverage", WITH_PROFILE, "//tests:ops_cpu", "--instrumentation_filter=//mini")
    assert re.findall(r"^(mini/\S+) .* (\d+%)$", covered.out, re.M) == [
        ("mini/ops/__init__.py", "100%"),
        ("mini/ops/arithmetic.py", "100%"),
    ]

    commit(mini)
    mini.write({"mini/ops/is_marked.py": "import mini.ops.arithmetic"})
    changed = mini.run("test", WITH_PROFILE, "//tests/...", "--changed_since=HEAD", code=3)
    assert {label: word for label, word in changed.verdicts.items() if word != "SKIPPED"} == {
        "//tests:marked": "FAILED"
    }
    assert changed.text.count(NOTICE) == 1

    undeclared = mini.run("check", "--strict_deps", WITH_PROFILE, "//mini/ops:marker", code=1)
    assert "imports mini.ops.arithmetic, which no direct dep supplies" in undeclared.text


def test_a_bundled_profile_is_suggested_and_may_be_named_before_the_command(ws):
    with open(f"{FOLDER}/tf-keras/marks.txt") as marks:
        ws.write(dict.fromkeys(marks.read().split(), ""))
    ws.write({"BUILD": "py_test(name = 't', srcs = ['t.py'])", "t.py": "", "requirements_lock_3_11.txt": ""})
    assert "add --profile=tf-keras" in ws.run("test", "//:t").err
    named = ws.run("--profile=tf-keras", "test", "//:t")
    assert named.verdicts == {"//:t": "PASSED"}
    assert "stands in for tf_keras/protobuf" in named.err


def test_the_wheel_does_not_bring_back_a_deleted_module(mini):
    mini.write({"tests/tool.py": "from mini.ops import is_marked"})
    (mini.root / "mini/ops/is_marked.py").unlink()
    assert "cannot import name 'is_marked'" in mini.run("run", WITH_PROFILE, "//tests:tool", code=1).err
    mini.write({"tests/BUILD": 'filegroup(name = "made", srcs = ["//mini/ops:gen_ops.py"])'})
    mini.run("build", WITH_PROFILE, "//tests:made")
    assert "OFFSET" in (mini.root / "minibuild-bin/mini/ops/gen_ops.py").read_text()
