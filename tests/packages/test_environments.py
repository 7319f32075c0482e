"""A program's environment is what pip would have made, is shared, and shows nothing that is outside its key."""

import json
import subprocess
import venv

import pytest

TOOL = {
    "tool/__init__.py": "def main(): import first_party; print('hello', first_party.NAME)",
    "tool-1.data/data/share/tool/rules.txt": "rules",
    "tool-1.data/scripts/native": "#!/bin/sh\necho native",
}


def venvs(ws):
    return sorted(path for path in (ws.root.parent / "cache").glob("minibuild/*/venvs/*") if path.is_dir())


@pytest.fixture
def own(ws):
    """The site-packages of the workspace's own environment."""
    venv.create(ws.root / ".venv", symlinks=True)
    del ws.env["VIRTUAL_ENV"]
    return next(ws.root.glob(".venv/lib/*/site-packages"))


def test_distributions_share_one_site_packages(ws, wheels):
    for name in ("blas", "fft"):
        wheels.add(name, files={"vendor/__init__.py": "", f"vendor/{name}/__init__.py": "", f"{name}.pth": "vendor"})
    source = """
        import os, sysconfig, vendor.blas, vendor.fft, blas
        assert os.path.isfile(os.path.realpath(vendor.blas.__path__[0]) + "/../fft/__init__.py")
        assert "pypi_311_fft" in vendor.fft.__file__
        assert vendor.__path__ == [sysconfig.get_path("purelib") + "/vendor"]
    """
    build = """
        py_test(name = "one", srcs = ["t.py"], main = "t.py", deps = ["@pypi//blas", "@pypi//fft"])
        py_test(name = "two", srcs = ["t.py"], main = "t.py", deps = ["@pypi//fft", "@pypi//blas"])
    """
    ws.write({"lock.txt": "blas==1\nfft==1", "t.py": source, "BUILD": build}).run("test", ":all")
    ws.run("test", ":all", "--nofork_tests")
    assert len(venvs(ws)) == 1


def test_scripts_data_and_record(ws, wheels):
    wheels.add("tool", files=TOOL, scripts="greet = tool:main")
    source = """
        import base64, hashlib, importlib.metadata, os, subprocess, sys, sysconfig
        for command in ("greet", sysconfig.get_path("scripts") + "/greet", "native"):
            print("SEEN", subprocess.check_output([command], text=True).strip())
        print("SEEN", open(sys.prefix + "/share/tool/rules.txt").read())
        outside = [file for file in importlib.metadata.files("tool") if file.parts[0] == ".."]
        for file in outside:
            checksum = hashlib.sha256(file.read_binary()).digest()
            assert base64.urlsafe_b64encode(checksum).rstrip(b"=").decode() == file.hash.value
        print("SEEN", len(outside))
    """
    build = """
        py_test(name = "t", srcs = ["t.py", "first_party.py"], deps = ["@pypi//tool"], env = {"PATH": "/usr/bin"})
    """
    ws.write({"lock.txt": "tool==1", "t.py": source, "first_party.py": "NAME = 'you'", "BUILD": build})
    assert ws.run("test", ":t", "--test_output=all").seen == ["3", "hello you", "hello you", "native", "rules"]


@pytest.mark.parametrize("damage", ["write", "replace", "add"])
def test_a_damaged_environment_is_made_again(ws, wheels, damage):
    wheels.add("lib")
    source = "import importlib.util, lib; assert lib.VERSION == '1' and not importlib.util.find_spec('added')"
    ws.write({"lock.txt": "lib==1", "t.py": source, "BUILD": 'py_test(name="t", srcs=["t.py"], deps=["@pypi//lib"])'})
    ws.run("test", ":t")
    [module] = venvs(ws)[0].glob("lib/*/site-packages/lib.py")
    if damage == "replace":
        module.unlink()
    (module.with_name("added.py") if damage == "add" else module).write_text("VERSION = '2'")
    ws.run("test", ":t", "--nocache_test_results")


def test_a_locks_pytest_takes_the_place_of_ours(ws, wheels):
    wheels.add("pytest", files={"pytest.py": "print('SEEN the locked pytest'); raise SystemExit(7)"})
    build = "[py_test(name = name, srcs = [name + '.py']) for name in ('t', 'plain')]"
    plain = "import importlib.util; assert not importlib.util.find_spec('pytest')"
    ws.write({"lock.txt": "pytest==1", "t.py": "def test_one(): pass", "plain.py": plain, "BUILD": build})
    result = ws.run("test", ":all", "--test_output=all", code=3)
    assert (result.seen, result.verdicts) == (["the locked pytest"], {"//:plain": "PASSED", "//:t": "FAILED"})

    result = ws.write({"lock.txt": "pytest==2"}).run("test", ":all", code=3)
    assert result.verdicts == {"//:plain": "PASSED", "//:t": "FAILED"}
    assert "tests without a dep on pytest get none" in result.err


def test_the_scripts_and_data_of_the_own_environment_are_in_the_key(ws, own):
    source = """
        import subprocess, sys
        print("SEEN", *(subprocess.check_output([name], text=True).strip() for name in ("greet", "native")))
        print("SEEN", open(sys.prefix + "/share/data.txt").read())
    """
    files = {".venv/bin/greet": f"#!{ws.root}/.venv/bin/python\nprint(1)", ".venv/bin/native": "#!/bin/sh\necho 1"}
    files |= {".venv/share/data.txt": "1"}
    metadata = {"entry_points.txt": "[console_scripts]\ngreet = a:b\n", "RECORD": "../../../bin/native,,\n"}
    ws.write({own / "a-1.dist-info" / name: text for name, text in metadata.items()})
    ws.write(files | {"t.py": source, "BUILD": 'py_test(name = "t", srcs = ["t.py"])'})
    seen = [ws.run("test", ":t", "--test_output=all").seen]
    for name, text in files.items():
        seen.append(
            ws.write({name: text[:-2] + text[-2:].replace("1", "2")}).run("test", ":t", "--test_output=all").seen
        )
    assert seen == [["1", "1 1"], ["1", "2 1"], ["1", "2 2"], ["2", "2 2"]]


@pytest.mark.only_at("namespaces", "landlock")
def test_the_rest_of_the_own_environment_is_hidden(ws, own):
    ws.write({".venv/bin/notes.txt": "", "t.py": f"open('{ws.root}/.venv/bin/notes.txt')"})
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])'}).run("test", ":t", code=3)


def test_installed_modules_are_compiled_once_and_not_in_place(ws, own):
    source = """
        import sys
        sys.addaudithook(lambda event, args: event == "compile" and "installed" in str(args[1]) and print("SEEN it"))
        import installed
    """
    ws.write({own / "installed.py": "", "t.py": source, "BUILD": 'py_test(name = "t", srcs = ["t.py"])'})
    runs = [ws.run("test", ":t", "--test_output=all", "--nocache_test_results").seen for _ in range(2)]
    assert runs == [["it"], []]
    assert [path.name for path in own.iterdir()] == ["installed.py"]


@pytest.mark.parametrize("origin", ["the workspace", "an index", "editable"])
def test_an_installed_copy_of_the_project_is_named(ws, own, origin):
    direct_url = {"url": ws.root.as_uri(), "dir_info": {"editable": origin == "editable"}}
    name = "direct_url.json" if origin != "an index" else "METADATA"
    ws.write({own / f"my_shop-1.dist-info/{name}": json.dumps(direct_url), "t.py": ""})
    ws.write({"pyproject.toml": "[project]\nname = 'My-Shop'", "BUILD": 'py_test(name = "t", srcs = ["t.py"])'})
    for _ in range(2):
        assert ("WARNING: a copy of my_shop is installed" in ws.run("test", ":t").err) == (origin != "editable")


def test_declared_dependencies_reach_the_tests_that_use_the_environment(ws):
    project = "[project]\ndependencies = ['{}']\n[tool.ruff]\nline-length = {}"
    files = {"pyproject.toml": project.format("a", 1), "uv.lock": "1", "requirements/test.txt": "a"}
    ws.write(files | {"t.py": "", "BUILD": 'py_test(name = "t", srcs = ["t.py"])'})
    for command in ("init -q", "add -A", "-c user.name=u -c user.email=u@example.com commit -qm one"):
        subprocess.run(["git", *command.split()], cwd=ws.root, check=True)

    def is_reached(change):
        return bool(ws.write(files | change).run("test", "//...", "--changed_since=HEAD").verdicts)

    assert not is_reached({"pyproject.toml": project.format("a", 2)})
    assert is_reached({"pyproject.toml": project.format("b", 1)})
    assert is_reached({"uv.lock": "2"})
    assert is_reached({"requirements/test.txt": "b"})
