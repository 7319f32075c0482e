"""NVIDIA GPUs, as nvidia-smi reports them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from minibuild.execution.devices.kind import Device, DeviceKind, NoProbe, ProbeError, device_mounts
from minibuild.execution.local.launch import Mount

_QUERY = ("--query-gpu=index,uuid,name,driver_version,memory.total", "--format=csv,noheader,nounits")
_ROW = re.compile(r"(\d+), *(GPU-[\w-]+), *(.+?), *(\d[\d.]*), *(?:(\d+)|\[?N/A\]?|\[[^\]]*\])")
_LISTED_GPU = re.compile(r"GPU (\d+):")
_LISTED_SLICE = re.compile(r"\s+MIG (\S+) +Device +\d+: \(UUID: (MIG-[^)]+)\)")
_PROBE_SECONDS = 20.0
"""A machine with many GPUs and no persistence daemon takes several seconds to answer."""
_CONTAINER_DRIVER = "/usr/local/nvidia"
_SHARED_FRACTION = 0.8
"""Each process also needs memory for its CUDA context, which TensorFlow's limit does not count."""
_LIMIT_WHEN_UNKNOWN = 2048


class Cuda(DeviceKind):
    name = "cuda"
    tags = ("gpu", "jax_test_gpu", "requires-gpu", "requires-gpu-cuda", "requires-gpu-nvidia")
    worker_probe = "nvidia-smi -L"
    counted_tags = ("requires-gpu", "requires-gpu-nvidia")
    visibility_variable = "CUDA_VISIBLE_DEVICES"
    shareable = True
    when_absent: Mapping[str, str] = {"CUDA_VISIBLE_DEVICES": ""}
    driver_folders = (_CONTAINER_DRIVER,)

    def detect(self, environ: Mapping[str, str]) -> list[Device]:
        gpus = [_read_row(line) for line in _ask(_QUERY, environ)]
        if "MIG-" not in environ.get(self.visibility_variable, ""):
            return gpus
        return gpus + _slices(_ask(("-L",), environ), {gpu.id: gpu for gpu in gpus})

    def variables(self, devices: Sequence[Device], sharers: int, environ: Mapping[str, str]) -> dict[str, str]:
        # nvidia-smi counts in this order, and CUDA by default in another.
        variables = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        if folders := [path for name in ("lib", "lib64") if os.path.isdir(path := f"{_CONTAINER_DRIVER}/{name}")]:
            variables["LD_LIBRARY_PATH"] = ":".join(folders)
        if sharers > 1:
            limits = [int(d.memory * _SHARED_FRACTION / sharers) if d.memory else _LIMIT_WHEN_UNKNOWN for d in devices]
            variables["TF_PER_DEVICE_MEMORY_LIMIT_MB"] = str(min(limits))
            variables["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
        return variables

    def mounts(self, environ: Mapping[str, str]) -> list[Mount]:
        return device_mounts(("nvidia", "dxg"), self.driver_folders, environ)


def _ask(arguments: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    folders = [*os.get_exec_path(environ), f"{_CONTAINER_DRIVER}/bin"]
    program = next((path for folder in folders if os.access(path := f"{folder}/nvidia-smi", os.X_OK)), None)
    if program is None:
        raise NoProbe("nvidia-smi is not on PATH")
    import signal
    import subprocess
    import tempfile

    seconds = _PROBE_SECONDS
    with suppress(KeyError, ValueError):
        seconds = float(environ["MINIBUILD_PROBE_SECONDS"])
    # A file and no pipe, since a process that is stuck in the driver cannot be killed, and would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environ,
                start_new_session=True,
            )
        except OSError as error:
            raise ProbeError(f"cannot start {program}: {error.strerror}") from None
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise ProbeError(f"nvidia-smi gave no answer in {seconds:g} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        lines = [line for line in output.read(1 << 20).decode(errors="replace").splitlines() if line.strip()]
    if lines == ["No devices were found"]:
        return []
    if status:
        raise ProbeError(f"nvidia-smi exited with status {status}" + "".join(f": {line[:200]}" for line in lines[:1]))
    return lines


def _read_row(line: str) -> Device:
    row = _ROW.fullmatch(line.strip())
    if row is None:
        raise ProbeError(f"nvidia-smi printed {line[:200]!r}, where a GPU's description was expected")
    return Device(row[1], row[3], row[4], int(row[5]) if row[5] else None, uuid=row[2])


def _slices(listing: Sequence[str], gpus: Mapping[str, Device]) -> list[Device]:
    """A MIG instance is a device of its own, which only its UUID can select."""
    slices, parent = [], None
    for line in listing:
        if match := _LISTED_GPU.match(line):
            parent = gpus.get(match[1])
        elif parent and (match := _LISTED_SLICE.match(line)):
            size = re.search(r"(\d+)gb", match[1])
            slices.append(
                Device(match[2], f"{parent.model} MIG {match[1]}", parent.driver, int(size[1]) * 1000 if size else None)
            )
    return slices
