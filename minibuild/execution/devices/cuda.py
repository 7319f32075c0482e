"""NVIDIA GPUs, as nvidia-smi reports them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from minibuild.execution.devices.kind import Device, DeviceKind, NoProbe, ProbeError, device_mounts
from minibuild.execution.local.launch import Mount

_QUERY = ("--query-gpu=index,uuid,name,driver_version,memory.total", "--format=csv,noheader,nounits")
_ROW = re.compile(r"(\d+), *(GPU-[\w-]+), *(.+?), *(\d[\d.]*), *(?:(\d+)|\[?N/A\]?|\[[^\]]*\])")
_FAULT = re.compile(r"Unable to determine|Unknown Error|GPU is lost|GPU requires reset|ERR!")
_NO_DEVICES = "No devices were found"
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

    def detect(self, environ: Mapping[str, str], warn: Callable[[str], None]) -> list[Device]:
        answer = _ask(_QUERY, environ)
        gpus = [gpu for line in answer.lines if (gpu := _read_row(line))]
        others = [line for line in answer.lines if not _read_row(line)]
        if not gpus and _NO_DEVICES in others:
            return []
        if not gpus and (answer.status or others):
            raise ProbeError(_problem(answer.status, others))
        faults = [line for line in others if _FAULT.search(line) or re.match(r"\d+,", line)]
        if faults or answer.status:
            warn(f"{_problem(answer.status, faults or others)}\n  only the GPUs that it described are used")
            # CUDA may not count a GPU that has failed, and then numbers the rest in another way.
            gpus = [gpu._replace(chosen_as=gpu.uuid) for gpu in gpus]
        if "MIG-" not in environ.get(self.visibility_variable, ""):
            return gpus
        listing = _ask(("-L",), environ)
        slices = _slices(listing.lines, {gpu.id: gpu for gpu in gpus})
        if listing.status and not slices:
            raise ProbeError(_problem(listing.status, listing.lines))
        return gpus + slices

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


class _ProbeOutput(NamedTuple):
    status: int
    lines: list[str]
    """Those of standard output, and then those of standard error. Warnings come on either."""


def _ask(arguments: Sequence[str], environ: Mapping[str, str]) -> _ProbeOutput:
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
    # Files and no pipes, since a process that is stuck in the driver cannot be killed, and would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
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
        text = b"\n".join(os.pread(file.fileno(), 1 << 20, 0) for file in (output, errors)).decode(errors="replace")
    return _ProbeOutput(status, [line.rstrip() for line in text.splitlines() if line.strip()])


def _read_row(line: str) -> Device | None:
    row = _ROW.fullmatch(line.strip())
    if row is None or _FAULT.search(line):
        return None
    return Device(row[1], row[3], row[4], int(row[5]) if row[5] else None, uuid=row[2])


def _problem(status: int, lines: Sequence[str]) -> str:
    if status:
        return f"nvidia-smi exited with status {status}" + "".join(f": {line[:200]}" for line in lines[:1])
    return f"nvidia-smi printed {lines[0][:200]!r}, where a GPU's description was expected"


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
