"""Finding devices, choosing among them, and what a test is then shown."""

import shutil

import pytest

MIG_LISTING = """\
GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-00aa0-5c1e-4f0b)
  MIG 1g.10gb     Device  0: (UUID: MIG-1111-aaaa)
  MIG 3g.40gb     Device  1: (UUID: MIG-2222-bbbb)"""


def test_devices_lists_gpus_and_only_those_google_devices_that_are_tpus(ws, host):
    host.gpus(2)
    host.pci(("0x1ae0", "0x0042"), ("0x1ae0", "0x0063"), ("0x8086", "0x0063"), ("0x1ae0", "0x0063"))
    assert ws.run("devices").out.splitlines()[1:] == [
        "cuda 0: model NVIDIA H100 80GB HBM3, driver 550.54.15, 81559 MiB, free",
        "cuda 1: model NVIDIA H100 80GB HBM3, driver 550.54.15, 81559 MiB, free",
        "tpu 0: model TPU v5e, driver unknown, free",
        "tpu 1: model TPU v5e, driver unknown, free",
    ]
    ws.write({"minibuild.toml": 'local_devices = "none"'})
    assert ws.run("devices").out.splitlines()[1] == "cuda: --local_devices declares none"


@pytest.mark.parametrize(
    ("allowed", "given"),
    [("3,1", "1,3"), ("GPU-22,0", "0,GPU-22aa2-5c1e-4f0b"), ("2,-1,0", "2"), ("MIG-2222", "MIG-2222-bbbb")],
)
@pytest.mark.only_at("namespaces")
def test_only_what_the_caller_allows_is_handed_out(ws, host, allowed, given):
    host.gpus(4, listing=MIG_LISTING)
    host.tests(all=["gpu", "multiaccelerator"])
    flags = ("--test_output=all", "--test_env=CUDA_VISIBLE_DEVICES=0,1,2,3")
    assert ws.run("test", "//a:all", *flags, env={"CUDA_VISIBLE_DEVICES": allowed}).seen == [f"//a:all cuda {given} -"]


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("sleep 100", "nvidia-smi gave no answer in 0.2 s"),
        ("echo hello", "nvidia-smi printed 'hello', where a GPU's description was expected"),
        ("echo Failed to initialize NVML; exit 18", "nvidia-smi exited with status 18: Failed to initialize NVML"),
    ],
)
def test_a_broken_probe_is_explained_and_cpu_tests_still_run(ws, host, script, problem):
    host.nvidia_smi(script)
    host.tests(plain=[], gpu=["gpu"])
    result = ws.run("test", "//...", env={"MINIBUILD_PROBE_SECONDS": "0.2"} if "sleep" in script else {})
    assert result.verdicts == {"//a:plain": "PASSED", "//a:gpu": "SKIPPED"}
    assert f"WARNING: cannot detect cuda devices: {problem}\n" in result.err


def test_the_probe_is_asked_only_for_a_test_that_needs_it(ws, host):
    host.tests(plain=["no_gpu", "multi_gpu"], gpu=["requires-gpu"])
    assert ws.run("test", "//a:plain", "--test_output=all").seen == ["//a:plain cpu '' -"]
    assert not (host.root / "asked").exists()
    assert ws.error("test", "//a:gpu").startswith(
        "a/BUILD:2:8: //a:gpu cannot run: it needs a cuda device, and there is none: none was detected\n"
    )
    assert (host.root / "asked").exists()
    assert ws.error("test", "//...", "--device=cpu,cuda", code=2).startswith(
        "--device asks for cuda, and there is none"
    )


@pytest.mark.only_at("namespaces")
def test_selection_counts_and_bad_tags(ws, host):
    host.tests(plain=[], two=["requires-tpu:2"], many=["requires-tpu:5"], gpu=["gpu"])
    result = ws.run("test", "//...", "--local_devices=tpu:4,cuda:1", "--device=tpu", "--test_output=all")
    assert result.seen == ["//a:two tpu '' 0,1"]
    assert "Skipped 1 test: it needs 5 tpu devices, and this machine has 4; `minibuild devices` shows" in result.out
    assert "Skipped 1 test: it needs cpu, which --device=tpu leaves out; " in result.out
    host.tests(bad=["requires-gpu:x"], both=["gpu", "tpu"])
    errors = ws.run("test", "//...", "-k", code=1).err
    assert "//a:bad cannot run: cannot read the tag 'requires-gpu:x'" in errors
    assert "//a:both cannot run: its tags ask for both cuda and tpu" in errors


@pytest.mark.only_at("namespaces")
def test_the_key_has_the_model_and_the_driver_but_not_the_index(ws, host):
    host.tests(gpu=["gpu"])

    def verdict(description, index):
        host.gpus(2, description)
        return ws.run("test", "//a:gpu", env={"CUDA_VISIBLE_DEVICES": index}).verdicts["//a:gpu"]

    assert verdict("A100, 550.1, 100", "0") == "PASSED"
    assert verdict("A100, 550.1, 100", "1") == "cached PASSED"
    assert verdict("A100, 560.1, 100", "1") == "PASSED"
    assert verdict("H100, 560.1, 100", "1") == "PASSED"


def test_the_sandbox_shows_a_test_the_nodes_of_its_own_kind_alone(ws, host):
    if ws.run("info", "sandbox").out != "namespaces\n":
        pytest.skip("needs namespaces")
    host.gpus(1, "A100, 550.1, 10000")
    host.pci(("0x1ae0", "0x005e"))
    for node in ("nvidia0", "nvidiactl", "accel0"):
        (host.root / "dev" / node).symlink_to("/dev/zero")
    host.tests(cpu=[], gpu=["gpu"], tpu=["tpu"])
    source = """
        import glob, os
        nodes = sorted(glob.glob("/dev/nvidia*") + glob.glob("/dev/accel*"))
        assert all(open(node, "r+b", buffering=0).read(1) == b"\\0" for node in nodes)
        names = ("TF_PER_DEVICE_MEMORY_LIMIT_MB", "TPU_SKIP_MDS_QUERY", "TPU_WORKER_ID")
        print("SEEN", os.environ["TEST_DEVICE"], nodes, os.path.exists("/sys/bus/pci"), *map(os.environ.get, names))
    """
    flags = ("--tests_per_device=4", "--test_output=all")
    assert ws.write({"a/t.py": source}).run("test", "//...", *flags, env={"TPU_WORKER_ID": "7"}).seen == [
        "cpu [] False None 1 None",
        "cuda ['/dev/nvidia0', '/dev/nvidiactl'] True 2000 1 None",
        "tpu ['/dev/accel0'] True None None 7",
    ]


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
def test_the_real_driver_answers_a_gpu_test_and_not_a_cpu_test(ws):
    source = """
        import ctypes, os
        cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
        print("SEEN", os.environ["TEST_DEVICE"], status == 0, count.value)
    """
    rules = '[py_test(name = t, srcs = ["t.py"], main = "t.py", tags = [t]) for t in ["cpu", "gpu"]]'
    result = ws.write({"a/BUILD": rules, "a/t.py": source}).run("test", "//...", "--test_output=all")
    if result.verdicts["//a:gpu"] == "SKIPPED":
        pytest.skip("nvidia-smi finds no GPU")
    assert result.seen == ["cpu False 0", "cuda True 1"]


def rows(*numbers):
    return "".join(f"echo {n}, GPU-{n}aa, A10, 550.1, 100; " for n in numbers)


@pytest.mark.parametrize(
    ("script", "given", "warning"),
    [
        (f"echo WARNING: infoROM is corrupted; {rows(0, 1)} printf 'no newline' >&2", "0,1", None),
        (f"{rows(0, 2)} echo Unable to determine the device handle; exit 15", "GPU-0aa,GPU-2aa", "status 15: Unable"),
        (f"echo '0, GPU-0aa, A10, 550.1, [GPU requires reset]'; {rows(1)}", "GPU-1aa", "requires reset"),
        (f"echo '0, [N/A], [N/A], 550.1, [N/A]'; {rows(1)}", "GPU-1aa", "printed '0, [N/A]"),
    ],
)
@pytest.mark.only_at("namespaces")
def test_the_gpus_that_are_described_are_used_whatever_else_is_said(ws, host, script, given, warning):
    host.nvidia_smi(script)
    host.tests(all=["gpu", "multiaccelerator"])
    result = ws.run("test", "//a:all", "--test_output=all")
    assert result.seen == [f"//a:all cuda {given} -"]
    assert warning in result.err if warning else "WARNING" not in result.err


def test_a_tpu_test_gets_the_settings_of_libtpu_and_its_key_all_but_addresses(ws, host):
    host.pci(("0x1ae0", "0x005e"))
    host.tests(cpu=[], tpu=["tpu"])
    env = {"HOST_BOUNDS": "1", "LIBTPU_INIT_ARGS": "2", "TPU_TOPOLOGY": "3", "VBAR_CONTROL_SERVICE_URL": "4"}
    ws.write({"a/t.py": f"import os; print('SEEN', *map(os.environ.get, {list(env)}))"})
    assert ws.run("test", "//...", "--test_output=all", env=env).seen == ["1 2 3 4", "None None None None"]
    for name in env:
        verdicts = ws.run("test", "//...", env=env | {name: "other"}).verdicts
        assert verdicts == {"//a:cpu": "cached PASSED", "//a:tpu": "cached " * name.startswith("VBAR") + "PASSED"}
    chosen = ws.run("test", "//a:tpu", "--test_output=all", "--test_env=VBAR_CONTROL_SERVICE_URL=5", env=env)
    assert chosen.seen == ["1 2 3 5"]
    assert ws.run("test", "//a:tpu", env=env).verdicts == {"//a:tpu": "cached PASSED"}
    del env["VBAR_CONTROL_SERVICE_URL"]
    assert ws.run("test", "//a:tpu", env=env).verdicts == {"//a:tpu": "PASSED"}
