"""`minibuild check`, on workspaces whose files say which imports are faults."""

import os
import re
import venv
import zipfile

LIBRARIES = {
    "lib/BUILD": """
        package(default_visibility = ["//visibility:public"])
        py_library(name = "init", srcs = ["__init__.py"])
        py_library(name = "base", srcs = ["base.py"])
        py_library(name = "mid", srcs = ["mid.py"], deps = [":base"])
        py_library(name = "far", srcs = ["far.py"], visibility = ["//visibility:private"])
        py_library(name = "vendored", srcs = ["third/vend/core.py"], imports = ["third"])
        py_library(name = "wrapper", srcs = ["wrapper.py"], deps = [":vendored", ":made"])
        py_library(name = "bundle", deps = [":base", ":vendored"])
        py_library(name = "made", srcs = ["made.py"])
        py_library(name = "native", data = ["fast.cpython-311-x86_64-linux-gnu.so"])
        alias(name = "other_name", actual = ":mid")
        genrule(name = "make", outs = ["made.py"], cmd = "echo 'import lib.far' > $@")
    """,
    "lib/__init__.py": "VERSION = 1",
    **{f"lib/{name}.py": "" for name in ("base", "mid", "far", "loose", "wrapper", "third/vend/core")},
    "lib/fast.cpython-311-x86_64-linux-gnu.so": "",
}


def findings(result, severity="ERROR"):
    return re.findall(rf"^{severity}: (\S+?:\d+)\S*: .*\n  (.*)", result.err, re.M)


def assert_marked(ws, result, *paths):
    """A line that ends in `#! TEXT` has a finding with that text in its fix, and no other line has one."""
    expected = {
        f"{path}:{number}": line.partition("#! ")[2]
        for path in paths
        for number, line in enumerate((ws.root / path).read_text().splitlines(), 1)
        if "#! " in line
    }
    found = findings(result)
    assert [place for place, _ in found] == list(expected), result.err
    for place, fix in found:
        assert expected[place] in fix


def test_only_strict_targets_are_checked_and_the_error_says_what_to_add(ws):
    build = """
        py_library(name = "strict", srcs = ["a.py"], deps = ["//lib:mid"], strict_deps = True)
        py_library(name = "lenient", srcs = ["a.py"], deps = ["//lib:mid"])
    """
    ws.write({**LIBRARIES, "app/BUILD": build, "app/a.py": "from lib import mid\nfrom lib import base"})
    assert "Checked 0 targets" in ws.run("check", "//app:lenient").err
    assert ws.error("check", "//...") == (
        "app/a.py:2: //app:strict imports lib.base, which no direct dep supplies\n"
        '  add "//lib:base" to the deps of //app:strict in app/BUILD:1'
    )
    ws.write({"app/a.py": "from lib import mid\nfrom lib import mid "})
    assert "Checked 1 target: 0 errors" in ws.run("check", "//...").err
    assert ws.error("check", code=2).startswith("check needs a pattern")


def test_the_forms_of_import(ws):
    ws.write(LIBRARIES).write(
        {
            "app/BUILD": """
                py_library(name = "sibling", srcs = ["sibling.py"])
                py_library(
                    name = "app",
                    srcs = ["a.py", "own.py"],
                    deps = ["//lib:wrapper"] + select({"//conditions:default": ["//lib:other_name"]}),
                    pyi_deps = ["//lib:made"],
                    strict_deps = True,
                )
                py_library(
                    name = "tidy",
                    srcs = ["b.py"],
                    deps = ["//lib:bundle", "//lib:init", "//lib:native", "//lib:made"],
                    strict_deps = True,
                )
            """,
            "app/a.py": """
                import contextlib, importlib, os.path, sys, typing, pytest, lib.mid, app
                from . import own
                from .own import anything
                from . import sibling  #! "//app:sibling"
                from ..lib.base import *  #! "//lib:base"
                from lib import (
                    mid,
                    base,  #! "//lib:base"
                    made,  #! "//lib:made"
                )
                from lib import VERSION  #! "//lib:init"
                from vend import core  #! "//lib:vendored"
                import lib.far  #! and "//app:__pkg__" to its visibility in lib/BUILD:5
                import lib.loose  #! no py_library lists lib/loose.py
                from app import misspelt  #! found no target
                import nowhere  # minibuild: ignore
                def later():
                    import lib.base  #! "//lib:base"
                    importlib.import_module("lib.base")  #! "//lib:base"
                    importlib.import_module(".sibling", __package__)  #! "//app:sibling"
                    importlib.import_module(".mid", "lib")
                try:
                    import nowhere
                except (OSError, ImportError):
                    import elsewhere
                try:
                    import nowhere  #! found no target
                except ImportError:
                    raise SystemExit
                with contextlib.suppress(ImportError):
                    import nowhere
                if sys.version_info < (3, 0):
                    import urllib2
                if typing.TYPE_CHECKING:
                    import _typeshed, lib.made
                    import lib.base  #! "//lib:base" to the pyi_deps
                else:
                    import lib.made  #! "//lib:made" to the deps
            """,
            "app/b.py": """
                from lib import VERSION, base, fast, made
                import vend.core
                from lib import mid  #! "//lib:mid"
            """,
            "app/own.py": "",
            "app/sibling.py": "",
        }
    )
    first = ws.run("check", "//app:all", code=1)
    assert_marked(ws, first, "app/a.py", "app/b.py")
    assert ws.run("check", "//app:all", code=1).err == first.err


def test_unused_deps_are_warnings_that_a_comment_silences(ws):
    build = """
        py_library(
            name = "app",
            srcs = ["a.py"],
            deps = [
                "//lib:base",
                "//lib:init",
                "//lib:other_name",
                "//lib:vendored",  # keep
                "//lib:wrapper",
            ],
        )
        py_binary(name = "program", srcs = ["empty.py"], main_module = "lib.base", deps = ["//lib:base"])
    """
    source = "import lib.base\ntry:\n    import lib.wrapper\nexcept ImportError:\n    pass"
    ws.write({**LIBRARIES, "app/BUILD": build, "app/a.py": source, "app/empty.py": ""})
    result = ws.run("check", "--strict_deps", "//app:all")
    assert findings(result, "WARNING") == [("app/BUILD:7", "remove it, or end its line with `# keep`")]
    assert "Checked 2 targets: 0 errors, 1 unused dep." in result.err


def test_generated_unreadable_and_unbuildable_sources(ws):
    ws.write(LIBRARIES).write(
        {
            "app/BUILD": """
                py_library(name = "odd", srcs = glob(["*.py"]))
                py_library(name = "elsewhere", srcs = ["latin.py"], target_compatible_with = ["@platforms//os:windows"])
            """,
            "app/bytes.py": b"\n\nx = '\xff'\n",
            "app/latin.py": b"# coding: latin-1\nx = '\xe9'\nimport nowhere\n",
            "app/syntax.py": "import os\ndef (",
            "broken/BUILD": 'py_library(name = "broken", deps = ["//lib:missing"])',
        }
    )
    result = ws.run("check", "--strict_deps", "//app:elsewhere", "//app:odd", code=1)
    assert [place for place, _ in findings(result)] == ["app/BUILD:2"]
    result = ws.run("check", "--strict_deps", "--keep_going", "//...", code=1)
    places = [place for place, _ in findings(result) if ".py" in place]
    assert places == ["app/bytes.py:3", "app/latin.py:3", "app/syntax.py:2", "minibuild-bin/lib/made.py:1"]
    assert "Skipped //app:elsewhere: " in result.err
    assert "//lib:missing" in result.err


def test_other_repositories_rules_and_macros(ws):
    ws.write(
        {
            "WORKSPACE": 'local_repository(name = "ext", path = "ext")',
            "ext/WORKSPACE": "",
            "ext/BUILD": """
                package(default_visibility = ["//visibility:public"])
                py_library(name = "inner", srcs = ["inner.py"])
                py_library(name = "outer", srcs = ["outer.py"], deps = [":inner"])
            """,
            "ext/inner.py": "",
            "ext/outer.py": "",
            "defs.bzl": """
                def _stub(ctx):
                    file = ctx.actions.declare_file(ctx.label.name + ".py")
                    ctx.actions.write(file, "")
                    beneath = [dep[PyInfo].transitive_sources for dep in ctx.attr.deps]
                    return [PyInfo(transitive_sources = depset([file], transitive = beneath))]

                stub = rule(_stub, attrs = {"deps": attr.label_list()})
            """,
            "BUILD": """
                load("@minibuild//tensorflow:defs.bzl", "cuda_py_test", "tf_py_strict_test")
                load(":defs.bzl", "stub")
                stub(name = "low")
                stub(name = "high", deps = [":low"])
                tf_py_strict_test(name = "t", srcs = ["t.py"], deps = [":high", "@ext//:outer"])
                tf_py_strict_test(name = "off", srcs = ["t.py"], main = "t.py", strict_deps = False)
                cuda_py_test(name = "plain", srcs = ["t.py"], main = "t.py")
            """,
            "t.py": """
                import high, outer
                import inner  #! "@ext//:inner"
                import low  #! "//:low"
            """,
        }
    )
    assert_marked(ws, ws.run("check", "//:all", code=1), "t.py")


def write_wheel(folder, name, module, requires=""):
    info = f"{name}-1.dist-info"
    files = {
        module: "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def test_distributions_of_a_hub(ws, tmp_path):
    write_wheel(tmp_path, "top", "space/top/__init__.py", "Requires-Dist: deep-one\n")
    write_wheel(tmp_path, "deep_one", "space/deep.py")
    write_wheel(tmp_path, "idle", "idle.py")
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": str(tmp_path), "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}
    ws.write(
        {
            "MODULE.bazel": """
                pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
                pip.parse(hub_name = "pypi", python_version = "3.11", requirements_lock = "//:lock.txt")
                use_repo(pip, "pypi")
            """,
            "lock.txt": "top==1\ndeep-one==1\nidle==1\npyyaml==1\n",
            "BUILD": 'py_library(name = "a", srcs = ["a.py"], deps = ["@pypi//top"])',
            "a.py": """
                from space import top
                from space.top.inner import name
                from space import deep  #! add "@pypi//deep_one" to
                import yaml  #! add "@pypi//pyyaml" to
            """,
            "b/BUILD": """
                load("@pypi//:requirements.bzl", "requirement")
                py_library(name = "b", srcs = ["b.py"], deps = [
                    requirement("top"),  # keep
                    requirement("Idle"),
                ])
            """,
            "b/b.py": 'import space.deep  #! add requirement("deep_one") to',
        }
    )
    result = ws.run("check", "--strict_deps", "//...", code=1)
    assert_marked(ws, result, "a.py", "b/b.py")
    assert [place for place, _ in findings(result, "WARNING")] == ["b/BUILD:4"]


def test_installed_packages_need_no_dep_unless_an_indirect_dep_hides_them(ws, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [site] = (tmp_path / "env/lib").glob("*/site-packages")
    for name in ("installed", "hidden", "unrelated"):
        (site / f"{name}.py").touch()
    ws.write(
        {
            "BUILD": """
                [py_library(name = name, srcs = [name + ".py"]) for name in ("hidden", "unrelated")]
                py_library(name = "mid", srcs = ["mid.py"], deps = [":hidden"])
                py_test(name = "t", srcs = ["t.py"], deps = [":mid"], strict_deps = True)
            """,
            **dict.fromkeys(("hidden.py", "unrelated.py", "mid.py"), ""),
            "t.py": 'import installed, unrelated\nimport hidden  #! "//:hidden"',
        }
    )
    assert_marked(ws, ws.run("check", f"--python={tmp_path}/env", "//...", code=1), "t.py")
