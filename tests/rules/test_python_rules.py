"""rules_python's attributes, providers, flags and load paths, and how programs start."""

import glob
import os
import sys

import pytest

MODULE = 'bazel_dep(name = "rules_python", version = "2.0.0")\n'
FLAG = "--@rules_python//python/config_settings:"


def seen(result):
    return sorted(line.partition("SEEN ")[2] for line in result.text.splitlines() if "SEEN " in line)


@pytest.mark.parametrize("fork", ["--fork_tests", "--nofork_tests"])
def test_the_main_files_folder_is_on_the_path_only_without_a_safe_path(ws, fork):
    ws.write(
        {
            "a/BUILD": """
                py_test(name = "t", srcs = ["t.py", "beside.py"])
                py_test(name = "unsafe", srcs = ["t.py", "beside.py"], main = "t.py", env = {"PYTHONSAFEPATH": ""})
            """,
            "a/beside.py": "",
            "a/t.py": """
                import importlib.util, os
                print("SEEN", os.environ["TEST_TARGET"], bool(importlib.util.find_spec("beside")))
            """,
        }
    )
    result = ws.run("test", "//...", "--test_output=all", fork)
    assert seen(result) == [f"//a:t {sys.version_info < (3, 11)}", "//a:unsafe True"]


def test_an_older_python_has_the_main_files_folder(ws):
    ws.write({"a/BUILD": 'py_test(name = "t", srcs = ["t.py", "b.py"])', "a/b.py": "", "a/t.py": "import b"})
    ws.env |= {"PYENV_ROOT": os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv"))}
    if not any(glob.glob(pattern) for pattern in (ws.env["PYENV_ROOT"] + "/versions/3.10*", "/usr/bin/python3.10")):
        pytest.skip("this machine has no Python 3.10")
    assert "1 test passes" in ws.run("test", "//a:t", "--python=3.10").out


def test_a_program_starts_from_its_runfiles_files_alone(ws):
    ws.write(
        {
            "defs.bzl": """
                def _impl(ctx):
                    copy = ctx.actions.declare_file("copy")
                    ctx.actions.symlink(output = copy, target_file = ctx.executable.program)
                    files = [f for f in ctx.attr.program.default_runfiles.files.to_list() if f.extension == "py"]
                    return [DefaultInfo(files = depset([copy]), runfiles = ctx.runfiles([copy] + files))]
                bare = rule(_impl, attrs = {"program": attr.label(executable = True, cfg = "target")})
            """,
            "BUILD": """
                load(":defs.bzl", "bare")
                py_binary(name = "p", srcs = ["p.py", "lib/word.py"], imports = ["lib"])
                bare(name = "bare", program = ":p")
                sh_test(name = "t", srcs = ["t.sh"], data = [":bare"])
            """,
            "lib/word.py": "print('SEEN word')",
            "p.py": "import word",
            "t.sh": "programs=(./copy)\n${programs[0]}",  # No #! line, and yet Bash.
        }
    )
    assert seen(ws.run("test", "//:t", "--test_output=all")) == ["word"]


def test_the_environment_and_path_of_a_test(ws):
    ws.write(
        {
            "BUILD": """
                py_test(name = "t", srcs = ["t.py"], env = {"MODE": "own"})
                sh_binary(name = "wrap", srcs = ["wrap.sh"])
            """,
            "t.py": "import os, sys; print('SEEN', os.environ['MODE'], sys.flags.optimize)",
            "wrap.sh": '#!/bin/sh\necho SEEN "$1"\nexec "$@"',
        }
    )
    test = ("test", "//:t", "--test_output=all", "--test_env=MODE=flag")
    assert seen(ws.run(*test, "--run_under=//:wrap")) == ["./t", "own 0"]
    assert seen(ws.run(*test, "--test_env=RULES_PYTHON_ADDITIONAL_INTERPRETER_ARGS=-B -OO")) == ["own 2"]
    assert seen(ws.run("run", "//:t", "--test_env=MODE=flag")) == ["own 0"]


def test_providers(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE,
            "defs.bzl": """
                load("@rules_python//python:py_executable_info.bzl", "PyExecutableInfo")
                load("@rules_python//python/api:api.bzl", "py_common")
                def names(files):
                    return sorted([file.basename for file in files.to_list()])
                def _impl(ctx):
                    info = py_common.get(ctx).merge_py_infos([], direct = [ctx.attr.of[PyInfo]])
                    main = ctx.attr.of[PyExecutableInfo].main.basename
                    print("SEEN", main, names(info.direct_original_sources), names(info.transitive_original_sources))
                    print("SEEN stubs", names(info.transitive_pyi_files))
                look = rule(_impl, attrs = {"of": attr.label()})
            """,
            "BUILD": """
                load(":defs.bzl", "look")
                py_library(name = "types", srcs = ["types.py"])
                py_library(name = "lib", srcs = ["lib.py"], pyi_srcs = ["lib.pyi"], pyi_deps = [":types"])
                py_binary(name = "p", srcs = ["p.py"], deps = [":lib"])
                look(name = "look", of = ":p")
                java_library(name = "foreign")
                py_test(name = "t", srcs = ["t.py"], pyi_deps = [":foreign"])
                look(name = "blind", of = ":t", testonly = True)
                filegroup(name = "zip", srcs = [":p"], output_group = "python_zip_file")
            """,
            **dict.fromkeys(("types.py", "lib.py", "lib.pyi", "p.py", "t.py"), ""),
        }
    )
    assert seen(ws.run("build", "//:look")) == ['p.py ["p.py"] ["lib.py", "p.py"]', 'stubs ["lib.pyi", "types.py"]']
    ws.run("test", "//:t")
    assert "java_library" in ws.error("build", "//:blind")
    assert "zip files" in ws.error("build", "//:zip")


def test_the_interpreter_as_a_toolchain_and_a_tool(ws):
    version = "{}.{}".format(*sys.version_info)
    ws.write(
        {
            "MODULE.bazel": MODULE
            + 'python = use_extension("@rules_python//python/extensions:python.bzl", "python")\n'
            + f'python.toolchain(python_version = "{version}")\n'
            + f'use_repo(python, snake = "python_{version.replace(".", "_")}")\n',
            "BUILD": """
                CURRENT = ["@rules_python//python:current_py_toolchain"]
                genrule(name = "a", outs = ["a.txt"], cmd = "$(PYTHON3) -c 'print(6)' > $@", toolchains = CURRENT)
                genrule(name = "b", outs = ["b.txt"], cmd = "$(location @snake//:python3) -c 'print(7)' > $@",
                        tools = ["@snake//:python3"])
                py_test(name = "t", srcs = ["t.py"], data = ["a.txt", "b.txt"], toolchains = CURRENT,
                        args = ["$(PYTHON3_ROOTPATH)"])
            """,
            "t.py": """
                import subprocess, sys
                code = "print('SEEN', int(open('a.txt').read()) * int(open('b.txt').read()))"
                subprocess.run([sys.argv[1], "-c", code], check=True)
            """,
        }
    )
    assert seen(ws.run("test", "//:t", "--test_output=all")) == ["42"]


def test_who_decides_on_init_files(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE,
            "a/BUILD": 'py_test(name = "t", srcs = ["t.py"])',
            "a/t.py": "import os; print('SEEN', os.path.exists('a/__init__.py'))",
        }
    )
    test, flag = ("test", "//a:t", "--test_output=all"), f"{FLAG}incompatible_default_to_explicit_init_py"
    assert seen(ws.run(*test)) == ["True"]
    assert seen(ws.run(*test, flag)) == ["False"]
    tag = 'use_extension("@rules_python//python/extensions:config.bzl", "config").explicit_init_py(default = False)'
    ws.write({"MODULE.bazel": MODULE + tag})
    assert seen(ws.run(*test, flag, "--nocache_test_results")) == ["True"]


def test_the_default_version_from_a_pyproject(ws):
    extension = 'use_extension("@rules_python//python/extensions:python.bzl", "python")'
    ws.write(
        {
            "MODULE.bazel": f'{MODULE}{extension}.defaults(pyproject_toml = "//:pyproject.toml")',
            "BUILD": 'load("@pythons_hub//:versions.bzl", "DEFAULT_PYTHON_VERSION")\n'
            'print("SEEN", DEFAULT_PYTHON_VERSION)\nfilegroup(name = "x")',
            "pyproject.toml": '[project]\nrequires-python = "==3.13.1"',
        }
    )
    assert seen(ws.run("build", "//:x")) == ["3.13.1"]
    ws.write({"pyproject.toml": '[project]\nrequires-python = ">=3.9"'})
    assert "needs one exact version, not '>=3.9'" in ws.error("build", "//:x")


def test_what_has_no_effect_gets_a_warning(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE,
            "BUILD": """
                py_test(name = "t", srcs = ["t.py"], precompile_source_retention = "omit_source")
                genrule(name = "g", outs = ["g.txt"], stamp = 1, cmd = "cat bazel-out/stable-status.txt > $@ || true")
            """,
            "t.py": "",
        }
    )
    assert "WARNING" not in ws.run("test", "//:t", f"{FLAG}py_freethreaded=no").err
    text = ws.run("test", "//...", f"{FLAG}precompile=enabled", f"{FLAG}py_freethreaded=yes").err
    assert all(part in text for part in ('"omit_source" has no effect', "python3.13t", "//:g is stamped"))
    extension = 'use_extension("@rules_python//python/extensions:python.bzl", "python")'
    ws.write({"MODULE.bazel": f'{MODULE}{extension}.single_version_override(python_version = "3.9.1", urls = ["x"])'})
    assert "python.single_version_override describes is not used" in ws.run("test", "//:t").err


def test_eggs_generated_sources_and_dictionaries_as_lists(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE,
            "BUILD": """
                load("@rules_python//python:features.bzl", "features")
                load("@rules_python//python:py_import.bzl", "py_import")
                load("@rules_python//python/config_settings:transition.bzl", "py_test")
                genrule(name = "lay", srcs = ["yolk.py"], outs = ["x.egg"], cmd = "python3 -m zipfile -c $@ $<")
                py_import(name = "egg", srcs = ["x.egg"])
                filegroup(name = "code", srcs = ["t.py"], data = ["word.txt"])
                py_test(name = "t", srcs = [":code"], deps = {":egg": features.precompile})
            """,
            "yolk.py": "",
            "word.txt": "word",
            "t.py": "import yolk; print('SEEN', open('word.txt').read())",
        }
    )
    assert seen(ws.run("test", "//:t", "--test_output=all")) == ["word"]


def test_a_bash_launcher_gives_a_script_rlocation(ws):
    ws.write(
        {
            "BUILD": 'sh_test(name = "t", srcs = ["t.sh"], data = ["word.txt"], use_bash_launcher = True)',
            "t.sh": '#!/bin/bash\necho SEEN "$(cat "$(rlocation ws/word.txt)")"',
            "word.txt": "word",
        }
    )
    assert seen(ws.run("test", "//:t", "--test_output=all")) == ["word"]


def test_nobuild_runs_nothing_and_records_nothing(ws):
    ws.write({"BUILD": 'genrule(name = "g", outs = ["o"], cmd = "exit 1")\nsh_test(name = "t", srcs = ["o"])'})
    ws.run("build", "--nobuild", "//...")
    ws.run("build", "//...", code=1)
    assert "--nobuild stops" in ws.error("test", "--nobuild", "//:t")


def test_config_settings_reach_the_deps(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE + 'bazel_dep(name = "bazel_skylib", version = "1.7.1")',
            "BUILD": """
                load("@bazel_skylib//rules:common_settings.bzl", "bool_flag")
                bool_flag(name = "new", build_setting_default = False)
                config_setting(name = "is_new", flag_values = {":new": "true"})
                config_setting(name = "is_opt", values = {"compilation_mode": "opt"})
                py_library(name = "lib", data = select({":is_new": ["new.txt"], "//conditions:default": []}) +
                                                select({":is_opt": ["opt.txt"], "//conditions:default": []}))
                [py_test(name = name, srcs = ["t.py"], main = "t.py", deps = [":lib"], config_settings = settings)
                 for name, settings in {
                    "flag": {":new": "True", "//command_line_option:compilation_mode": "INHERIT"},
                    "option": select({"//conditions:default": {"//command_line_option:compilation_mode": "opt"}}),
                    "wrong": {":new": "perhaps"},
                }.items()]
            """,
            **dict.fromkeys(("new.txt", "opt.txt"), ""),
            "t.py": "import glob, os; print('SEEN', os.environ['TEST_TARGET'], *glob.glob('*.txt'))",
        }
    )
    assert seen(ws.run("test", ":flag", ":option", "--test_output=all")) == ["//:flag new.txt", "//:option opt.txt"]
    assert "cannot set //:new: expected True or False, but got 'perhaps'" in ws.error("test", ":wrong")


def test_rules_find_python_and_bash_as_toolchains(ws):
    ws.write(
        {
            "MODULE.bazel": MODULE,
            "defs.bzl": """
                PYTHON = "@rules_python//python:toolchain_type"
                TOOLS = "@rules_python//python:exec_tools_toolchain_type"
                SHELL = "@bazel_tools//tools/sh:toolchain_type"
                def _impl(ctx):
                    word, runtime = ctx.actions.declare_file("word"), ctx.toolchains[PYTHON].py3_runtime
                    ctx.actions.run(
                        executable = ctx.toolchains[TOOLS].exec_tools.exec_interpreter[DefaultInfo].files_to_run,
                        arguments = ["-c", "open(%r, 'w').write('print(\\\\'SEEN\\\\', 6 * 7)')" % word.path],
                        outputs = [word],
                    )
                    text = "#!%s\\n%s word" % (ctx.toolchains[SHELL].path, runtime.interpreter.short_path)
                    ctx.actions.write(ctx.outputs.executable, text, is_executable = True)
                    return [DefaultInfo(runfiles = ctx.runfiles([word], runtime.files))]
                own_test = rule(_impl, test = True, toolchains = [PYTHON, TOOLS, SHELL])
            """,
            "BUILD": 'load(":defs.bzl", "own_test")\nown_test(name = "t")',
        }
    )
    result = ws.run("test", "//:t", "--test_output=all")
    assert seen(result) == ["42"] and "WARNING" not in result.err


def test_unmet_needs_come_with_what_to_do(ws):
    ws.write(
        {
            "BUILD": """
                py_test(name = "t", srcs = ["t.py"], tags = ["requires-fakeroot"])
                sh_test(name = "u", srcs = ["t.py"], target_compatible_with = ["@platforms//os:windows"])
                java_test(name = "v")
            """,
            "t.py": "",
        }
    )
    result = ws.run("test", "//...")
    assert "//:t is tagged requires-fakeroot" in result.err
    assert "which lacks @platforms//os:windows; if this machine has that, name a platform" in result.out
    assert 'java_test targets; leave it to Bazel: add tags = ["bazel-only"], and pass' in result.out
