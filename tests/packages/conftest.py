"""A folder of wheels that the tests build, and a workspace whose hub draws on it alone."""

import hashlib
import os
import threading
import zipfile
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

MODULE = """
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(hub_name = "pypi", python_version = "3.11", requirements_lock = "//:lock.txt")
use_repo(pip, "pypi")
"""
PROBE = """
import importlib.metadata, os
names = sorted(f"{each.name}={each.version}" for each in importlib.metadata.distributions())
print("SEEN", os.environ["TEST_TARGET"], *names)
"""


@dataclass
class Wheels:
    folder: Path

    def add(self, name, version="1", requires=(), files=None, scripts=None):
        """Builds a wheel, with a module of its name unless `files` says otherwise. Returns its hash."""
        info = f"{name}-{version}.dist-info"
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        content = {
            **(files or {f"{name}.py": f"VERSION = {version!r}"}),
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *headers, ""]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            **({f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}\n"} if scripts else {}),
        }
        content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
        path = self.folder / f"{name}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for inside, text in content.items():
                wheel.writestr(inside, text)
        return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def wheels(ws, tmp_path):
    """Also gives the workspace the hub @pypi, and a `t.py` that prints the distributions that it sees."""
    (folder := tmp_path / "wheels").mkdir()
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": str(folder), "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}
    ws.write({"MODULE.bazel": MODULE, "t.py": PROBE, "BUILD": ""})
    return Wheels(folder)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.asked.append(self.path)


@pytest.fixture
def server(tmp_path):
    """Serves its `folder` at its `url`, and lists the paths that it was `asked` for."""
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as httpd:
        httpd.folder, httpd.url, httpd.asked = folder, f"http://127.0.0.1:{httpd.server_port}", []
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def publish(ws, wheels, server):
    """Adds a wheel to an index of the server. Its module names that index, and the user's own is "public"."""
    del ws.env["PIP_NO_INDEX"]
    ws.env["UV_DEFAULT_INDEX"] = f"{server.url}/public"

    def add(index, name, version="1", requires=()):
        (folder := server.folder / index / name).mkdir(parents=True, exist_ok=True)
        return Wheels(folder).add(name, version, requires, {f"{name}.py": f"print('SEEN', '{name} from {index}')"})

    return add


@pytest.fixture
def declare(ws):
    """Writes a test of `t.py` for each name, with those deps."""

    def write(**deps):
        rule = 'py_test(name = "{}", srcs = ["t.py"], main = "t.py", deps = {})\n'
        return ws.write({"BUILD": "".join(rule.format(*each) for each in deps.items())})

    return write
