"""After `kill -9` at any moment the next command is right, and nothing of the killed one is left."""

import fcntl
import os
import random
import shutil
import signal
import venv

import pytest

from minibuild.cache import temporaries

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))
MOMENTS = {"loading": 1, "set-up": 1, "staging": 2, "launching": 2, "storing": 3, "eviction": 2}
"""With the next, how often each stage is killed for one seed at one level. MINIBUILD_TEST_EFFORT=N takes N seeds."""
PROCESSES = {"building": 1, "testing": 1}
HANG = "if [ -e {0}/{1} ]; then setsid sleep 999 & touch {0}/reached; sleep 999; fi"


@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.parametrize("level", ["namespaces", "process"])
def test_a_kill_at_any_moment_leaves_nothing_and_the_next_run_is_right(rig, sample, ws, tmp_path, level, seed):
    (shared := tmp_path / "shared").mkdir()
    build = (ws.root / "BUILD").read_text().replace('"shell", ', '"shell", tags = ["gpu"], ')
    build = build.replace("cat $< > $@", f"echo half > $@; {HANG.format(shared, 'building')}; cat $< > $@")
    script = (ws.root / "shell.sh").read_text().replace("\n", f"\n{HANG.format(shared, 'testing')}\n", 1)
    ws.write({"shell.sh": script})
    command = [
        "test",
        "//...",
        f"--sandbox_level={level}",
        f"--sandbox_writable_path={shared}",
        "--local_devices=cuda:1",
    ]
    command += ["--disk_cache", rig.disk / "mirror"]
    chance, mounts = random.Random(f"{level} {seed}"), rig.mounts()
    edits = iter(range(1000))

    def prepare(stage):
        """Gives the stage work to do, and returns the command that does it."""
        number = next(edits)
        sample.say(f"{chance.choice(['good', 'good', 'bad'])} {number}")
        if stage in ("loading", "set-up"):
            ws.write({"BUILD": f"{build}# {number}"})
        if stage == "set-up":
            shutil.rmtree(rig.see(rig.disk / "cache"), ignore_errors=True)
        return [*command, "--cache_size=0"] if stage == "eviction" else command

    rig.run(*prepare("set-up"), moment=[None, 0], code=None)
    lengths = rig.stages | {"eviction": 200}
    stages = [stage for stage, count in (MOMENTS | PROCESSES).items() for _ in range(count)]
    chance.shuffle(stages)
    for stage in stages:
        before = sample.word
        if stage in PROCESSES:
            (shared / stage).touch()
            rig.run(*prepare(stage), kill_on=shared / "reached", code=-signal.SIGKILL)
            for name in (stage, "reached"):
                (shared / name).unlink()
        else:
            while rig.run(*prepare(stage), moment=[stage, chance.randint(1, lengths[stage])], code=None).code >= 0:
                lengths[stage] = rig.stages[stage]  # It ended before that moment came.
        if chance.random() < 0.3:
            sample.say(chance.choice([before, f"bad {next(edits)}"]))
        sample.check(rig.run(*command, code=None), rig.see)
        assert os.listdir(rig.see("/var/tmp")) == []
        assert rig.mounts() == mounts
        for lease in (tmp_path / "leases").iterdir():
            with open(lease) as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    rig.run("cache", "gc", "--disk_cache", rig.disk / "mirror")
    left = [path for pattern in (".tmp-*", "*.journal", "*.new") for path in rig.see(rig.disk).rglob(pattern)]
    assert left == []


def test_the_folders_of_a_killed_preloading_server_go_but_not_the_users_own(rig, ws, tmp_path, monkeypatch):

    monkeypatch.setattr(temporaries, "parent", lambda: str(rig.see("/var/tmp")))
    environment = tmp_path / "environment"

    venv.create(environment, symlinks=True)
    [site] = environment.glob("lib/*/site-packages")
    (site / "slow.py").write_text(f"import os, time\nos.mkdir('{tmp_path}/reached')\ntime.sleep(999)")
    ws.env["VIRTUAL_ENV"] = str(environment)
    ws.write({"minibuild.toml": 'preload = ["slow"]', "BUILD": 'py_test(name = "t", srcs = ["t.py"])'})
    ws.write({"t.py": "import slow"})
    rig.run("test", ":t", "--sandbox_level=process", kill_on=tmp_path / "reached", code=-signal.SIGKILL)
    assert len(os.listdir(rig.see("/var/tmp"))) == 3
    rig.see("/var/tmp/minibuild.0123456789/notes").mkdir(parents=True)
    ws.write({"t.py": ""})
    with temporaries.temporary_folder() as in_use:
        rig.run("test", ":t")
        assert os.path.isdir(in_use)
    assert os.listdir(rig.see("/var/tmp")) == ["minibuild.0123456789"]
