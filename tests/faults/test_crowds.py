"""Commands stay right while others, eviction and the user's editor are at work on the same files."""

import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from minibuild.cache.eviction import evict
from minibuild.cache.results import Results
from tests.conftest import Result

WAIT = "touch {0}/reached; while [ ! -e {0}/go ]; do sleep 0.01; done"


def wait_for(path, command):
    while not path.exists():
        assert command.poll() is None, command.communicate()
        time.sleep(0.01)


@pytest.mark.empty_cache
def test_eight_commands_share_a_cache_that_is_being_emptied(ws, sample, tmp_path):
    """Five are in one checkout, and three have one each."""
    others = [type(sample)(replace(ws, root=tmp_path / f"ws{n}").write({"WORKSPACE": ""})) for n in range(3)]
    done, removed = threading.Event(), []

    def collect():
        while not done.wait(0.02):  # What `cache gc --cache_size=0` does, without a process to start each time.
            removed.extend(evict(f"{ws.env['XDG_CACHE_HOME']}/minibuild/v1", 0).removed)

    def work(number):
        own = sample if number < 5 else others[number - 5]
        for turn in range(2):
            if own is not sample:
                own.say("bad" if (number + turn) % 2 else "good")
            flags = [["--nocache_test_results"], ["--runs_per_test=2"], ["--cache_size=0"], []][(number + turn) % 4]
            own.check(own.ws.run("test", "//...", *flags, code=None))

    with ThreadPoolExecutor(9) as pool:
        collector = pool.submit(collect)
        try:
            list(pool.map(work, range(8)))
        finally:
            done.set()
        collector.result()
    assert {entry.kind for entry in removed} >= {"memos", "blobs", "workspaces"}
    sample.check(ws.run("test", "//..."), see=lambda path: path)


def test_an_output_that_another_command_replaced_is_not_taken_for_ones_own(ws, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    rules = """
        genrule(name = "f", outs = ["f.txt"], cmd = "echo $(FLAVOUR) > $@")
        genrule(name = "slow", srcs = ["f.txt"], outs = ["slow.txt"], cmd = "%s; touch $@")
    """
    ws.write({"BUILD": rules % WAIT.format(shared)})
    first = ["build", ":f", ":slow", "--define=FLAVOUR=first", f"--sandbox_writable_path={shared}"]
    with ws.start(*first) as command:
        wait_for(shared / "reached", command)
        ws.run("build", ":f", "--define=FLAVOUR=second")
        (shared / "go").touch()
        command.communicate()
    assert command.returncode == 0
    ws.run(*first)
    assert (ws.root / "minibuild-bin/f.txt").read_text() == "first\n"


def test_inputs_that_are_deleted_or_edited_in_mid_command(ws, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    rules = """
        sh_test(name = "first", srcs = ["first.sh"], size = "enormous")
        [sh_test(name = n, srcs = ["t.sh"], data = [n + ".txt"], size = "small") for n in ("deleted", "edited", "kept")]
    """
    originals = {"deleted.txt": "good 1", "edited.txt": "bad", "kept.txt": "good 2"}
    scripts = {"first.sh": f"#!/bin/sh\n{WAIT.format(shared)}", "t.sh": "#!/bin/sh\ngrep good *.txt"}
    ws.write({"BUILD": rules, **scripts, **originals})
    arguments = ["test", "//...", "--jobs=1", "--keep_going", f"--sandbox_writable_path={shared}"]
    with ws.start(*arguments) as command:
        wait_for(shared / "reached", command)
        (ws.root / "deleted.txt").unlink()
        ws.write({"edited.txt": "good for a moment"})
        (shared / "go").touch()
        out, err = command.communicate()
    assert command.returncode == 1 and f"cannot read the input {ws.root}/deleted.txt" in err
    passed = dict.fromkeys(("//:first", "//:edited", "//:kept"), "PASSED")
    assert Result(1, out, err).verdicts == passed | {"//:deleted": "FAILED TO BUILD"}
    ws.write(originals)
    cached = dict.fromkeys(("//:first", "//:kept"), "cached PASSED")
    assert ws.run(*arguments, code=3).verdicts == cached | {"//:deleted": "PASSED", "//:edited": "FAILED"}


def test_an_action_that_fails_takes_its_old_output_away(ws):
    ws.write({"BUILD": 'genrule(name = "g", srcs = ["in"], outs = ["out"], cmd = "grep good $< > $@")', "in": "good"})
    ws.run("build", ":g")
    assert (ws.root / "minibuild-bin/out").exists()
    ws.write({"in": "bad"}).run("build", ":g", code=1)
    assert not (ws.root / "minibuild-bin/out").exists()


def test_a_pass_stays_withdrawn_after_eviction(ws, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    ws.write({"BUILD": 'sh_test(name = "t", srcs = ["t.sh"])', "t.sh": f"#!/bin/sh\n[ ! -e {shared}/broken ]"})
    command = ["test", ":t", f"--sandbox_writable_path={shared}"]
    ws.run(*command, "--disk_cache=../disk")
    (shared / "broken").touch()
    ws.run(*command, "--nocache_test_results", code=3)
    ws.run("cache", "gc", "--cache_size=0")
    assert ws.run(*command, "--disk_cache=../disk", code=3).verdicts == {"//:t": "FAILED"}


def test_a_command_whose_journal_is_full_keeps_all_that_it_uses(tmp_path):
    running = Results(str(tmp_path))
    running.store.add_bytes(b"claimed")
    blob = (finished := Results(str(tmp_path))).store.add_bytes(b"claimed too late")
    finished.close(2**30)
    [journal] = (path for path in tmp_path.glob("uses/*.journal") if blob.digest[2:] not in path.read_text())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size, limits[1]))
    try:
        assert running.store.has(blob)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert evict(str(tmp_path), 0).removed == []
    running.close(2**30)
    assert len(evict(str(tmp_path), 0).removed) == 2
