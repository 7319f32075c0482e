"""The parts of --partition add up to the whole, whatever each machine has."""

import json
import re

BUILD = """
    [py_test(name = "t%d" % n, srcs = ["t.py"], main = "t.py") for n in range(5)]
    py_test(name = "gpu", srcs = ["t.py"], main = "t.py", tags = ["requires-gpu-nvidia"])
    genrule(name = "g", outs = ["made"], cmd = "touch $@")
"""


def test_machines_with_other_caches_and_devices_make_the_same_split(ws, tmp_path):
    ws.write({"BUILD": BUILD, "t.py": ""})
    ws.run("test", "//:t0", "//:t3")
    other = {"MINIBUILD_CACHE": str(tmp_path / "other")}
    runs = [
        ws.run("test", "//...", "--partition=1/2", "--local_devices=none"),
        ws.run("test", "//...", "--partition=2/2", "--local_devices=cuda:1", env=other),
    ]
    assert sorted(label for run in runs for label in run.verdicts) == ["//:gpu", *(f"//:t{n}" for n in range(5))]
    assert len({re.search(r"has 3 of 6 tests, by split (\w+)", run.err)[1] for run in runs}) == 1
    assert "has 3 of 6" in ws.run("test", "//...", "--partition=1/2", "--local_devices=none").err
    for _ in range(2):
        assert ws.run("test", "//...", "--partition=9/9").verdicts == {}
        ws.run("test", "//:g", "--partition=1/2", code=4)


def test_timings_balance_the_parts(ws):
    def time(**seconds):
        tests = [{"label": f"//:{name}", "seconds": taken} for name, taken in seconds.items()]
        ws.write({"../times.json": json.dumps({"version": 1, "tests": tests})})
        return set(ws.run(*command).verdicts)

    command = ("test", "--partition=1/2", "--partition_timings=../times.json", "--", "//...", "-//:gpu")
    ws.write({"BUILD": BUILD, "t.py": ""})
    assert "every machine needs the same timings" in ws.error(*command, code=2)
    assert time(t0=1, t1=1, t2=1, t3=50, t4=1, deleted=99) == {"//:t3"}
    assert time(t0=1, t1=50, t2=1, t3=1) == {"//:t1"}
    ws.write({"../times.json": '{"version": 2, "tests": []}'})
    assert "this is not a report of version 1" in ws.error(*command, code=2)
    assert ws.error("test", "--partition=0/2", code=2) == "--partition takes K/N, where K is from 1 to N, not '0/2'"
