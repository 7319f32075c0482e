"""A short way to declare tests whose programs are a line or two."""

import textwrap

import pytest


@pytest.fixture
def declare(ws):
    """Adds //:NAME with these attributes. Its program has `os`, `sys`, `E` for the environment, and `Path`."""

    def declare(name, source="", **attributes):
        preamble = "import os, sys\nfrom os import environ as E\nfrom pathlib import Path\n"
        ws.write({f"{name}.py": preamble + textwrap.dedent(source)})
        attributes = {"name": name, "srcs": [f"{name}.py"], **attributes}
        with open(ws.root / "BUILD", "a") as file:
            print(f"py_test({', '.join(f'{key} = {value!r}' for key, value in attributes.items())})", file=file)

    return declare


@pytest.fixture
def shared(tmp_path):
    """A folder outside the workspace, through which a test changes its behaviour without changing its key."""
    (tmp_path / "shared").mkdir()
    return tmp_path / "shared"


@pytest.fixture
def logs(ws):
    """Lists the files under one test's folder of minibuild-testlogs."""

    def logs(name):
        folder = ws.root / "minibuild-testlogs" / name
        return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())

    return logs
