"""What a project's tests see of the checkout, and the hints for one that fails for want of the rest."""

import os
import re

import pytest

from tests.conftest import contents
from tests.projects.conftest import PASSING, targets
from tests.selecting.test_changed_since import commit, git

LISTER = """
    import os

    def test_it():
        print()
        for folder, folders, files in os.walk("."):
            if folder == ".":
                folders[:] = {*folders} - {"__pycache__"}  # pytest has just made it.
            for path in (os.path.join(folder, name)[2:] for name in folders + files):
                if os.path.islink(path):
                    print("SEEN", path, "->", os.readlink(path))
                elif os.path.isfile(path):
                    print("SEEN", path + "*" * os.access(path, os.X_OK))
                elif not os.listdir(path):
                    print("SEEN", path + "/")
"""
CLUTTER = dict.fromkeys(
    (
        *("env/pyvenv.cfg", "env/bin/python", "env/test_theirs.py", ".tox/log", "cache/CACHEDIR.TAG"),
        *("node_modules/x.js", "pkg/__pycache__/a.pyc", ".coverage"),
    ),
    "",
)


def seen(project):
    """Leaves out the two files that every project here has."""
    result = project.write({"test_list.py": LISTER}).run("test", "test_list.py", "--test_output=all", "--test_arg=-s")
    return {*result.seen} - {"pyproject.toml", "test_list.py"}


def test_tests_see_what_git_does_not_ignore_and_what_was_built_in_packages(project):
    ignored = ("secret", "out/data", "pkg/_version.py", "pkg/static/a.js", "fast.so", "forced", "local")
    project.write({".gitignore": "secret\nout\n_version.py\nstatic\n*.so\nforced\ncache\nnode_modules\n"})
    project.write({**CLUTTER, **dict.fromkeys(ignored, ""), "pkg/__init__.py": "", "tool": "#!/bin/sh\n"})
    git(project.root, "init")
    git(project.root, "add", "-f", "forced")
    project.write({".git/info/exclude": "local", "sample/pyvenv.cfg": ""})
    built = {"pkg/_version.py", "pkg/static/a.js", "fast.so"}
    assert seen(project) == {".gitignore", "forced", "pkg/__init__.py", "sample/pyvenv.cfg", "tool*", *built}


def test_without_git_they_see_all_but_environments_and_caches(project):
    project.write({**CLUTTER, ".gitignore": "secret", "secret": "", "pkg/a.py": ""})
    assert seen(project) == {".gitignore", "secret", "pkg/a.py"}


def test_links_and_empty_folders(project):
    project.write({"data/file": "", "../outside/file": ""})
    (project.root / "empty/too").mkdir(parents=True)
    kept = {"to_file": "data/file", "to_folder": "data", "data/up": "..", "dangling": "gone", "loop": "loop"}
    for name, target in {**kept, "far_file": "../outside/file", "far_folder": "../outside"}.items():
        (project.root / name).symlink_to(target)
    assert seen(project) == {"data/file", "empty/too/", "far_file", *(f"{a} -> {b}" for a, b in kept.items())}


def test_a_link_that_spells_out_a_folder_of_the_project_stays_inside(project):
    project.write({"data/file": "", "sub/file": ""})
    (project.root / "sub/whole").symlink_to(project.root / "data")
    (project.root / "sub/round").symlink_to("../../ws/data")
    assert seen(project) == {"data/file", "sub/file", "sub/whole -> ../data", "sub/round -> ../data"}


def test_the_next_command_follows_every_file_that_decides_what_git_ignores(project):
    git(project.write({"sub/test_a.py": PASSING}).root.parent, "init")
    for place in ("sub/.gitignore", "../.gitignore", "../.git/info/exclude", "../home/.config/git/ignore"):
        assert project.run("test").verdicts
        project.run("test")
        assert not project.write({place: "test_a.py"}).run("test", code=4).verdicts, place
        project.write({place: ""})


def test_a_project_inside_a_checkout_goes_by_it_unless_it_is_ignored_whole(project):
    project.write({"test_a.py": "", "test_b.py": "", "../.gitignore": "test_b.py"})
    git(project.root.parent, "init")
    assert targets(project) == ["//:test_a"]
    assert targets(project.write({"../.gitignore": "ws"})) == ["//:test_a", "//:test_b"]


def test_a_nested_checkout_has_its_own_rules(project):
    project.write({"sub/test_a.py": "", "sub/test_b.py": "", "sub/.gitignore": "test_b.py"})
    commit(project.root / "sub")
    git(project.root, "init")
    assert targets(project) == ["//sub:test_a"]


def test_pytests_configuration_counts_even_if_git_ignores_it(project):
    project.write({".gitignore": "pytest.ini", "pytest.ini": "[pytest]\npython_functions = check"})
    git(project.write({"test_a.py": "def check():\n    pass"}).root, "init")
    assert project.run("test").verdicts == {"//:test_a": "PASSED"}


def test_the_checkout_is_never_written(project):
    source = """
        import os, pathlib

        def test_it():
            pathlib.Path("data").write_text("changed")
            pathlib.Path(__file__).with_name("new").write_text("")
            os.remove("pyproject.toml")
    """
    before = contents(project.write({"test_a.py": source, "data": "kept"}).root)
    project.run("test")
    assert contents(project.root) == before and (project.root / "data").read_text() == "kept"
    assert {*os.listdir(project.root)} - before == {"minibuild-bin", "minibuild-testlogs"}


def hints(result):
    return re.findall(r"^  ((?:the checkout has|to give it|its sandbox|\w+ is not on the path).*)", result.err, re.M)


@pytest.mark.parametrize(
    ("use", "missing"), [("open('out/deep/data')", "out/"), ("subprocess.run(['git', 'status'], check=True)", ".git/")]
)
def test_the_hint_for_a_missing_file_works_when_followed(project, use, missing):
    files = {".gitignore": "out\nit", "it": "", "out/deep/data": "", "out/deep/BUILD": ""}
    git(project.write({**files, "t/test_a.py": f"import subprocess\ndef test_it():\n    {use}"}).root, "init")
    why, fix = hints(project.run("test", code=3))
    assert why.startswith(f"the checkout has {missing}, but")
    setting, table = re.fullmatch(r"to give it to this test, add (.*) under (.*) in pyproject.toml", fix).groups()
    project.write({"pyproject.toml": f"{table}\n{setting}"}).run("test")


def test_a_file_that_the_test_was_given_gets_no_hint(project):
    project.write({".gitignore": "data", "data": "", "pyproject.toml": '[tool.minibuild.tests."**"]\ndata = ["data"]'})
    git(project.write({"test_a.py": "assert open('data').read(), 'data'"}).root, "init")
    assert hints(project.run("test", code=3)) == []


def test_the_hint_for_a_module_that_is_not_on_the_path_works_when_followed(project):
    project.write({"src/app/__init__.py": "", "t/test_a.py": f"import app\n{PASSING}"})
    [hint] = hints(project.run("test", code=3))
    setting = re.fullmatch("app is not on the path: .* or add (.*) to pytest's configuration", hint)[1]
    project.write({"pyproject.toml": f"[tool.pytest.ini_options]\n{setting}"}).run("test")


@pytest.mark.only_at("namespaces")
def test_a_closed_network_gets_a_hint_and_an_open_one_none(project):
    source = "import errno, os\ndef test_it():\n    raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))"
    table = '[tool.minibuild.tests."test_open.py"]\ntags = ["requires-network"]'
    project.write({"test_closed.py": source, "test_open.py": source, "pyproject.toml": table})
    place = '[tool.minibuild.tests."test_closed.py"] in pyproject.toml'
    expected = f'its sandbox has no network: add tags = ["requires-network"] under {place}'
    assert hints(project.run("test", code=3)) == [expected]
