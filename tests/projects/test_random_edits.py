"""After any edits, a project's cached results equal those of a run from an empty cache."""

import dataclasses
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.projects.conftest import ran

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))
STEPS = 8
FOLDERS = [f"data/{name}" for name in "abcdef"]
NAMES = ["x", "y", "sub/x"]

# A test prints what it finds, so a stale pass shows even where the verdict would be the same.
PROBES = """
    import os, shutil, subprocess

    def opened(path):
        return open(path).read()

    def examined(path):
        return os.path.isdir(path) or (os.path.getsize(path), os.access(path, os.X_OK))

    def listed(path):
        return sorted((entry.name, entry.is_symlink()) for entry in os.scandir(os.path.dirname(path)))

    def by_child(path):
        return subprocess.run(["cat", path], capture_output=True, text=True).stdout

    def renamed(path):
        os.rename(path, path + ".old")
        return opened(path + ".old")

    def removed(path):
        text = opened(path)
        shutil.rmtree(os.path.dirname(path))
        return text

    def probe(way, path):
        try:
            found = globals()[way](path)
        except OSError as error:
            found = type(error).__name__
        print("\\nSEEN", way, path, repr(found))
        assert "bad" not in repr(found)
"""
WAYS = ["opened", "examined", "listed", "by_child", "renamed", "removed"]


def clear(path):
    """Makes room for a new entry."""
    for parent in path.parents:
        if parent.is_symlink() or parent.is_file():
            parent.unlink()
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def edit(root, rng):
    """Returns what it did."""
    files = sorted(path for path in root.glob("data/**/*") if path.is_file() and not path.is_symlink())
    old, new = rng.choice(files), root / rng.choice(FOLDERS) / rng.choice(NAMES)
    text = rng.choice(["bad", "ok", "ok", "ok", "ok", "ok"]) + str(rng.randrange(200))
    match kind := rng.choice(["edit", "edit", "add", "remove", "rename", "mode", "link", "folder"]):
        case "edit":
            old.write_text(text)
        case "remove" if len(files) > len(FOLDERS):
            old.unlink()
        case "rename":
            clear(new)
            old.rename(new) if old.is_file() else new.write_text(text)
        case "mode":
            old.chmod(old.stat().st_mode ^ 0o111)
        case "link":
            clear(new).symlink_to(os.path.relpath(old, new.parent))
        case "folder":
            clear(new).mkdir()
        case _:
            clear(new).write_text(text)
    return kind, str(old.relative_to(root)), str(new.relative_to(root))


def outcome(project):
    result = project.run("test", "--test_arg=-s", code=None)
    assert result.code in (0, 3), result.text
    found = {}
    for label, verdict in result.verdicts.items():
        log = Path(project.root, "minibuild-testlogs", label[2:].replace(":", "/"), "test.log").read_text()
        found[label] = verdict.removeprefix("cached "), [line for line in log.splitlines() if line.startswith("SEEN")]
    return found, ran(result)


@pytest.mark.only_at("namespaces")
@pytest.mark.parametrize("seed", range(EFFORT))
def test_cached_results_equal_those_from_an_empty_cache(project, tmp_path, seed):
    rng = random.Random(seed)
    project.write({"t/probes.py": PROBES, **{f"{folder}/{name}": "ok" for folder in FOLDERS for name in NAMES}})
    probes = [(way, f"{folder}/{rng.choice(NAMES)}") for way, folder in zip(rng.sample(WAYS, 6), FOLDERS, strict=True)]
    for number in range(3):
        calls = "".join(f"    probes.probe{each}\n" for each in probes[number::3])
        project.write({f"t/test_{number}.py": f"import probes\ndef test_it():\n{calls}"})
    # Only the runtime is kept in the other cache, since it takes long to make.
    fresh = dataclasses.replace(project, env=project.env | {"XDG_CACHE_HOME": str(tmp_path / "fresh")})
    steps, runs = [], 0
    outcome(project)
    for step in range(STEPS):
        steps += [edit(project.root, rng) for _ in range(2)]
        found, names = outcome(project)
        runs += len(names)
        shutil.rmtree(tmp_path / "fresh/minibuild/v1/results", ignore_errors=True)
        ignore = shutil.ignore_patterns("minibuild-*")
        fresh.root = shutil.copytree(project.root, tmp_path / f"copy{step}", symlinks=True, ignore=ignore)
        assert outcome(fresh) == (found, {"test_0", "test_1", "test_2"}), steps
    assert 0 < runs < 3 * STEPS, "the edits must leave both hits and misses"
