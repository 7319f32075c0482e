"""What runs on a real worker, and what it is given. The worker sees neither the workspace nor the local cache."""

import json
import os
import shutil
import subprocess
import sys
import threading
import venv
import zipfile
from pathlib import Path

from minibuild.remote import messages
from tests.rules.test_symlinks import LINKS

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/workspace"
WHERE = """
    import os
    print("SEEN", os.environ["TEST_TARGET"], "there" if os.path.exists("/work/job.json") else "here")
"""


def rules(**attributes):
    each = (f'py_test(name = "{name}", srcs = ["t.py"], main = "t.py", {more})' for name, more in attributes.items())
    return "\n".join(each)


def test_the_example_has_the_same_verdicts_and_a_second_checkout_runs_nothing(ws, proxy, tmp_path):
    (ws.root / "WORKSPACE").unlink()
    for name in ("ws", "second"):
        shutil.copytree(EXAMPLE, tmp_path / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("minibuild-*"))
    command = ("test", "//...", proxy.flag)
    # This comes first, since a compile that is in the local cache already would not be uploaded.
    verdicts = ws.run(*command, "--trace=../trace.json").verdicts
    assert ws.run("test", "//...").verdicts == verdicts
    jobs = [
        each
        for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        if each.get("cat") in ("test", "build") and "Cpp" not in each["name"]  # The compiler is this machine's.
    ]
    assert len(proxy.executions()) == len(jobs) > list(verdicts.values()).count("PASSED") > 0

    hashes = [blob.digest.hash for blob in proxy.uploads()]
    assert len(hashes) == len(set(hashes))
    proxy.calls.clear()
    second = ws.run(*command, cwd="../second", env={"XDG_CACHE_HOME": str(tmp_path / "empty")})
    assert second.verdicts == {label: word.replace("PASSED", "cached PASSED") for label, word in verdicts.items()}
    assert not proxy.executions() and not proxy.uploads()


def test_links_are_made_and_read_on_the_worker(ws, proxy):
    result = ws.write(LINKS).run("test", "//:t", "--test_output=all", proxy.flag)
    assert result.seen == ["near near.txt True"]
    assert len(proxy.executions()) == 2


def test_every_kind_of_action_and_large_files(ws, proxy):
    large = os.urandom(5 << 20)
    ws.write(
        {
            "BUILD": """
                load(":defs.bzl", "spread")
                genrule(
                    name = "twice", srcs = ["large"], outs = ["twice.bin"],
                    cmd = "test -f /work/job.json; cat $< $< >$@"
                )
                py_binary(name = "tool", srcs = ["tool.py"])
                spread(name = "folder", tool = ":tool")
                py_library(name = "lib", srcs = ["lib.py"], imports = ["."])
                py_test(name = "unit", srcs = ["unit.py"], shard_count = 2, data = [":folder"], deps = [":lib"])
                py_test(name = "plain", srcs = ["plain.py"], data = [":twice"])
            """,
            "defs.bzl": """
                def _spread(ctx):
                    out = ctx.actions.declare_directory("spread")
                    ctx.actions.run(executable = ctx.executable.tool, arguments = [out.path], outputs = [out])
                    return [DefaultInfo(files = depset([out]))]
                spread = rule(_spread, attrs = {"tool": attr.label(executable = True, cfg = "exec")})
            """,
            "large": large,
            "tool.py": """
                import os, sys
                os.makedirs(sys.argv[1] + "/é")
                open(sys.argv[1] + "/é/where", "w").write(str(os.path.exists("/work/job.json")))
            """,
            "lib.py": "def used():\n    return 1\ndef unused():\n    return 2\n",
            "unit.py": """
                import os, subprocess, sys, unittest
                class Case(unittest.TestCase):
                    def test_folder(self):
                        print("SEEN folder", open("spread/é/where").read())
                    def test_child(self):
                        subprocess.check_call([sys.executable, "-c", "import lib; print('SEEN child', lib.used())"])
            """,
            "plain.py": """
                import os, sys, pytest
                def test_size():
                    with open(os.environ["TEST_UNDECLARED_OUTPUTS_DIR"] + "/size", "w") as file:
                        file.write(str(os.path.getsize("twice.bin")))
                if __name__ == "__main__":
                    sys.exit(pytest.main([__file__]))
            """,
        }
    )
    result = ws.run("test", "//...", proxy.flag, "--test_output=all", "--test_summary=detailed")
    assert result.verdicts == {"//:unit": "PASSED", "//:plain": "PASSED"}
    assert result.seen == ["child 1", "folder True"]
    assert "3 passing, 0 skipped and 0 failing" in result.out
    assert (ws.root / "minibuild-bin/twice.bin").read_bytes() == large * 2
    assert (ws.root / "minibuild-testlogs/plain/test.outputs/size").read_text() == str(2 * len(large))
    assert len(proxy.executions()) == 5 and len(proxy.sent("Write", "Chunk")) == 1

    proxy.calls.clear()
    ws.run("test", "//:plain", proxy.flag, "--nocache_test_results", "--noremote_upload_local_results")
    [execution] = proxy.executions()
    assert [blob.digest for blob in proxy.uploads()] == [execution.action_digest] and not proxy.sent("Write", "Chunk")

    ws.run("coverage", "//:unit", proxy.flag)
    assert len(proxy.executions()) == 3
    lines = (ws.root / "minibuild-testlogs/_coverage/coverage.lcov").read_text().split()
    assert {"SF:lib.py", "DA:2,1", "DA:4,0"} <= set(lines)


def test_a_hubs_packages_are_sent(ws, casd, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    files = {
        "locked.py": "print('SEEN imported')",
        "locked-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: locked\nVersion: 1\n",
        "locked-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(wheels / "locked-1-py3-none-any.whl", "w") as wheel:
        for name, text in {**files, "locked-1.dist-info/RECORD": "".join(f"{name},,\n" for name in files)}.items():
            wheel.writestr(name, text)
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": str(wheels), "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}
    ws.write(
        {
            "MODULE.bazel": """
                pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
                pip.parse(hub_name = "pypi", python_version = "3.11", requirements_lock = "//:lock.txt")
                use_repo(pip, "pypi")
            """,
            "lock.txt": "locked==1",
            "BUILD": rules(t='deps = ["@pypi//locked"]'),
            "t.py": WHERE
            + """
    import importlib.metadata, locked
    print("SEEN version", importlib.metadata.version("locked"))
            """,
        }
    )
    result = ws.run("test", "//:t", f"--remote_executor={casd.url}", "--test_output=all")
    assert result.seen == ["//:t there", "imported", "version 1"]


def test_the_interpreters_own_packages_are_sent_with_its_editable_installs(ws, proxy, tmp_path):
    venv.create(tmp_path / "own", symlinks=True)
    [site] = (tmp_path / "own").glob("lib/*/site-packages")
    ws.write(
        {
            site / "installed.py": "",
            site / "by_line.pth": f"{tmp_path}/project\n{ws.root}\n",
            site / "by_hook.pth": "import __editable___finder",
            site / "__editable___finder.py": f"""
                import importlib.util, sys
                class Finder:
                    def find_spec(name, path, target=None):
                        if where := {{"hooked": "{tmp_path}/other/hooked"}}.get(name):
                            return importlib.util.spec_from_file_location(name, where + ".py")
                sys.meta_path.append(Finder)
            """,
            "../project/edited/__init__.py": "",
            "../project/.env": "not for workers",
            "../other/hooked.py": "",
            "../other/beside.py": "not for workers",
            "undeclared.py": "not for workers",
            "BUILD": rules(t=""),
            "t.py": WHERE + "    import installed, edited, hooked",
        }
    )
    subprocess.run([sys.executable, "-m", "compileall", "-q", site], check=True)
    ws.env["VIRTUAL_ENV"] = str(tmp_path / "own")
    assert ws.run("test", "//:t", proxy.flag, "--test_output=all").seen == ["//:t there"]
    for blob in proxy.uploads():
        assert blob.data != b"not for workers"
        assert not any(os.fsencode(tmp_path / name) in blob.data for name in ("ws", "project", "other", "own"))


def test_tags_keep_work_here(ws, casd):
    tags = {tag.replace("-", "_"): f'tags = ["{tag}"]' for tag in ("no-remote", "no-remote-exec", "local")}
    genrule = 'genrule(name = "g", outs = ["o"], cmd = "test ! -f /work/job.json; touch $@", local = True)'
    build = rules(**tags, attribute="local = True", uncached='tags = ["no-remote-cache"]', usual='data = [":g"]')
    ws.write({"BUILD": f"{genrule}\n{build}", "t.py": WHERE})
    seen = ws.run("test", "//...", f"--remote_executor={casd.url}", "--test_output=all").seen
    assert seen == sorted([*(f"//:{n} here" for n in (*tags, "attribute")), "//:uncached there", "//:usual there"])


def platforms(proxy):
    """Those of the actions that were executed, each of which has its command's."""
    blobs = {blob.digest.hash: blob.data for blob in proxy.uploads()}
    for execution in proxy.executions():
        action = messages.decode("Action", blobs[execution.action_digest.hash])
        assert action.platform == messages.decode("Command", blobs[action.command_digest.hash]).platform
        yield " ".join(f"{each.name}={each.value}" for each in action.platform.properties)


def test_properties_and_folders_are_in_canonical_order(ws, proxy):
    names = ["B", "a", "a-b", "a.b", "z", "é"]
    ws.write({f"data/{name}{end}": name for name in names for end in (".txt", "/inside")})
    ws.write(
        {
            "BUILD": """
                platform(name = "base", exec_properties = {"image": "base", "pool": "base"})
                platform(name = "p", parents = [":base"], exec_properties = {"pool": "platform"})
                genrule(name = "g", outs = ["o"], cmd = "touch $@", exec_properties = {"test.z": "no", "gone": ""})
                py_test(
                    name = "t", srcs = ["t.py"], data = [":g"] + glob(["data/**"]),
                    exec_properties = {"test.pool": "test", "pool": "target", "Z": "target", "other.x": "no"},
                )
            """,
            "t.py": "",
        }
    )
    defaults = (f"--remote_default_exec_properties={name}=default" for name in ("image", "gone", "a"))
    ws.run("test", "//:t", proxy.flag, "--extra_execution_platforms=//:p", *defaults)
    assert list(platforms(proxy)) == [
        "a=default image=base pool=platform",
        "Z=target a=default gone=default image=base pool=test",
    ]
    blobs = {blob.digest.hash: blob.data for blob in proxy.uploads()}
    pending = [messages.decode("Action", blobs[proxy.executions()[1].action_digest.hash]).input_root_digest]
    listings = []
    while pending:
        folder = messages.decode("Directory", blobs.get(pending.pop().hash, b""))
        listings += ([node.name for node in nodes] for nodes in (folder.files, folder.directories))
        pending += (node.digest for node in folder.directories)
    assert all(listing == sorted(set(listing)) for listing in listings)
    assert [name.encode() for name in names] in listings


def test_only_tests_for_a_device_are_sent_and_the_worker_must_have_it(ws, casd, proxy, tmp_path):
    ws.write({"BUILD": rules(cpu="", gpu='tags = ["requires-gpu-nvidia:2"]'), "t.py": WHERE})
    command = ("test", "//...", proxy.flag, "--remote_devices=cuda", "--test_output=all", "--keep_going")
    lacking = ws.run(*command, code=34)
    assert lacking.verdicts == {"//:cpu": "PASSED", "//:gpu": "NO STATUS"}
    assert lacking.seen == ["//:cpu here"] and "the worker has no cuda device" in lacking.err
    assert lacking.out.endswith(
        "No status for 1 test: the remote executor failed to run it\n"
        "Executed 1 out of 2 tests: 1 test passes and 1 did not finish.\n"
    )

    ws.write({"../driver/nvidia-smi": "#!/bin/sh\necho GPU 0"})
    casd.start(f"--ro-bind-mount={tmp_path}/driver:/usr/local/sbin")
    assert "//:gpu there" in ws.run(*command, "--remote_device_property=cuda:gpus={count}").seen
    assert list(platforms(proxy)) == ["cuda=2", "gpus=2"]


def test_hundreds_of_jobs_are_at_the_server_at_once(ws, proxy):
    everyone, first, real = threading.Barrier(300), threading.Lock(), []

    def answer_when_all_have_come(answers, context):
        everyone.wait(60)
        with first:  # The server would start them all at once, so it runs one and that answers for the rest.
            real[:] = real or answers
        yield from real

    proxy.disturb["Execute"] = answer_when_all_have_come
    result = ws.write({"BUILD": rules(t=""), "t.py": ""}).run(
        "test", "//:t", proxy.flag, "--jobs=300", "--runs_per_test=300", "--noremote_upload_local_results"
    )
    assert result.verdicts == {"//:t": "PASSED"} and "Stats over 300 runs" in result.out
    assert len({execution.action_digest.hash for execution in proxy.executions()}) == 300
    assert len(proxy.uploads()) == len({blob.digest.hash for blob in proxy.uploads()})
