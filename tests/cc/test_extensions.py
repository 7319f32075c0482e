"""Extension modules, compiled for the interpreter of the test that imports them."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from minibuild.cache.records import Records
from minibuild.python.interpreter import find_version
from tests.prebuilt.test_protos import INDEX_SETTINGS, UNREACHABLE

INCLUDE = Path(sysconfig.get_path("include"))
HEADERS = "@rules_python//python/cc:current_py_cc_headers"
pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and (INCLUDE / "Python.h").exists()), reason="needs a C compiler and Python's headers"
)
needs_cxx = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def module(value, before="", name="m"):
    """The source of a module whose VALUE is an expression in C."""
    return f"""
        #include <Python.h>
        {before}
        static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1, NULL}};
        PyMODINIT_FUNC PyInit_{name}(void) {{
          PyObject *module = PyModule_Create(&definition);
          PyModule_AddIntConstant(module, "VALUE", {value});
          return module;
        }}
    """


def write(ws, build, source=None, files=()):
    test = '\npy_test(name = "t", srcs = ["t.py"], deps = [":m"])'
    main = "import m; print('SEEN', m.VALUE)"
    lines = "\n".join(map(str.strip, build.splitlines()))
    return ws.write({"BUILD": lines + test, "m.c": source or module(7), "t.py": main, **dict(files)})


def plain(*deps, srcs=("m.c",)):
    return f"""
        cc_binary(name = "m.so", srcs = {list(srcs)}, linkshared = True, deps = {list(deps)})
        py_library(name = "m", data = [":m.so"])
    """


def run(ws, *arguments, **options):
    """Returns the result, and the sources that were compiled."""
    trace = ws.root.parent / "trace.json"
    result = ws.run("test", *arguments, "--test_output=all", f"--trace={trace}", **options)
    names = (event["name"] for event in json.loads(trace.read_text())["traceEvents"] if event.get("cat") == "build")
    return result, sorted(found[1] for name in names if (found := re.search(r"Compil.*?(\w+)\.(pic\.o|cc?)\b", name)))


@pytest.fixture
def fake_pybind11(ws, tmp_path):
    """An index whose pybind11 has one header, which gives its minor version."""
    (folder := tmp_path / "wheels").mkdir()
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": str(folder), "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}
    for minor in (11, 12, 13):
        info = f"pybind11-2.{minor}.1.dist-info"
        with zipfile.ZipFile(folder / f"pybind11-2.{minor}.1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pybind11/include/pybind11/pybind11.h", f"#define MINOR {minor}\n")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: pybind11\nVersion: 2.{minor}.1\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def other(ws, tmp_path):
    """The newest Python of another version that has its headers."""
    minors = (minor for minor in range(15, 8, -1) if minor != sys.version_info.minor)
    found = filter(None, (find_version(f"3.{minor}", os.environ, Records(str(tmp_path))) for minor in minors))
    if not (other := next((each for each in found if any(Path(each.prefix).glob("include/*/Python.h"))), None)):
        pytest.skip("needs a second Python with its headers")
    ws.env["PATH"] = f"{os.path.dirname(other.executable)}:{ws.env['PATH']}"
    return other


@pytest.fixture
def own_python(tmp_path):
    """An installation of this Python whose headers a test may change."""
    prefix, base = tmp_path / "python", Path(sys.base_prefix)
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(os.path.realpath(sys.executable), prefix / "bin/python3")
    (prefix / "lib").symlink_to(base / "lib")
    shutil.copytree(INCLUDE, include := prefix / "include" / INCLUDE.name)
    question = [prefix / "bin/python3", "-c", "import sysconfig; print(sysconfig.get_path('include'))"]
    if subprocess.run(question, capture_output=True, text=True).stdout.strip() != str(include):
        pytest.skip("this Python cannot be moved")
    return f"--python={prefix}/bin/python3", include


def test_an_edit_compiles_only_what_includes_it(ws):
    files = {"used.h": "#define N 1", "unused.h": ""}
    write(ws, plain(HEADERS, srcs=["m.c", *files]), module("N", '#include "used.h"'), files)
    assert run(ws, ":t")[0].seen == ["1"]
    result, compiled = run(ws.write({"unused.h": "// More."}), ":t")
    assert (result.verdicts, compiled) == ({"//:t": "cached PASSED"}, [])
    result, compiled = run(ws.write({"used.h": "#define N 2"}), ":t")
    assert (result.seen, compiled) == (["2"], ["m"])


def test_each_version_gets_its_own_extension_and_they_share_other_code(ws, other):
    minor = sys.version_info.minor
    build = f"""
        filegroup(name = "sources", srcs = ["base.c"])
        cc_library(name = "base", srcs = [":sources"])
        cc_library(name = "core", srcs = ["core.c"], deps = [":base"])
        config_setting(name = "is_other", flag_values = {{
            "@rules_python//python/config_settings:python_version_major_minor": "3.{other.version[1]}"}})
        cc_library(name = "chosen", srcs = ["chosen.c"], local_defines = select({{
            ":is_other": ["N=2000"], "//conditions:default": ["N=1000"]}}))
        [py_test(name = name, srcs = ["t.py"], main = "t.py", deps = [":m"], python_version = "3.%d" % minor)
            for name, minor in [("own", {minor}), ("other", {other.version[1]})]]
    """
    files = {
        "base.c": "int base(void) { return 100; }",
        "core.c": "int base(void); int core(void) { return base(); }",
        "chosen.c": "int chosen(void) { return N; }",
    }
    source = module("PY_MINOR_VERSION + core() + chosen()", "int core(void), chosen(void);")
    result, compiled = run(write(ws, build + plain(HEADERS, ":core", ":chosen"), source, files), ":own", ":other")
    assert result.seen == [str(1100 + minor), str(2100 + other.version[1])]
    assert compiled == ["base", "chosen", "chosen", "core", "m", "m"]
    result, compiled = run(ws.write({"base.c": "int base(void) { return 200; }"}), ":own", ":other")
    assert (result.seen, compiled) == ([str(1200 + minor), str(2200 + other.version[1])], ["base"])


def test_a_test_and_its_extension_agree_on_what_replaces_a_lacking_version(ws, other, fake_pybind11):
    """A program with a lock would take the nearest version, and one without the default."""
    of_dependency = f"""
        pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
        pip.parse(hub_name = "pypi", python_version = "3.{other.version[1]}", requirements_lock = "//:lock.txt")
        use_repo(pip, "pypi")
    """
    files = {
        "MODULE.bazel": 'bazel_dep(name = "kit")\nlocal_path_override(module_name = "kit", path = "kit")',
        "kit/MODULE.bazel": of_dependency,
        "kit/lock.txt": "pybind11==2.13.1",
        "kit/BUILD": 'py_library(name = "kit", deps = ["@pypi//pybind11"], visibility = ["//visibility:public"])',
        "same.py": "import m, sys; print('SEEN', m.VALUE == sys.version_info.minor)",
    }
    version = f"3.{other.version[1] + 1}"
    test = f'py_test(name = "same", srcs = ["same.py"], deps = [":m", "@kit"], python_version = "{version}")'
    assert run(write(ws, plain(HEADERS) + test, module("PY_MINOR_VERSION"), files), ":same")[0].seen == ["True"]


def test_a_change_to_pythons_headers_is_noticed(ws, own_python):
    flag, include = own_python
    write(ws, plain(HEADERS), module("EXTRA"))
    original = (include / "Python.h").read_text()
    for value in ("1", "2"):
        (include / "Python.h").write_text(f"{original}\n#define EXTRA {value}\n")
        assert ws.run("test", ":t", flag, "--test_output=all").seen == [value]
        assert ws.run("test", ":t", flag).verdicts == {"//:t": "cached PASSED"}


def test_an_interpreter_without_headers_names_the_package(ws, own_python):
    flag, include = own_python
    write(ws, plain(HEADERS) + 'py_test(name = "pure", srcs = ["pure.py"])', files={"pure.py": ""})
    (include / "Python.h").rename(include / "away.h")
    result = ws.run("test", ":all", "-k", flag, code=1)
    assert result.verdicts == {"//:pure": "PASSED", "//:t": "FAILED TO BUILD"}
    assert f"has no Python.h in {include}" in result.err
    assert f"python3.{sys.version_info.minor}-dev on Debian" in result.err
    (include / "away.h").rename(include / "Python.h")
    assert ws.run("test", ":t", flag).verdicts == {"//:t": "PASSED"}


def test_the_other_names_of_the_headers(ws):
    workspace = f"""
        load("@pybind11_bazel//:python_configure.bzl", "python_configure")
        load("@rules_python//python:repositories.bzl", "python_register_toolchains")
        python_configure(name = "configured", python_version = "3")
        python_register_toolchains(name = "python", python_version = "3.{sys.version_info.minor}")
    """
    rule = """
        TYPE = "@rules_python//python/cc:toolchain_type"
        def _headers(ctx):
            return ctx.toolchains[TYPE].py_cc_toolchain.headers.providers_map.values()
        headers = rule(implementation = _headers, toolchains = [TYPE])
    """
    names = [f"{HEADERS}_abi3", ":of_toolchain"]
    names += [f"@{repository}//:python_headers" for repository in ("configured", "local_config_python", "python")]
    libraries = "\n".join(f'cc_library(name = "l{n}", srcs = ["l.c"], deps = ["{x}"])' for n, x in enumerate(names))
    build = f'load(":rule.bzl", "headers")\nheaders(name = "of_toolchain")\n{libraries}'
    ws.write({"WORKSPACE": workspace, "rule.bzl": rule, "BUILD": build, "l.c": "#include <Python.h>"})
    ws.run("build", *(f":l{n}" for n in range(len(names))))
    assert len(list(ws.root.glob("*-bin/libl?.a"))) == len(names)


EXTENSION = """
    load("@pybind11_bazel//:build_defs.bzl", "pybind_extension", "pybind_library")
    pybind_library(name = "part", srcs = ["part.c"])
    pybind_extension(name = "m", srcs = ["m.c"], deps = [":part", "@pybind11"])
"""
PART = {"part.c": "#include <pybind11/pybind11.h>\nint minor_version(void) { return MINOR; }"}
OF_PART = module("minor_version()", "int minor_version(void);")
ARCHIVE = """
    load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
    http_archive(name = "pybind11_bazel", url = "file:///absent.zip")
    http_archive(
        name = "pybind11",
        build_file = "@pybind11_bazel//:pybind11.BUILD",
        strip_prefix = "pybind11-2.12.1",
        url = "file:///absent.zip",
    )
"""
MODULE = """
    bazel_dep(name = "pybind11_bazel", version = "2.11.1.bzl.3")
    configure = use_extension("@pybind11_bazel//:python_configure.bzl", "extension")
    configure.toolchain(python_version = "3")
    use_repo(configure, "local_config_python", "pybind11")
"""
CHECKOUT = """
    new_local_repository(name = "pybind11", path = "vendored", build_file = "@pybind11_bazel//:pybind11-BUILD.bazel")
"""


@pytest.mark.parametrize(
    ("files", "minor"),
    [
        ({"MODULE.bazel": MODULE}, "11"),
        (
            {
                "MODULE.bazel": MODULE
                + '    single_version_override(module_name = "pybind11_bazel", version = "2.12.1")'
            },
            "12",
        ),
        ({"WORKSPACE": ARCHIVE}, "12"),
        ({}, "13"),
        ({"WORKSPACE": CHECKOUT, "vendored/include/pybind11/pybind11.h": "#define MINOR 99"}, "99"),
    ],
    ids=["module", "override", "archive", "undeclared", "checkout"],
)
def test_pybind11_has_the_version_that_the_workspace_asks_for(ws, fake_pybind11, files, minor):
    assert run(write(ws, EXTENSION, OF_PART, PART | files), ":t")[0].seen == [minor]


def test_a_fetched_macro_may_declare_its_own_pybind11(ws, fake_pybind11, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "kit.zip", "w") as kit:
        kit.writestr("BUILD", "")
        kit.writestr("deps.bzl", f"def deps():\n    native.{CHECKOUT.strip()}")
    workspace = f"""
        load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
        http_archive(name = "kit", url = "{archive.as_uri()}")
        load("@kit//:deps.bzl", "deps")
        deps()
    """
    files = {"WORKSPACE": workspace, "vendored/include/pybind11/pybind11.h": "#define MINOR 99"}
    assert run(write(ws, EXTENSION, OF_PART, PART | files), ":t")[0].seen == ["99"]


def test_pybind11_is_installed_only_for_a_compile(ws, fake_pybind11):
    write(ws, EXTENSION + 'py_test(name = "pure", srcs = ["pure.py"])', OF_PART, PART | {"pure.py": ""})
    result = ws.run("test", ":all", env={"CC": "/no/compiler"})
    assert result.verdicts == {"//:pure": "PASSED", "//:t": "SKIPPED"}
    assert "Installing" not in result.err
    ws.write({"MODULE.bazel": 'bazel_dep(name = "pybind11_bazel", version = "2.14.0")'})
    assert re.match(r"MODULE.bazel:1:\d+: .*pybind11==2.14.0", ws.error("test", ":t"), re.S)


def test_tensorflows_macro_makes_a_library_of_the_extension(ws, fake_pybind11):
    build = """
        load("@minibuild//tensorflow:defs.bzl", "pybind_library", "tf_python_pybind_extension")
        pybind_library(name = "part", srcs = ["part.c"])
        tf_python_pybind_extension(name = "m", srcs = ["m.c"], hdrs = ["m.h"], deps = [":part", "@pybind11"],
            enable_stub_generation = True, pytype_srcs = ["m.pyi"])
    """
    assert run(write(ws, build, OF_PART, PART | {"m.h": "", "m.pyi": ""}), ":t")[0].seen == ["13"]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_ENABLE_SHARED"), reason="needs a shared libpython")
def test_a_program_embeds_the_interpreter(ws, fake_pybind11):
    main = """
        #include <Python.h>
        int main(void) {
          Py_Initialize();
          return PyRun_SimpleString("import math, sys; print('SEEN', sys.version)") || Py_FinalizeEx();
        }
    """
    build = """
        load("@pybind11_bazel//:build_defs.bzl", "pybind_library_test")
        pybind_library_test(name = "t", srcs = ["t.c"], size = "small")
    """
    assert run(ws.write({"a/BUILD": build, "a/t.c": main}), "//a:t")[0].seen == [sys.version]


@needs_cxx
def test_the_real_pybind11(ws):
    source = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(m, m) {
          m.attr("VALUE") = pybind11::make_tuple(PYBIND11_VERSION_MAJOR, PYBIND11_VERSION_MINOR);
        }
    """
    build = (
        'load("@pybind11_bazel//:build_defs.bzl", "pybind_extension")\npybind_extension(name = "m", srcs = ["m.cc"])'
    )
    write(ws, build, files={"m.cc": source, "MODULE.bazel": 'bazel_dep(name = "pybind11_bazel", version = "3.0.1")'})
    index = {name: value for name, value in os.environ.items() if INDEX_SETTINGS.fullmatch(name)}
    index.setdefault("XDG_CONFIG_HOME", os.path.expanduser("~/.config"))
    result = ws.run("test", ":t", "--test_output=all", env=index, code=None)
    if result.code and UNREACHABLE.search(result.err):
        pytest.skip("needs a package index")
    assert (result.code, result.seen) == (0, ["(3, 0)"]), result.text
