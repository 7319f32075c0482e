"""Publishes the miniature's wheel, with a compiled extension, in a folder that is the workspace's only index."""

import os
import shutil
import subprocess
import sysconfig
import zipfile

import pytest

EXTENSION = """
#include <Python.h>
int answer(void);
static PyObject *call(PyObject *self, PyObject *unused) { return PyLong_FromLong(answer()); }
static PyMethodDef methods[] = {{"answer", call, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """The extension, and the library that it finds only from its own place in the wheel."""
    headers = sysconfig.get_path("include")
    if not shutil.which("cc") or not os.path.exists(f"{headers}/Python.h"):
        pytest.skip("needs a C compiler and Python's headers")
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "answer.c").write_text("int answer(void) { return 42; }")
    (folder / "fast.c").write_text(EXTENSION)
    for arguments in (
        ["answer.c", "-o", "libanswer.so"],
        ["fast.c", "-o", "_fast.so", f"-I{headers}", "-L.", "-lanswer", "-Wl,-rpath,$ORIGIN"],
    ):
        subprocess.run(["cc", "-shared", "-fPIC", *arguments], cwd=folder, check=True)
    return {path.name: path.read_bytes() for path in folder.glob("*.so")}


@pytest.fixture
def publish(ws, tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": str(folder), "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}

    def publish(name, version, files, requires=()):
        info = f"{name}-{version}.dist-info"
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        content = files | {
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *headers, ""]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, data in content.items():
                wheel.writestr(path, data)

    return publish
