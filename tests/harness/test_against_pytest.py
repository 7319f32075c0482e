"""minibuild never passes a generated file that plain pytest fails, and passes every one in which nothing is wrong."""

import os
import random
import subprocess
import sys

import pytest

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))
FILES_A_SEED = 24

# Each with a place for its name, and for whether it holds.
STYLES = [
    "def test_{n}():\n    assert {ok}",
    "def test_{n}(tmp_path):\n    assert {ok}",
    "@pytest.mark.parametrize('path', [os.path.abspath(c) for c in 'abc'])\n"
    "def test_{n}(path):\n    assert {ok} or path[-1] != 'b'",
    "class Test{n}:\n    def test_it(self):\n        assert {ok}",
    "class Base{n}:\n    def test_it(self):\n        assert {ok}\nclass Test{n}(Base{n}):\n    pass",
    "class Test{n}:\n    class TestInner:\n        def test_it(self):\n            assert {ok}",
    "class Marked{n}:\n    __test__ = True\n    def test_it(self):\n        assert {ok}",
    "class Case{n}(unittest.TestCase):\n    def test_it(self):\n        assert {ok}",
    "if True:\n    def test_{n}():\n        assert {ok}",
    "globals()['test_{n}'] = lambda: None if {ok} else 1 / 0",
]
HELPERS = [
    "",
    "TABLE = dict(one=1)",
    "def testdata():\n    pass\nprint(testdata())",
    "def test_inputs():\n    pass\nfor _ in range(2):\n    CASES = test_inputs()",
]
ENTRY_POINTS = [
    "",
    "",
    "if __name__ == '__main__':\n    print('nothing to start')",
    "if __name__ == '__main__':\n    sys.exit(0)",
    "if __name__ == '__main__':\n    pytest.main([__file__])",
    "if __name__ == '__main__':\n    sys.exit(pytest.main([__file__]))",
    "class Always(unittest.TestCase):\n    def test_it(self):\n        pass\n"
    "if __name__ == '__main__':\n    unittest.main()",
    "class Always(unittest.TestCase):\n    def test_it(self):\n        pass\n"
    "if __name__ == '__main__':\n    unittest.main(exit=False)",
]
EARLY_EXITS = [
    "sys.exit(0)",
    "import leaves",
    "os._exit(0) if __name__ == '__main__' else 1 / 0",
    "import atexit\nif __name__ == '__main__':\n    atexit.register(os._exit, 0)\n1 / 0",
]
SETUPS = [
    ({"conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef check():\n    yield\n    assert {ok}"}, ""),
    ({"pytest.ini": "[pytest]\npython_functions = test check"}, "def check_it():\n    assert {ok}"),
    ({"setup.cfg": "[tool:pytest]\naddopts = --doctest-modules"}, "def documented():\n    '''\n>>> {ok}\nTrue\n'''"),
    (
        {"pyproject.toml": "[tool.pytest.ini_options]\nfilterwarnings = ['error::UserWarning']"},
        "def test_warns():\n    import warnings\n    {ok} or warnings.warn('no')",
    ),
]


def generate(rng):
    """Returns the files of one package. At most one thing is wrong in it, so that no fault hides another."""
    fault = rng.choice([None, None, "case", "case", "case", "exit", "setup"])
    count, entry = rng.randint(1, 3), rng.choice(ENTRY_POINTS)
    bad = rng.randrange(count) if fault == "case" else None
    parts = [rng.choice(STYLES).format(n=n, ok=n != bad) for n in range(count)]
    parts.insert(rng.randint(0, count), rng.choice(HELPERS))
    if fault == "exit":
        parts = [rng.choice(EARLY_EXITS), *parts, STYLES[0].format(n="last", ok=True)]
    files = {"leaves.py": "raise SystemExit"}
    if fault == "setup" or rng.random() < 0.4:
        setup, source = rng.choice(SETUPS)
        files |= {name: text.format(ok=fault != "setup") for name, text in setup.items()}
        parts.append(source.format(ok=fault != "setup"))
        # A file that starts unittest has chosen to run its classes without conftest.py.
        entry = "" if "unittest.main" in entry and not source else entry
    body = "\n".join([*parts, entry])
    files["t.py"] = f"import os, sys, unittest{', pytest' if 'pytest' in body else ''}\n{body}\n"
    attributes = f'data = {list(files)}, shard_count = {rng.choice([1, 1, 1, 2])}, imports = ["."]'
    return files | {"BUILD": f'py_test(name = "t", srcs = ["t.py"], {attributes})'}, fault


# One interpreter forks a pytest for each folder, which saves importing it each time.
ASK_PYTEST = """
import os, sys, pytest
for folder in sys.argv[1:]:
    if os.fork() == 0:
        os.chdir(folder)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os._exit(pytest.main(["-p", "no:cacheprovider", "t.py"]))
    print(os.wait()[1], flush=True)
"""


@pytest.mark.parametrize("seed", range(EFFORT))
def test_verdicts_agree_with_pytest(ws, seed):
    rng = random.Random(seed)
    packages = {f"p{number}": generate(rng) for number in range(FILES_A_SEED)}
    ws.write({f"{name}/{path}": text for name, (files, _) in packages.items() for path, text in files.items()})
    verdicts = ws.run("test", "//...", code=3).verdicts
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    asked = subprocess.run([sys.executable, "-c", ASK_PYTEST, *packages], cwd=ws.root, env=env, capture_output=True)
    for (name, (files, fault)), status in zip(packages.items(), asked.stdout.split(), strict=True):
        assert (status != b"0") == bool(fault), files
        assert verdicts[f"//{name}:t"] == ("FAILED" if fault else "PASSED"), files["t.py"] + files["BUILD"]
