"""After `minibuild ide`, real type checkers find all that the targets import, and the user's settings are intact."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv

import pytest

FILES = {
    "lock.txt": "typed==1\n",
    "lib/BUILD": """
        genrule(name = "make", outs = ["src/shapes/made.py"], cmd = "echo 'MADE: bytes = bytes()' > $@")
        py_library(
            name = "lib",
            srcs = ["src/shapes/__init__.py", "src/shapes/made.py"],
            imports = ["src"],
            deps = ["@pypi//typed"],
            visibility = ["//visibility:public"],
        )
    """,
    "lib/src/shapes/__init__.py": "OWN: int = 1\n",
    "../far/MODULE.bazel": 'module(name = "far")',
    "../far/BUILD": """
        py_library(name = "far", srcs = ["py/afar.py"], imports = ["py"], visibility = ["//visibility:public"])
    """,
    "../far/py/afar.py": "FAR: float = 1.5\n",
    "app/BUILD": """
        py_library(name = "near", srcs = ["near.py"])
        py_test(name = "main", srcs = ["main.py"], deps = [":near", "//lib", "@far"])
    """,
    "app/near.py": "NEAR: bool = True\n",
    "app/main.py": """
        from afar import FAR
        from app.near import NEAR
        from shapes import OWN
        from shapes.made import MADE
        from typed import LOCKED

        a: None = FAR
        b: None = NEAR
        c: None = OWN
        d: None = MADE
        e: None = LOCKED
    """,
}
TYPES = ["float", "bool", "int", "bytes", "str"]


@pytest.fixture
def app(ws, wheels):
    wheels.add("typed", files={"typed/__init__.py": "LOCKED: str = ''", "typed/py.typed": ""})
    far = 'bazel_dep(name = "far")\nlocal_path_override(module_name = "far", path = "../far")\n'
    (ws.root / "t.py").unlink()
    return ws.write({**FILES, "MODULE.bazel": (ws.root / "MODULE.bazel").read_text() + far})


def mypy(ws):
    """Returns each error, or for a wrong assignment the type that mypy has found."""
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--cache-dir", ws.root.parent / "mypy", "--no-error-summary", "."]
    done = subprocess.run(command, cwd=ws.root, capture_output=True, text=True)
    return [
        re.sub(r'.*expression has type "(\w+)".*', r"\1", line) for line in (done.stdout + done.stderr).splitlines()
    ]


def test_mypy_finds_sources_generated_files_repositories_and_hubs_even_after_the_cache_is_gone(app):
    app.run("ide")
    assert mypy(app) == TYPES
    written = (app.root / "mypy.ini").read_text()
    assert str(app.root.parent) not in written
    app.run("clean", "--expunge")
    assert "No settings had to change" in app.run("ide").err
    assert mypy(app) == TYPES


def test_pyright_finds_them_too(app):
    if not (pyright := shutil.which("basedpyright")):
        pytest.skip("basedpyright is not installed")
    app.write({"pyproject.toml": "[tool.basedpyright]\ntypeCheckingMode = 'basic'\n"}).run("ide", "//app:main")
    found = json.loads(subprocess.run([pyright, "--outputjson"], cwd=app.root, capture_output=True).stdout)
    assert [each["rule"] for each in found["generalDiagnostics"]] == ["reportAssignmentType"] * len(TYPES)


def test_a_project_gets_its_editable_install_its_pythonpath_and_its_packages(ws):
    (ws.root / "WORKSPACE").unlink()
    venv.create(ws.root / ".venv", symlinks=True)
    del ws.env["VIRTUAL_ENV"]
    [site] = ws.root.glob(".venv/lib/*/site-packages")
    test = "import pytest, mine, helper, theirs\na: None = mine.X\nb: None = helper.X\nc: None = theirs.X\n"
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['support']\n[tool.mypy]\nfollow_imports = 'silent'",
        "src/mine/__init__.py": "X: int = 1",
        "support/helper.py": "X: str = ''",
        "tests/test_it.py": test,
        site / "mine.pth": f"{ws.root}/src",
        site / "theirs/__init__.py": "X: bytes = b''",
        site / "theirs/py.typed": "",
    }
    ws.write(files).run("ide")
    assert not (ws.root / "mypy.ini").exists()
    assert mypy(ws) == ["int", "str", "bytes"]
    assert json.loads((ws.root / "pyrightconfig.json").read_text())["extraPaths"] == ["support", ".", "src"]


USERS_OWN = {
    ".vscode/settings.json": """\
// First, { with a brace.
{
\t"editor.rulers": [80, /* 100, */ 120,],
\t"url": "http://example.invalid/*",
\t"[python]": {"python.analysis.extraPaths": ["nested"]},
\t"python.analysis.extraPaths": [
\t\t"mine", // Why it is here.
\t] // Last.
}
""",
    "setup.cfg": "[mypy]\n# Over.\nmypy_path =\n    # Within.\n    mine\n\n; Below.\nstrict = on\n[b]\nmypy_path = x\n",
    "pyproject.toml": """\
[tool.pyright] # Heading.
extraPaths = [
    "mine", # Why it is here.
]
venv = "own#"
[tool.mypy]
mypy_path = "mine:more" # Beside.
[[tool.mypy.overrides]]
module = "x"
""",
}


@pytest.mark.parametrize(
    ("name", "tools"), [(".vscode/settings.json", "vscode"), ("setup.cfg", "mypy"), ("pyproject.toml", "mypy,pyright")]
)
def test_the_user_s_settings_stay_and_only_our_old_roots_go(app, name, tools):
    path = app.root / name
    app.write({name: USERS_OWN[name].replace("\n", "\r\n").encode()}).run("ide", f"--ide_tools={tools}")
    assert path.read_text().count("/lib/src") + path.read_text().count('"lib/src') == len(tools.split(","))
    app.run("ide", f"--ide_tools={tools}", "//app:near")
    text = path.read_text()
    assert not re.search("lib.src", text)
    assert path.read_bytes().count(b"\r\n") == text.count("\n")
    assert set(re.findall(r"[\w#.]+", USERS_OWN[name])) <= set(re.findall(r"[\w#.]+", text))
    assert not {"mypy.ini", "pyrightconfig.json"} & set(os.listdir(app.root))
    assert "No settings had to change" in app.run("ide", f"--ide_tools={tools}", "//app:near").err


def test_vs_code_gets_an_interpreter_with_the_packages_unless_it_has_one(app):
    app.run("ide")
    settings = json.loads((app.root / ".vscode/settings.json").read_text())
    python = settings["python.defaultInterpreterPath"].replace("${workspaceFolder}", str(app.root))
    subprocess.run([python, "-I", "-c", "import typed, pytest"], check=True)
    app.write({".vscode/settings.json": (own := '{"python.defaultInterpreterPath": "own"}')})
    assert "keeps its own python.defaultInterpreterPath" in app.run("ide").err
    assert (app.root / ".vscode/settings.json").read_text() == own


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        (".vscode/settings.json", '{\n// Fine.\n"a": ,\n"b": 1}', ".vscode/settings.json:3: cannot read it"),
        ("pyproject.toml", "[tool]\nmypy = {strict = true}\n", "pyproject.toml: cannot set mypy_path"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_all_edits(app, name, text, error):
    assert app.write({name: text}).error("ide", code=2).startswith(error)
    assert (app.root / name).read_text() == text
    assert not (app.root / "pyrightconfig.json").exists()


def test_mistakes(app):
    assert "no Python target" in app.error("ide", "//lib:make")
    assert "pyright" in app.error("ide", "--ide_tools=emacs", code=2)
    app.write({"lib/BUILD": FILES["lib/BUILD"].replace("echo", "false")}).run("ide", code=1)
    assert not (app.root / "mypy.ini").exists()
