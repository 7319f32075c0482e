"""What the digest of installed packages follows, and which editable installs a test may import."""

import os
import sys
import time

import pytest

PACKAGES = {"pkg/__init__.py": "V = 1", "pkg/data/x.txt": "x", "single.py": "", "pkg-1.dist-info/METADATA": "Name: pkg"}
KINDS = ["line", "code", "hook"] + ["entry point"] * (sys.version_info >= (3, 15))

# Shaped like the hook that setuptools writes for an editable install.
FINDER = """
import importlib.machinery, os, sys
MAPPING = {mapping!r}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.machinery.PathFinder.find_spec(name, [os.path.dirname(MAPPING[name])])
def install():
    sys.meta_path.append(Finder)
"""


def editable(kind, project, name="mine"):
    """Returns the files that make the package `name` in the folder `project` importable."""
    if kind == "line":
        return {f"{name}.pth": f"{project}\n"}
    if kind == "code":
        return {f"{name}.pth": f"import sys; sys.path.append({str(project)!r})\n"}
    hook = f"__editable___{name}_1_finder"
    suffix, line = (".pth", f"import {hook}; {hook}.install()") if kind == "hook" else (".start", f"{hook}:install")
    return {
        f"__editable__.{name}-1{suffix}": line,
        f"{hook}.py": FINDER.format(mapping={name: f"{project}/{name}"}),
    }


def can_import(machine, name, runfiles={}):  # noqa: B006
    main = f"import importlib.util; print(importlib.util.find_spec({name!r}) is not None)"
    machine.program({"ws/a/t.py": main, **runfiles}, roots=[])
    return machine.output() == "True"


def test_equal_environments_agree(machine):
    for name in ("one", "two"):
        noise = {"pkg-1.dist-info/RECORD": name, "pkg/__pycache__/x.pyc": name, "__pycache__/y.pyc": name}
        machine.environment(name, PACKAGES | noise)
    assert machine.installed("one").digest == machine.installed("two").digest


def edit_keeping_size_and_time(path):
    before = path.stat()
    path.write_text("V = 2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "edit in place": lambda site: edit_keeping_size_and_time(site / "pkg/__init__.py"),
    "edit a lone module": lambda site: (site / "single.py").write_text("x"),
    "make executable": lambda site: (site / "pkg/data/x.txt").chmod(0o755),
    "add an empty folder": lambda site: (site / "namespace").mkdir(),
    "add data named like bookkeeping": lambda site: (site / "pkg/RECORD").touch(),
    "add start-up code": lambda site: (site / "x.pth").write_text("import os"),
    "remove data": lambda site: (site / "pkg/data/x.txt").unlink(),
    "rename": lambda site: (site / "pkg").rename(site / "pkh"),
}


@pytest.mark.parametrize("pause", [0, 0.06], ids=["at once", "when remembered"])
def test_every_change_shows(machine, pause):
    site = machine.environment(files=PACKAGES)
    seen = set()
    for name, change in CHANGES.items():
        time.sleep(pause)
        seen.add(machine.installed().digest)
        change(site)
        assert machine.installed().digest not in seen, name


def test_links_are_followed_and_mounted(machine):
    site = machine.environment()
    machine.write(machine.root, {"store/linked/__init__.py": "1"})
    (site / "linked").symlink_to(machine.root / "store/linked")
    (site / "linked/cycle").symlink_to(".")
    (site / "everything").symlink_to("/")
    (site / "dangling").symlink_to("nowhere")
    os.mkfifo(site / "linked/pipe")
    before = machine.installed()
    assert before.folders == (str(site), str(machine.root / "store/linked"))
    machine.write(machine.root, {"store/linked/__init__.py": "2"})
    assert machine.installed().digest != before.digest


def test_a_path_that_code_only_mentions_is_not_mounted(machine):
    machine.write(machine.root, {"notes/x.py": ""})
    site = machine.environment(files={"x.pth": f"import os; os.environ['NOTES'] = '{machine.root}/notes'"})
    assert machine.installed().folders == (str(site),)


@pytest.mark.parametrize("kind", KINDS)
def test_all_that_an_editable_install_shows_is_in_the_key(machine, kind):
    for name in ("env", "other"):
        machine.write(machine.root / f"{name} project", {"mine/__init__.py": "", "docs/x.md": "", ".git/x.py": name})
        machine.environment(name, editable(kind, machine.root / f"{name} project"))
    before = machine.installed()
    assert before.digest == machine.installed("other").digest
    assert any(folder.startswith(str(machine.root / "env project")) for folder in before.folders)
    assert can_import(machine, "mine")
    for folder in before.folders:
        assert not f"{machine.root}/env project/.git/".startswith(f"{folder}/")
        machine.write(folder, {"data.txt": ""})
        assert machine.installed().digest != before.digest
        os.unlink(f"{folder}/data.txt")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("project", ["workspace", "workspace/src"])
def test_an_editable_install_of_the_workspace_leads_to_the_runfiles(machine, kind, project):
    machine.write(machine.root / project, {"mine/__init__.py": ""})
    site = machine.environment(files=editable(kind, machine.root / project))
    before = machine.installed()
    assert before.folders == (str(site),)
    assert not can_import(machine, "mine")
    machine.write(machine.root / project, {"mine/__init__.py": "edited = 1"})
    assert machine.installed().digest == before.digest
    assert can_import(machine, "mine", {f"{project.replace('workspace', 'ws')}/mine/__init__.py": ""})


def test_the_metadata_of_setup_py_develop_is_kept(machine):
    machine.write(machine.workspace, {"src/mine.egg-info/PKG-INFO": "Name: mine\nVersion: 4\n"})
    machine.environment(files={"mine.egg-link": f"{machine.workspace}/src\n../", "e.pth": f"{machine.workspace}/src"})
    machine.program({"ws/a/t.py": "import importlib.metadata; print(importlib.metadata.version('mine'))"})
    assert machine.output() == "4"


@pytest.mark.parametrize("count", [1, 101])
def test_the_neighbours_of_a_linked_file_are_hidden_or_in_the_key(machine, count):
    site = machine.environment()
    machine.write(machine.root / "store", {f"m{n}.py": "" for n in range(count)} | {"neighbour.txt": "1"})
    for n in range(count):
        (site / f"m{n}.py").symlink_to(machine.root / f"store/m{n}.py")
    before = machine.installed()
    machine.write(machine.root / "store", {"neighbour.txt": "2"})
    is_shown = str(machine.root / "store") in before.folders
    assert is_shown == (count > 100) == (machine.installed().digest != before.digest)
