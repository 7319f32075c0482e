"""What a test sees of a hub, when distributions are installed, and what happens when that goes wrong."""

import os
import shutil
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from minibuild.cache.records import Records
from minibuild.python.interpreter import find_version


def build_file(**deps):
    lines = [f'py_test(name = "{name}", srcs = ["t.py"], main = "t.py", deps = {each})' for name, each in deps.items()]
    return "\n".join(lines)


def installed(ws):
    folders = Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/*/distributions/*/")
    return {folder.name.partition("-")[0]: folder for folder in folders if folder.is_dir()}


def test_a_test_sees_what_it_declares_and_what_that_requires(ws, wheels):
    wheels.add("top", requires=["mid[fast]>=0.1", "win; os_name == 'nt'", "doc; extra == 'doc'", "cli; extra == 'cli'"])
    wheels.add("mid", requires=["top", "speed; extra == 'fast'", "not-locked"])
    for name in ("speed", "cli", "other"):
        wheels.add(name)
    wheels.add("other", "2")
    lock = "top[cli]==1\nmid==1\nspeed==1\ncli==1\nwin==1\ndoc==1\nother==9 ; os_name == 'nt'\nother==1\n"
    program = '\npy_binary(name = "p", srcs = ["t.py"], main = "t.py", deps = ["@pypi//doc"])'
    ws.write({"lock.txt": lock, "BUILD": build_file(a=["@pypi//top"], b=["@pypi_other//:pkg"], c=[]) + program})
    result = ws.run("test", "//...", "--test_output=all")
    assert result.seen == ["//:a cli=1 mid=1 speed=1 top=1", "//:b other=1", "//:c"]
    assert result.err.count("INFO: Installing") == 1
    assert sorted(installed(ws)) == ["cli", "mid", "other", "speed", "top"]
    assert list(installed(ws)["top"].glob("site-packages/__pycache__/top.*.pyc"))
    ws.run("build", "//...")

    warm = ws.run("test", "//...", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert set(warm.verdicts.values()) == {"cached PASSED"}
    assert " packaging" not in warm.err and " uv\n" not in warm.err

    ws.write({"lock.txt": lock.replace("other==1", "other==2")})
    assert ws.run("test", "//...").verdicts == {"//:a": "cached PASSED", "//:b": "PASSED", "//:c": "cached PASSED"}


def test_namespaces_path_files_and_scripts(ws, wheels):
    wheels.add("one", files={"space/one.py": "", "one.pth": "inner", "inner/hidden.py": ""})
    files = {"space/two.py": "def main(): print('from script')", "two-1.data/data/share/x.txt": "x"}
    wheels.add("two", files=files, scripts="tool = space.two:main")
    ws.write(
        {
            "lock.txt": "one==1\ntwo==1",
            "BUILD": """
                load("@pypi//:requirements.bzl", "all_requirements", "data_requirement", "whl_requirement")
                load("@rules_python//python/entry_points:py_console_script_binary.bzl", "py_console_script_binary")
                py_console_script_binary(name = "script", pkg = "@pypi//two")
                genrule(name = "g", outs = ["g.txt"], tools = [":script"], cmd = "$(location :script) > $@")
                PARTS = [data_requirement("Two"), whl_requirement("two"), "@pypi//two:dist_info"]
                py_test(
                    name = "t",
                    srcs = ["t.py"],
                    args = ["$(rootpaths %s)" % part for part in PARTS],
                    data = PARTS + ["g.txt"],
                    deps = all_requirements + ["@rules_python//python/runfiles"],
                )
            """,
            "t.py": """
                import os, subprocess, sys, hidden, space.one
                from python.runfiles import runfiles
                from rules_python.python.runfiles import runfiles
                subprocess.run([sys.executable, "-c", "import space.two"], check=True, env={})
                assert "/site-packages/" in space.one.__file__ and all(map(os.path.isfile, sys.argv[1:]))
                print("SEEN", open(runfiles.Create().Rlocation("_main/g.txt")).read().strip())
                print("SEEN", *sys.argv[1:5])
            """,
        }
    )
    paths = ["bin/tool", "data/share/x.txt", "two-1-py3-none-any.whl", "site-packages/two-1.dist-info/INSTALLER"]
    seen = ws.run("test", "//:t", "--test_output=all").seen
    assert seen == [" ".join(f"../pypi_two/{path}" for path in paths), "from script"]


def test_a_console_script_comes_from_the_entry_points_that_are_given(ws, wheels):
    wheels.add("two", files={"two.py": "def a(): print('SEEN a')\ndef b(): print('SEEN b')"}, scripts="tool = two:a")
    build = """
        load("@rules_python//python/entry_points:py_console_script_binary.bzl", "py_console_script_binary")
        GIVEN = {"own": "entry_points.txt", "installed": "@pypi//two:dist_info", "wrong": "lock.txt"}
        [py_console_script_binary(name = n, pkg = "@pypi//two", entry_points_txt = GIVEN[n]) for n in GIVEN]
    """
    ws.write({"lock.txt": "two==1", "BUILD": build, "entry_points.txt": "[console_scripts]\nonly = two:b"})
    assert [ws.run("run", label).seen for label in ("//:own", "//:installed")] == [["b"], ["a"]]
    assert "must have one file named entry_points.txt" in ws.error("build", "//:wrong")
    ws.write({"entry_points.txt": "[gui_scripts]\nown = two:b"})
    assert "there is no console script 'own'" in ws.run("run", "//:own", code=1).err


def test_what_cannot_be_installed_fails_only_its_tests(ws, wheels):
    right = wheels.add("good")
    wheels.add("forged")
    ws.write(
        {
            "lock.txt": f"good==1 \\\n  --hash={right}\nforged==1 --hash={right}\nabsent==1\nodd==1 ; nonsense",
            "BUILD": build_file(**{name: [f"@pypi//{name}"] for name in ("good", "forged", "absent", "odd")}),
        }
    )
    result = ws.run("test", "//...", code=1)
    assert result.verdicts == {"//:good": "PASSED"} | dict.fromkeys(
        ("//:forged", "//:absent", "//:odd"), "FAILED TO BUILD"
    )
    assert "ERROR: lock.txt:3:1: cannot install forged==1 for Python" in result.err
    assert "ERROR: lock.txt:4:1: cannot install absent==1 for Python" in result.err
    assert "ERROR: lock.txt:5:1: cannot decide the marker 'nonsense'" in result.err
    assert list(installed(ws)) == ["good"]


@pytest.mark.empty_cache
def test_commands_share_one_installation_and_repair_it(ws, wheels):
    wheels.add("lib")
    ws.write({"lock.txt": "lib==1", "BUILD": build_file(t=["@pypi//lib"]), "t.py": "from lib import VERSION"})
    for process in [ws.start("build", "//:t") for _ in range(3)]:
        _, err = process.communicate()
        assert process.returncode == 0, err
    module = installed(ws)["lib"] / "site-packages/lib.py"
    module.write_text(module.read_text().lower())
    assert "Installing lib==1" in ws.run("test", "//:t").err
    shutil.rmtree(wheels.folder)
    assert ws.run("test", "//:t", "--nocache_test_results").verdicts == {"//:t": "PASSED"}


def test_a_source_distribution_is_built(ws, wheels, tmp_path):
    wheels.add("src")
    project = tmp_path / "src-1"
    project.mkdir()
    wheel = Path(shutil.move(next(wheels.folder.iterdir()), project)).name
    (project / "pyproject.toml").write_text('[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]')
    (project / "b.py").write_text(
        f"import shutil\ndef build_wheel(to, *_, **__):\n shutil.copy({wheel!r}, to)\n return {wheel!r}"
    )
    with tarfile.open(wheels.folder / "src-1.tar.gz", "w:gz") as archive:
        archive.add(project, "src-1")
    ws.write({"lock.txt": "src==1", "BUILD": build_file(t=["@pypi//src"])})
    assert ws.run("test", "//:t", "--test_output=all").seen == ["//:t src=1"]


def test_a_workspace_file_and_a_supplied_distribution(ws, wheels):
    wheels.add("lib")
    wheels.add("loose", "3", requires=["needed"])
    wheels.add("needed")
    (ws.root / "MODULE.bazel").unlink()
    ws.write(
        {
            "WORKSPACE": """
                load("@rules_python//python:pip.bzl", "pip_parse")
                pip_parse(name = "deps", requirements_by_platform = {"//:lock.txt": "linux_*", "//:no": "windows_*"})
                load("@deps//:requirements.bzl", "install_deps")
                install_deps()
            """,
            "minibuild.toml": '[repositories]\nloose_archive = {distribution = "loose"}',
            "lock.txt": "-r more/lock.txt",
            "more/lock.txt": "lib==1",
            "BUILD": build_file(t=["@deps_lib//:pkg", "@loose_archive//any/thing:at_all"]),
        }
    )
    assert ws.run("test", "//:t", "--test_output=all").seen == ["//:t lib=1 loose=3 needed=1"]
    wheels.add("loose", "4")
    assert ws.run("test", "//:t").verdicts == {"//:t": "cached PASSED"}


def test_each_test_gets_its_version_and_that_lock(ws, wheels, tmp_path):
    ours = "{}.{}".format(*sys.version_info)
    others = (f"3.{minor}" for minor in range(9, 15) if minor != sys.version_info.minor)
    found = next(filter(None, (find_version(v, os.environ, Records(str(tmp_path / "memos"))) for v in others)), None)
    if found is None:
        pytest.skip("this machine has only one Python")
    other = "{}.{}".format(*found.version)
    ws.env["PATH"] += os.pathsep + os.path.dirname(found.base_executable)
    wheels.add("lib", ours)
    wheels.add("lib", other)
    ws.write(
        {
            "MODULE.bazel": f"""
                python = use_extension("@rules_python//python/extensions:python.bzl", "python")
                python.toolchain(python_version = "{other}", is_default = True)
                python.toolchain(python_version = "{ours}")
                pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
                [pip.parse(hub_name = "pypi", python_version = v, requirements_lock = v) for v in {[ours, other]}]
            """,
            ours: f"lib=={ours}",
            other: f"lib=={other}",
            "BUILD": f"""
                load("@python_versions//{ours}:defs.bzl", ours_test = "py_test")
                LIB = select({{"@rules_python//python/config_settings:is_python_{ours}": ["@pypi//lib"]}})
                py_library(name = "only_ours", deps = LIB, tags = ["manual"])
                py_test(name = "t", srcs = ["t.py"], deps = ["@pypi//lib"])
                ours_test(name = "u", srcs = ["t.py"], main = "t.py", deps = [":only_ours"])
            """,
            "t.py": "import sys, lib; print('SEEN', '%d.%d' % sys.version_info[:2], lib.VERSION)",
        }
    )
    assert ws.run("test", "//...", "--test_output=all").seen == sorted([f"{ours} {ours}", f"{other} {other}"])
    pinned = ws.run("test", "//:t", "--test_output=all", f"--python={ws.env['VIRTUAL_ENV']}")
    assert pinned.seen == [f"{ours} {ours}"]
    assert f"instead of {other}." in pinned.err


def test_a_missing_version_is_reported_once(ws):
    rule = 'py_test(name = "{}", srcs = ["t.py"], main = "t.py", python_version = "3.99")\n'
    ws.write({"BUILD": rule.format("a") + rule.format("b"), "t.py": ""})
    assert ws.run("test", "//...").err.count("instead of 3.99, which this machine lacks.") == 1


def test_aspect_rules_run_pytest(ws):
    ws.write(
        {
            "BUILD": """
                load("@aspect_rules_py//py:defs.bzl", "py_pytest_main", "py_test")
                py_pytest_main(name = "__test__")
                py_test(name = "a", srcs = ["good_test.py", ":__test__"], main = ":__test__.py", deps = [":__test__"])
                py_test(name = "b", srcs = ["bad_test.py"], pytest_main = True, package_collisions = "warning")
                py_test(name = "c", srcs = ["good_test.py"], pytest_main = True)
            """,
            "good_test.py": "def test_it(): pass",
            "bad_test.py": "def test_it(): assert False",
        }
    )
    assert ws.run("test", "//...", code=3).verdicts == {"//:a": "PASSED", "//:b": "FAILED", "//:c": "PASSED"}


def test_installing_during_analysis_fails_loudly_and_heeds_markers(ws, wheels):
    ws.write(
        {
            "lock.txt": "absent==1\nwin==1 ; os_name == 'nt'",
            "a/BUILD": 'filegroup(name = "a", srcs = ["@pypi//absent:whl"])',
            "b/BUILD": 'filegroup(name = "b", srcs = ["@pypi//win:whl", "@pypi//win:data", "@pypi//win"])',
        }
    )
    assert "cannot install absent==1" in ws.run("build", "//a/...", code=1).err
    assert "Installing" not in ws.run("build", "//b").err


def test_an_index_over_http(ws, wheels, tmp_path):
    checksum = wheels.add("lib")
    (tmp_path / "index").mkdir()
    wheels.folder.rename(tmp_path / "index/lib")  # The server's listing of a folder is a valid page of an index.
    del ws.env["PIP_NO_INDEX"], ws.env["PIP_FIND_LINKS"]
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            lock = f"--index-url http://127.0.0.1:{server.server_port}\nlib==1 --hash={checksum}"
            ws.write({"lock.txt": lock, "BUILD": build_file(t=["@pypi//lib"])})
            assert ws.run("test", "//:t", "--test_output=all").seen == ["//:t lib=1"]
        finally:
            server.shutdown()


def test_a_workspace_file_registers_a_version(ws):
    (ws.root / "MODULE.bazel").unlink(missing_ok=True)
    ws.write(
        {
            "WORKSPACE": """
                load("@rules_python//python:repositories.bzl", "py_repositories", "python_register_toolchains")
                py_repositories()
                python_register_toolchains(name = "python_new", python_version = "3.99")
            """,
            "BUILD": 'py_test(name = "t", srcs = ["t.py"], imports = ["/absolute"])',
            "t.py": "import sys; assert '/absolute' not in sys.path",
        }
    )
    err = ws.run("test", "//:t").err
    assert "instead of 3.99, which this machine lacks." in err
    assert "in attribute 'imports' of //:t: ignoring the absolute path '/absolute'" in err


def test_a_changed_lock_picks_the_tests_that_get_something_else_from_it(ws, wheels):
    wheels.add("top", requires=["low"])
    for name, version in (("low", "1"), ("low", "2"), ("other", "1")):
        wheels.add(name, version)
    ws.write({"lock.txt": "top==1\nlow==1\nother==1", "BUILD": build_file(a=["@pypi//top"], b=["@pypi//other"])})
    script = "git init -q && git add -A && git -c user.name=n -c user.email=n@example.org commit -qm First"
    subprocess.run(script, shell=True, cwd=ws.root, check=True)
    ws.write({"lock.txt": "# A comment.\ntop==1\nlow==1\nother==1"})
    assert (ws.run("test", "//...", "--changed_since=HEAD").verdicts, installed(ws)) == ({}, {})
    ws.write({"lock.txt": "top==1\nlow==2\nother==1"})
    result = ws.run("test", "//...", "--changed_since=HEAD")
    assert result.verdicts == {"//:a": "PASSED"}
    assert "//:a differs from HEAD: the set of third-party packages changed" in result.err


@pytest.mark.parametrize(("isolate", "version"), [(True, 2), (False, 1)])
def test_another_modules_hub_of_the_same_name_is_its_own_or_warned_of(ws, wheels, isolate, version):
    wheels.add("lib", "1")
    wheels.add("lib", "2")
    root = (ws.root / "MODULE.bazel").read_text()
    ws.write(
        {
            "MODULE.bazel": root + 'bazel_dep(name = "kit")\nlocal_path_override(module_name = "kit", path = "../kit")',
            "lock.txt": "lib==1",
            "BUILD": build_file(a=["@pypi//lib"], b=["@kit"]),
            "../kit/MODULE.bazel": root.replace('"pip")', f'"pip", isolate = {isolate})'),
            "../kit/lock.txt": "lib==2",
            "../kit/BUILD": """
                load("@pypi//:requirements.bzl", "requirement")
                py_library(name = "kit", deps = [requirement("lib")], visibility = ["//visibility:public"])
            """,
        }
    )
    result = ws.run("test", "//:all", "--test_output=all")
    assert result.seen == ["//:a lib=1", f"//:b lib={version}"]
    assert ("this hub is not used" in result.err) is not isolate


def test_an_extension_of_the_workspace_can_declare_a_hub(ws, wheels):
    wheels.add("lib")
    extension = """
        load("@rules_python//python:pip.bzl", "pip_parse")
        deps = module_extension(lambda ctx: pip_parse(name = "own", requirements_lock = "//:lock.txt"))
    """
    module = 'use_repo(use_extension("//:deps.bzl", "deps"), "own")'
    ws.write(
        {"MODULE.bazel": module, "deps.bzl": extension, "lock.txt": "lib==1", "BUILD": build_file(a=["@own//lib"])}
    )
    assert ws.run("test", "//:a", "--test_output=all").seen == ["//:a lib=1"]
