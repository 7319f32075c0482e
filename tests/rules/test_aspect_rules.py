"""aspect_rules_py's rules, in both of its major versions."""

LOADS = 'load("@aspect_rules_py//py:defs.bzl", "py_binary", "py_library", "py_pytest_test", "py_test", "resolutions")\n'


def write(ws, build, files):
    ws.write({"MODULE.bazel": 'bazel_dep(name = "aspect_rules_py", version = "2.0.0")', **files})
    ws.write({"a/BUILD": LOADS + "\n".join(map(str.strip, build.splitlines()))})


def test_variables_isolation_and_the_exposed_interpreter(ws):
    build = """
        py_test(name = "t", srcs = ["t.py", "beside.py"], args = ["False"], include_system_site_packages = False)
        py_test(name = "u", srcs = ["t.py", "beside.py"], main = "t.py", args = ["True"], isolated = False,
                expose_venv = True)
    """
    program = """
        import importlib.util, os, sys
        assert str(bool(importlib.util.find_spec("beside"))) == sys.argv[1]
        assert os.environ["BAZEL_TARGET"] == os.environ["TEST_TARGET"] == "//a:" + os.environ["BAZEL_TARGET_NAME"]
        assert os.path.samefile(os.environ["VIRTUAL_ENV"], sys.prefix)
    """
    write(ws, build, {"a/t.py": program, "a/beside.py": "WORD = 'beside'"})
    assert "2 tests pass" in ws.run("test", "//...").text
    assert ws.run("run", "//a:u.venv", "--", "-c", "from a.beside import WORD; print(WORD)").out == "beside\n"


def test_main_is_a_suffix_or_a_file_outside_srcs(ws):
    build = """
        py_library(name = "code", srcs = ["deep/inner.py", "deep/other.py"])
        py_binary(name = "suffix", srcs = [":code"], main = "inner.py")
        py_binary(name = "outside", srcs = [":code"], main = "outer.py")
    """
    write(ws, build, {"a/deep/inner.py": "print('inner')", "a/deep/other.py": "", "a/outer.py": "print('outer')"})
    assert [ws.run("run", f"//a:{name}").out for name in ("suffix", "outside")] == ["inner\n", "outer\n"]
    ws.write({"a/outer.py": "print('edited')"})
    assert ws.run("run", "//a:outside").out == "edited\n"


def test_virtual_deps_must_be_resolved(ws):
    build = """
        py_library(name = "user", virtual_deps = ["cow"])
        py_library(name = "cow", srcs = ["cow.py"], imports = ["."])
        py_test(name = "new", srcs = ["t.py"], deps = [":user", "cow"], resolutions = {"cow": ":cow"})
        py_test(name = "old", srcs = ["t.py"], deps = [":user"],
                resolutions = resolutions.from_requirements(["cow"]).override({"cow": ":cow"}))
        py_test(name = "none", srcs = ["t.py"], deps = [":user", ":cow"])
    """
    write(ws, build, {"a/cow.py": "", "a/t.py": "import cow"})
    ws.run("test", "//a:new", "//a:old")
    assert "nothing supplies its virtual deps: cow\n  add resolutions = " in ws.error("test", "//a:none")


def test_the_version_flag_and_the_older_name_of_dep_group(ws):
    build = """
        config_setting(name = "dev", flag_values = {"@aspect_rules_py//uv/private/constraints/venv": "dev"})
        py_library(name = "lib", data = select({":dev": ["dev.txt"]}))
        py_test(name = "t", srcs = ["t.py"], deps = [":lib"], venv = "dev",
                args = select({"@rules_python//python/config_settings:is_python_3.7": []}))
    """
    write(ws, build, {"a/dev.txt": "", "a/t.py": ""})
    ws.write({"MODULE.bazel": 'bazel_dep(name = "aspect_rules_py")\nbazel_dep(name = "rules_python")'})
    ws.run("build", "--nobuild", "//a:t", "--@aspect_rules_py//py:python_version=3.7")
    assert "is_python_3.7" in ws.error("build", "--nobuild", "//a:t")
