"""Runs one job on a remote worker, under the same supervisor as at home. `execution/remote/shipping.py` packs it.

It leaves the folder `out` with `log`, `files/`, and `exit.json`, which says how the job ended or why it did not run.
"""

from __future__ import annotations

import hashlib
import json
import marshal
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .launcher import leftovers
from .launcher.isolation import Isolation
from .launcher.protocol import SetupError, explain
from .launcher.supervisor import supervise

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:/usr/local/nvidia/bin"
_GRANTED = r"(CUDA|NVIDIA|TPU|LIBTPU|LD)_.*|ALT|WRAP|(CHIPS_PER_)?HOST_BOUNDS|VBAR_CONTROL_SERVICE_URL"
_ASK = "import os, sys; print('%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"


def main() -> None:
    here = os.getcwd()
    with open("job.json", encoding="ascii") as file:
        job = json.load(file)
    for folder in ("home", "out/files", *(f"out/files/{name}" for name in job["folders"])):
        os.makedirs(folder, exist_ok=True)
    # Short enough for a unix socket, if the worker has such a place.
    tmp = tempfile.mkdtemp(prefix="minibuild-", dir="/tmp" if os.access("/tmp", os.W_OK) else here)
    try:
        _set_up(job, here)
        report = _run(job, here, tmp)
        _keep_plain_files("out/files")
    except (OSError, SetupError) as error:
        report = {"error": explain(error)}
    finally:
        for folder in (tmp, f"{here}/home"):  # A server may be unable to remove what is nested deeply.
            with suppress(OSError):
                leftovers.remove(folder, os.path.dirname(folder))
    with open("out/exit.json", "w", encoding="ascii") as file:
        json.dump(report, file)
    # A server keeps only the results of actions that exit with 0.
    sys.exit(1 if "error" in report or report["status"] or report["timed_out"] or report["overrun"] else 0)


def _set_up(job: dict[str, Any], here: str) -> None:
    # Servers stage files without checking them, and a test that has lost its cases would pass.
    if _digest_of_inputs() != job["inputs"]:
        raise SetupError("the worker was given damaged inputs: the server's store needs repair")
    # A server may ignore a property that it does not know, and the test would then pass on the CPU.
    probe = job["device_probe"]
    if probe and subprocess.run(probe, shell=True, env={"PATH": _SYSTEM_PATH}, capture_output=True).returncode:
        raise SetupError(f"the worker has no {job['device']} device: `{probe}` fails there")
    for runtime in job["runtimes"]:
        _complete(runtime)
    for path in job["empty_folders"]:
        os.makedirs(f"root/{path}", exist_ok=True)
    for path, target in job["symlinks"].items():
        os.makedirs(os.path.dirname(f"root/{path}"), exist_ok=True)
        os.symlink(target, f"root/{path}")
    for path, destination in job["links"].items():
        os.makedirs(os.path.dirname(f"root/{path}"), exist_ok=True)
        os.symlink(f"{here}/{destination}", f"root/{path}")
    os.makedirs(f"root/{job['cwd']}", exist_ok=True)


def _digest_of_inputs() -> str:
    listing = hashlib.sha256()
    for path in sorted(_files_in("root", "")):
        content = hashlib.sha256()
        with open(f"root/{path}", "rb") as file:
            while chunk := file.read(1 << 20):
                content.update(chunk)
        listing.update(os.fsencode(f"{path}\0{content.hexdigest()}"))
    return listing.hexdigest()


def _files_in(folder: str, prefix: str) -> Iterator[str]:
    for entry in list(os.scandir(folder)):
        yield from _files_in(entry.path, f"{prefix}{entry.name}/") if entry.is_dir() else [prefix + entry.name]


def _fill_in(text: str, folders: dict[str, str]) -> str:
    return "".join(folders[part] if index % 2 else part for index, part in enumerate(text.split("\0")))


def _complete(runtime: dict[str, Any]) -> None:
    """Makes a virtual environment of the runtime, on the worker's interpreter."""
    python, folder = runtime["python"], runtime["folder"]
    if python == sys.executable:
        version, real = "{}.{}".format(*sys.version_info), os.path.realpath(python)
    else:
        answer = subprocess.run([python, "-I", "-S", "-c", _ASK], capture_output=True, text=True).stdout
        version, _, real = answer.strip().partition(" ")
    if version != runtime["version"]:
        problem = f"the worker's {python} is Python {version or 'of no known version'}, not {runtime['version']}"
        raise SetupError(f"{problem}\n  name another with --remote_python, or use the same one here with --python")
    if os.path.exists(f"{folder}/pyvenv.cfg"):
        return
    os.makedirs(f"{folder}/bin", exist_ok=True)
    for name in ("python", "python3", f"python{version}"):
        os.symlink(real, f"{folder}/bin/{name}")
    with open(f"{folder}/pyvenv.cfg", "w", encoding="utf-8") as file:
        file.write(f"home = {os.path.dirname(real)}\ninclude-system-site-packages = false\n")


def _run(job: dict[str, Any], here: str, tmp: str) -> dict[str, Any]:
    places = {"root": f"{here}/root", "tmp": tmp, "home": f"{here}/home", "out": f"{here}/out/files"}
    folders = {**places, "python": f"{here}/{job['runtimes'][0]['folder']}/bin"}
    # The action sets no variable, so any that we have are the worker's own, such as the devices that it grants.
    granted = {name: value for name, value in os.environ.items() if re.fullmatch(_GRANTED, name)}
    request = {
        **{name: job[name] for name in ("cwd", "outputs", "timeout", "memory_limit")},
        **job["limits"],
        **places,
        "argv": [_fill_in(word, folders) for word in job["argv"]],
        "env": {"TMPDIR": tmp, **granted, **{name: _fill_in(value, folders) for name, value in job["env"].items()}},
        "log": f"{here}/out/log",
        "mounts": [],
        "venv": None,
        "has_terminal": False,
    }
    ours, theirs = socket.socketpair()
    if not os.fork():
        ours.close()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        supervise(theirs.detach(), Isolation(network=True))
    theirs.close()
    body = marshal.dumps(request)
    ours.sendall(len(body).to_bytes(8, "big") + body)
    reply = ours.makefile("rb").read()
    os.wait()
    report: dict[str, Any] = marshal.loads(reply) if reply else {"error": "the worker's supervisor was killed"}
    return report


def _keep_plain_files(folder: str) -> None:
    """A server may refuse a link or a pipe."""
    os.chmod(folder, 0o755)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _keep_plain_files(entry.path)
        elif not entry.is_file(follow_symlinks=False):
            os.unlink(entry.path)
