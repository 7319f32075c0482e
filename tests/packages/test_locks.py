"""Reading requirements files, and the settings that uv gets."""

import os

import pytest

from minibuild.errors import BuildError
from minibuild.python.indexes import uv_settings
from minibuild.python.locks import Lock, LockFile


def read(text, **others):
    files = {f"/w/{name}": LockFile(content, name, "/w") for name, content in {"lock": text, **others}.items()}
    lock = Lock()
    lock.add(files["/w/lock"], files.__getitem__)
    return lock


def test_every_form_of_line():
    lock = read(
        "# made by a tool\r\n-i https://index.invalid/simple\n--find-links=wheels --pre\n-r more\n"
        'Py.Date-Util[A_b, c] == 2.9 ; os_name == "posix" \\\n  --hash=sha256:bb \\\n  --hash sha256:aa\n  # via x\n'
        "direct @ https://files.invalid/d.whl;v=1#sha256=00 ; python_version < '3'\n",
        more="bare  # no version",
    )
    assert lock.options == [("index-url", "https://index.invalid/simple"), ("find-links", "/w/wheels")]
    assert [(*pin[:5], str(pin.location)) for [pin] in lock.pins.values()] == [
        ("bare", "bare", (), "", (), "more:1:1"),
        (
            "py_date_util",
            "Py.Date-Util==2.9",
            ("a_b", "c"),
            'os_name == "posix"',
            ("sha256:aa", "sha256:bb"),
            "lock:5:1",
        ),
        ("direct", "direct @ https://files.invalid/d.whl;v=1#sha256=00", (), "python_version < '3'", (), "lock:9:1"),
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("six=1", "'six=1' is not a requirement"),
        ("./unnamed.whl", "'./unnamed.whl' is not a requirement"),
        ("six==1 --hash=abc", "'abc' is not a hash"),
        ("-e git+https://host.invalid/r", "a lock cannot have the option --editable"),
        ("-r lock", "lock includes itself"),
        ("-f 'open", "cannot read these options: no closing quotation"),
    ],
)
def test_a_bad_line_is_located(line, problem):
    with pytest.raises(BuildError) as raised:
        read(f"a==1\n{line}")
    assert (str(raised.value.location), raised.value.message) == ("lock:2:1", problem)


def test_paths():
    lock = read(
        "-e .\n-e ./libs/a ; os_name == 'nt'\n--editable=file:///x\n../b[c]\n-c limits\n"
        "./v/one-1-py3-none-any.whl ; os_name == 'posix' --hash=sha256:aa\ntwo[x] @ v/two-2.tar.gz",
        limits="-i https://index.invalid\nthree<3",
    )
    assert [pin[1:5] for [pin] in lock.pins.values()] == [
        ("one @ file:///w/v/one-1-py3-none-any.whl", (), "os_name == 'posix'", ("sha256:aa",)),
        ("two @ file:///w/v/two-2.tar.gz", ("x",), "", ()),
    ]
    assert lock.options == [("index-url", "https://index.invalid")]


def test_the_workspace_outranks_uv_which_outranks_pip(tmp_path):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://file.invalid\n")

    def index(options=(), **environ):
        return uv_settings(options, {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), **environ})[1]["UV_INDEX_URL"]

    assert index() == "https://file.invalid"
    assert index(PIP_INDEX_URL="https://pip.invalid") == "https://pip.invalid"
    assert index(PIP_INDEX_URL="https://pip.invalid", UV_INDEX_URL="https://uv.invalid") == "https://uv.invalid"
    assert index([("index-url", "https://${HOST}")], UV_INDEX_URL="x", HOST="own.invalid") == "https://own.invalid"


def test_a_missing_folder_of_wheels_is_passed_over(tmp_path):
    environ = {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": f"{tmp_path} {tmp_path}/gone"}
    assert uv_settings([], environ)[0] == [f"--find-links={tmp_path}"]
