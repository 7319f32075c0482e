"""A full or read-only disk gives a run that works or a message with the fix, and never a wrong verdict."""

import itertools
import random
import shutil
from contextlib import suppress

FIX = "`minibuild cache gc --cache_size=0` empties the cache"
STAGES = {"set-up": 3, "loading": 2, "staging": 3, "launching": 8, "storing": 8}


def assert_refused(result):
    assert (result.code, result.verdicts) == (36, {}), result.text
    assert "No space left on device" in result.err and FIX in result.err and "FAIL" not in result.text, result.text


def test_a_disk_that_fills_at_any_moment(rig, sample, ws):
    # This action goes on after a write that failed.
    build = (ws.root / "BUILD").read_text().replace("> $@", "> $@ || true")
    chance, refusals = random.Random(0), 0
    rig.run("test", "//...", moment=[None, 0])
    lengths = dict(rig.stages)
    for number, stage in enumerate(stage for stage, count in STAGES.items() for _ in range(count)):
        sample.say(f"{chance.choice(['good', 'bad'])} {number}")
        ws.write({"BUILD": f"{build}# {number}"})
        if stage == "set-up":
            shutil.rmtree(rig.see(rig.disk / "cache"))
        result = rig.run("test", "//...", moment=[stage, chance.randint(1, lengths[stage])], fill=rig.disk, code=None)
        if result.code == 36:
            refusals += 1
            assert "No space left on device" in result.err and FIX in result.err, result.text
            assert sample.word.startswith("bad") or "FAIL" not in result.text
        else:
            sample.check(result)
            lengths[stage] = rig.stages[stage]
        rig.see(rig.disk / "ballast").unlink(missing_ok=True)
        sample.check(rig.run("test", "//...", code=None), rig.see)
    assert refusals > sum(STAGES.values()) / 2


def test_a_disk_that_is_full_already_and_the_fix_that_is_named(rig, sample, ws):
    def run_when_full(*args, folder=rig.disk):
        with suppress(OSError), open(rig.see(f"{folder}/ballast"), "ab", buffering=0) as file:
            file.write(bytes(33 << 20))
        return rig.run(*args, code=None)

    assert_refused(run_when_full("test", "//..."))
    rig.see(rig.disk / "ballast").unlink()
    # A sandbox that cannot be tried for want of room must not be remembered as one that does not work.
    for inodes in itertools.count(2):
        rig.remount("/var/tmp", f"nr_inodes={inodes}")
        if not (result := rig.run("test", "//...", code=None)).code:
            break
        assert_refused(result)
    assert inodes > 2 and "weaker sandbox" not in result.err
    rig.remount("/var/tmp", "nr_inodes=1000")
    assert_refused(run_when_full("test", "//...", "-t-", "--sandbox_level=process", folder="/var/tmp"))
    rig.see("/var/tmp/ballast").unlink()

    # An old output, so that emptying the cache frees more than a run needs.
    old = 'genrule(name = "g", outs = ["o"], cmd = "head -c 400000 /dev/zero > $@", tags = ["manual"])'
    ws.write({"old/BUILD": old})
    rig.run("build", "//old:g")
    rig.run("test", "//...", "-t-")  # The next use of a sandbox's folder frees its copy of that output.
    sample.say("good again")
    assert_refused(run_when_full("test", "//..."))
    assert run_when_full("cache", "gc", "--cache_size=0").out.endswith("leaving 0 B\n")
    sample.say("good at last")
    sample.check(rig.run("test", "//..."), rig.see)


def test_what_a_process_makes_while_the_disk_is_full_is_not_believed(rig, ws):
    rig.see(shared := rig.disk / "shared").mkdir()
    fill = f"[ -e {shared}/once ] || (touch {shared}/once; cat /dev/zero > {shared}/ballast) 2> /dev/null"
    ws.write({"BUILD": f'genrule(name = "g", outs = ["g.txt"], cmd = "{fill} || true; echo text > $@ || true")'})
    command = ["build", ":g", "--sandbox_level=process"]
    assert_refused(rig.run(*command, code=None))
    rig.see(shared / "ballast").unlink()
    rig.run(*command)
    assert rig.see((ws.root / "minibuild-bin").readlink() / "g.txt").read_text() == "text\n"


def test_another_folder_stands_in_for_a_read_only_cache(rig, sample):
    rig.run("test", "//...")
    rig.remount(rig.disk, "ro")
    warning = f"WARNING: cannot write to the cache {rig.disk}/cache, so /var/tmp/minibuild-cache-0 stands in for it\n"
    for word in ("good", "bad"):
        sample.say(word)
        sample.check(result := rig.run("test", "//...", code=None), rig.see)
        assert result.err.count(warning) == 1
    assert f"make all of {rig.disk}/cache writable" in rig.run("cache", "gc", "--cache_size=0", code=36).err
    # Others could have put passes in a folder that is open to them.
    rig.see("/var/tmp/minibuild-cache-0").chmod(0o777)
    assert "make it writable, or set MINIBUILD_CACHE" in rig.run("test", "//...", code=36).err
    rig.remount(rig.disk, "rw")
    sample.check(result := rig.run("test", "//...", code=None), rig.see)
    assert "WARNING" not in result.err
