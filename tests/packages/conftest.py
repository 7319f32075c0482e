"""A folder of wheels that the tests build, and a workspace whose hub draws on it alone."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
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
