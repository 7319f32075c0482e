"""Which tests get preloaded modules, what the import can see, and when a test runs without them after all."""

import os
import re
import textwrap
import venv

import pytest

HEAVY = "import os\n"
PROBE = """
import os, sys
{before}
early = "heavy" in sys.modules
import heavy
print("SEEN", os.environ["TEST_TARGET"], early, {shown})
"""


def probe(shown="''", before=""):
    return PROBE.format(shown=shown, before=before)


def target(name, source="t.py", more=""):
    return f'py_test(name = "{name}", srcs = ["{source}"], main = "{source}", {more})\n'


def run(ws, *flags, **options):
    """Returns what the tests printed, and the warnings about preloading."""
    result = ws.run("test", "//...", "--test_output=all", "--notest_harness", *flags, **options)
    return [line.strip() for line in result.seen], re.findall(r"WARNING: not preloading (.*)", result.err)


@pytest.fixture
def install(ws, tmp_path):
    """Gives the workspace an interpreter of its own, and has it preload `heavy`."""
    venv.create(folder := tmp_path / "environment", symlinks=True)
    ws.env["VIRTUAL_ENV"] = str(folder)
    ws.write({"minibuild.toml": 'preload = ["heavy", "absent"]', "t.py": probe(), "BUILD": target("a") + target("b")})
    [site] = folder.glob("lib/python*/site-packages")

    def install(source="", name="heavy.py"):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(HEAVY + textwrap.dedent(source))

    return install


@pytest.fixture
def namespaces(ws):
    if os.system("unshare --map-root-user --net --pid --fork --mount-proc true 2>/dev/null"):
        pytest.skip("this kernel refuses namespaces")


def test_the_tag_and_the_flag_give_a_fresh_interpreter(ws):
    source = 'import os, sys; print("SEEN", os.environ["TEST_TARGET"], "unittest" in sys.modules)'
    ws.write({"t.py": source, "BUILD": target("a") + target("b", more='tags = ["no-fork"]')})
    assert run(ws)[0] == ["//:a True", "//:b False"]
    assert run(ws, "--nofork_tests")[0] == ["//:a False", "//:b False"]


@pytest.mark.only_at("namespaces", "process")
def test_who_gets_the_modules(ws, install, namespaces):
    install("MODE = os.environ.get('MODE')\nos.environ['SET'] = 'set'\nos.get_exec_path()")
    build = [
        target("a"),
        target("configured", more='env = {"MODE": "x"}'),
        target("fresh", more='tags = ["no-fork"]'),
        target("late", "late.py"),
        target("shadowed", "shadowed.py", 'data = ["own/heavy.py"], imports = ["own"]'),
        target("without", "without.py"),
    ]
    ws.write(
        {
            "BUILD": "".join(build),
            "t.py": probe("heavy.MODE, os.environ['SET']"),
            "late.py": probe("heavy.MODE", before="os.environ['MODE'] = 'late'"),
            "shadowed.py": probe("heavy.MODE"),
            "own/heavy.py": "MODE = 'own'",
            "without.py": "import sys; print('SEEN //:without', 'heavy' in sys.modules)",
        }
    )
    seen, warnings = run(ws)
    assert seen == [
        "//:a True None set",
        "//:configured True x set",
        "//:fresh False None set",
        "//:late False late",
        "//:shadowed False own",
        "//:without False",
    ]
    assert sorted(warnings) == [
        "heavy for some tests: their runfiles have a module 'heavy' of their own",
        "heavy for some tests: they change MODE, which the import has already read",
    ]
    ws.write({"minibuild.toml": ""})
    assert ws.run("test", "//:a", "//:fresh", "--notest_harness").verdicts == {
        "//:a": "PASSED",
        "//:fresh": "cached PASSED",
    }


@pytest.mark.only_at("namespaces")
def test_the_import_is_sandboxed_and_so_are_its_forks(ws, install, namespaces):
    sight = f"[os.path.exists({str(ws.root)!r}), os.path.exists({ws.env['HOME']!r}), 'SECRET' in os.environ]"
    install(f"SAW = {sight}, os.listdir()\nprint('SEEN at import')\nopen('/tmp/left', 'w').close()")
    ws.write({"t.py": probe(f"heavy.SAW, {sight}, os.path.exists('/tmp/left'), os.getuid()")})
    nothing = [False] * 3
    expected = [f"//:{name} True ({nothing}, []) {nothing} False 1000" for name in "ab"]
    assert run(ws, env={"SECRET": "1"}) == (expected, [])


@pytest.mark.parametrize("level", ["namespaces", "process"])
def test_one_import_serves_all_with_their_own_random_numbers(ws, install, level, request):
    if level == "namespaces":
        request.getfixturevalue(level)
    install("", "numpy/__init__.py")
    install("def seed():\n global state; state = os.urandom(8).hex()\nseed()", "numpy/random.py")
    install("import random, numpy.random\nTOKEN = random.random()")
    ws.write({"t.py": probe("heavy.TOKEN, heavy.random.random(), heavy.numpy.random.state")})
    first, second = map(str.split, run(ws, f"--sandbox_level={level}")[0])
    assert [one == other for one, other in zip(first[2:], second[2:], strict=True)] == [True, False, False]


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ("assert os.listdir(), 'no files'", "heavy: importing heavy raised AssertionError: no files"),
        ("os.listdir() or os._exit(0)", "heavy: the launcher died"),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
            "heavy: the import starts a thread, which a fork would lack",
        ),
        ("LOG = open('log', 'w')", "heavy: the import leaves a file open, which all tests would share"),
        (
            "os.getenv('TEST_TARGET')",
            "heavy for some tests: the import reads TEST_TARGET, which differs from test to test",
        ),
    ],
    ids=["raises", "dies", "thread", "file", "variable"],
)
@pytest.mark.only_at("namespaces", "process")
def test_an_unfit_import_falls_back_with_one_warning(ws, install, namespaces, source, warning):
    install(source)
    assert run(ws) == (["//:a False", "//:b False"], [warning])


def test_preload_takes_module_names(ws):
    ws.write({"minibuild.toml": 'preload = ["absl-py"]', "BUILD": ""})
    assert ws.error("test", "//...", code=2).startswith("minibuild.toml:1:1: 'preload' must be a list of module names")
