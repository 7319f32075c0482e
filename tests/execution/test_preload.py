"""Which tests get preloaded modules, and that none of them can tell."""

import os
import random
import re
import textwrap
import venv
from collections import Counter

import pytest

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))

# Tests that print the same token were served by one import.
HEAVY = "import os\nTOKEN = os.urandom(8).hex()\n"
PROBE = """
import os, sys
{before}
assert "heavy" not in sys.modules
import heavy
print("SEEN", os.environ["TEST_TARGET"], heavy.TOKEN, {shown})
"""


def probe(shown="''", before=""):
    return PROBE.format(shown=shown, before=before)


def target(name, source="t.py", more=""):
    return f'py_test(name = "{name}", srcs = ["{source}"], main = "{source}", {more})\n'


def run(ws, *flags, **options):
    """Returns what the tests printed, with "shared" or "own" for each token, and the reasons for not preloading."""
    flags = ("--test_output=all", "--nocache_test_results", "--jobs=2", "--explain", *flags)
    result = ws.run("test", "//...", *flags, **options)
    tokens = Counter(re.findall(r"\b[0-9a-f]{16}\b", "\n".join(result.seen)))
    seen = [re.sub(r"\b[0-9a-f]{16}\b", lambda m: "shared" if tokens[m[0]] > 1 else "own", s) for s in result.seen]
    return [line.strip() for line in seen], re.findall(r"(?:WARNING: not|runs without) preloading (.*)", result.err)


def counted(seen, reasons):
    """Drops the labels, since any one of the tests may go ahead while the server starts."""
    return Counter(line.partition(" ")[2] for line in seen), reasons


@pytest.fixture
def install(ws, tmp_path):
    """Gives the workspace an interpreter of its own, and has it preload `heavy`."""
    venv.create(folder := tmp_path / "environment", symlinks=True)
    ws.env["VIRTUAL_ENV"] = str(folder)
    ws.write({"minibuild.toml": 'preload = ["heavy", "absent"]', "t.py": probe(), "BUILD": target("a") + target("b")})
    [site] = folder.glob("lib/python*/site-packages")

    def install(source="", name="heavy.py"):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(HEAVY * name.endswith(".py") + textwrap.dedent(source))

    return install


@pytest.fixture
def large(ws, install):
    """Installs `heavy` as a package that looks costly, and leaves the choice to minibuild."""
    install("", "heavy/__init__.py")
    for number in range(5):
        install("", f"heavy/library{number}.so")
    ws.write({"minibuild.toml": "", "BUILD": "".join(map(target, "abcd"))})


def test_the_tag_and_the_flag_give_a_fresh_interpreter(ws):
    source = 'import os, sys; print("SEEN", os.environ["TEST_TARGET"], "unittest" in sys.modules)'
    ws.write({"t.py": source, "BUILD": target("a") + target("b", more='tags = ["no-fork"]')})
    assert run(ws)[0] == ["//:a True", "//:b False"]
    assert run(ws, "--nofork_tests")[0] == ["//:a False", "//:b False"]


@pytest.mark.parametrize("level", ["namespaces", "landlock", "process"])
def test_a_package_that_many_tests_import_is_preloaded_unasked(ws, large, level):
    if ws.run("test", ":a", f"--sandbox_level={level}", code=None).code:
        pytest.skip(f"this machine lacks the level {level}")
    assert counted(*run(ws, f"--sandbox_level={level}")) == ({"own": 1, "shared": 3}, [])


def test_no_test_goes_ahead_of_the_server_on_one_core(ws, large):
    assert run(ws, "--jobs=1") == ([f"//:{name} shared" for name in "abcd"], [])


def test_no_server_is_started_for_few_tests_or_against_the_flag(ws, large):
    assert run(ws, "--nopreload_modules")[0] == [f"//:{name} own" for name in "abcd"]
    assert set(ws.run("test", "//...").verdicts.values()) == {"cached PASSED"}
    assert run(ws.write({"BUILD": target("a") + target("b")}))[0] == ["//:a own", "//:b own"]


def test_a_test_that_declines_is_remembered_and_the_others_are_still_served(ws, large):
    ws.write({"BUILD": "".join(map(target, "abcd")) + target("never", "never.py")})
    ws.write({"never.py": 'print("SEEN //:never")\n"""\nimport heavy\n"""'})
    seen = [*(f"//:{name} shared" for name in "abcd"), "//:never"]
    assert run(ws, "--jobs=1") == (seen, ["heavy: they do not import it"])
    assert run(ws, "--jobs=1") == (seen, [])


def test_a_decline_is_told_only_on_request(ws, large):
    ws.write({"t.py": '"""\nimport heavy\n"""'})
    assert "preloading" not in ws.run("test", "//...").text


def test_pytest_and_its_plugins_are_loaded_once_with_asserts_rewritten(ws, large, install):
    install(
        "import pytest\n@pytest.fixture\ndef check():\n    def check(x):\n        assert x == 2\n    return check",
        "p.py",
    )
    install("Name: p\nVersion: 1", "p-1.dist-info/METADATA")
    install("[pytest11]\np = p", "p-1.dist-info/entry_points.txt")
    install("p.py,,", "p-1.dist-info/RECORD")
    source = """
        import os, p, pytest
        def test_it(check, tmp_path, capfd):
            with pytest.raises(AssertionError) as caught:
                check(1)
            with capfd.disabled():
                print("\\nSEEN", os.environ["TEST_TARGET"], p.TOKEN, caught.value)
    """
    assert counted(*run(ws.write({"t.py": source}))) == ({"own assert 1 == 2": 1, "shared assert 1 == 2": 3}, [])


def test_a_package_that_brings_a_plugin_is_preloaded_as_pytest_would_import_it(ws, large, install):
    install("", "p.py")
    install("Name: p\nVersion: 1", "p-1.dist-info/METADATA")
    install("[pytest11]\np = p", "p-1.dist-info/entry_points.txt")
    install("p.py,,\nheavy/__init__.py,,", "p-1.dist-info/RECORD")
    source = """
        import heavy
        def test_it(capfd):
            with capfd.disabled():
                print("\\nSEEN //:t", heavy.TOKEN, "@pytest_ar" in vars(heavy))
    """
    assert counted(*run(ws.write({"t.py": source}), "--jobs=1")) == ({"shared True": 4}, [])


def test_rewritten_test_modules_are_cached_by_content(ws, large):
    conftest = """
        import sys
        sys.addaudithook(lambda event, args: event == "compile" and str(args[1]).endswith("/t.py") and seen.append(1))
        seen = []
        def pytest_terminal_summary(terminalreporter):
            terminalreporter.write_line(f"SEEN {bool(seen)}")
    """
    build = "".join(target(name, more='data = ["conftest.py"]') for name in "abcd")
    ws.write({"conftest.py": conftest, "t.py": "def test_it():\n    assert 1 + 1 == 2", "BUILD": build})
    assert "True" in run(ws)[0]
    assert run(ws)[0] == ["False"] * 4
    ws.write({"t.py": "def test_it():\n    assert 1 + 1 == 3"})
    for _ in range(2):
        assert ws.run("test", "//...", "--test_output=errors", code=3).text.count("E       assert (1 + 1) == 3") >= 4


def test_tests_share_a_server_only_with_the_same_variables(ws, install):
    install("MODE = os.environ.get('MODE')\nos.environ['SET'] = 'set'\nos.get_exec_path()")
    build = [target("a"), target("b"), target("configured", more='env = {"MODE": "x"}'), target("late", "late.py")]
    files = {"t.py": probe("heavy.MODE, os.environ['SET']"), "late.py": probe("heavy.MODE", "os.environ['MODE'] = 'y'")}
    seen, reasons = run(ws.write({"BUILD": "".join(build), **files}))
    assert seen == ["//:a shared None set", "//:b shared None set", "//:configured own x set", "//:late own y"]
    assert "heavy for some tests: the import reads MODE, for which they have another value (in heavy)" in reasons


@pytest.mark.only_at("namespaces", "landlock")
def test_the_import_is_sandboxed_and_so_are_its_forks(ws, install):
    def can_read(path):
        return f"not os.system('cat {path} >/dev/null 2>&1')"

    (ws.root.parent / "home/secret").touch()
    sight = f"[{can_read(ws.root / 'BUILD')}, {can_read(ws.root.parent / 'home/secret')}, 'SECRET' in os.environ]"
    install(f"SAW = {sight}")
    ws.write({"t.py": probe(f"heavy.SAW, {sight}")})
    assert run(ws, env={"SECRET": "1"}) == ([f"//:{name} shared {[False] * 3} {[False] * 3}" for name in "ab"], [])


def test_each_fork_has_its_own_random_numbers(ws, install):
    install("", "numpy/__init__.py")
    install("def seed():\n global state; state = os.urandom(8).hex()\nseed()", "numpy/random.py")
    install("import random, numpy.random")
    ws.write({"t.py": probe("f'{heavy.random.getrandbits(64):016x}', heavy.numpy.random.state")})
    assert run(ws)[0] == ["//:a shared own own", "//:b shared own own"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("assert os.listdir(), 'no files'", "the import raised AssertionError: no files"),
        ("os.listdir() or os._exit(0)", "the launcher died"),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
            "the import starts a thread, which a fork would lack",
        ),
        ("LOG = open('log', 'w')", "the import leaves a file open, which all tests would share"),
        ("open('log', 'w').truncate(2**23)", "the import writes files, which tests would lack"),
    ],
    ids=["raises", "dies", "thread", "open file", "written file"],
)
def test_an_unfit_import_falls_back_with_a_reason(ws, install, source, reason):
    install(source)
    seen, reasons = run(ws)
    assert (seen, set(reasons)) == (["//:a own", "//:b own"], {f"heavy: {reason}"})


@pytest.mark.parametrize(
    "source",
    [
        "NAME = sys.argv[0]",
        "list(sys.path)",
        "list(sys.modules)",
        "os.environ.copy()",
        "os.getpid()",
        "random.random()",
    ],
)
def test_an_import_that_reads_what_differs_in_every_test_is_made_by_each(ws, install, source):
    install(f"import random, sys; {source}")
    assert run(ws)[0] == ["//:a own", "//:b own"]


def test_preload_takes_module_names(ws):
    ws.write({"minibuild.toml": 'preload = ["absl-py"]', "BUILD": ""})
    assert ws.error("test", "//...", code=2).startswith("minibuild.toml:1:1: 'preload' must be a list of module names")


# What an import may do. Each leaves in SAW what it found.
IMPORTS = {
    "variable": "SAW.append(os.environ.get('MODE'))",
    "bytes": "SAW.append(os.environb.get(b'MODE'))",
    "all_variables": "SAW.append([name for name in os.environ if name.startswith('MO')])",
    "file": "SAW.append(os.path.exists('settings.ini'))",
    "listing": "import glob; SAW.append(glob.glob('d/*.py'))",
    "optional": "try:\n    import optional\n    SAW.append(optional.NAME)\nexcept ImportError:\n    SAW.append(None)",
    "standard": "import platform; SAW.append(platform.system())",
    "method": "import pathlib; SAW.append(pathlib.Path('/').is_dir())",
    "platform": "SAW.append(sys.platform)",
    "arguments": "SAW.append(('--fast' in sys.argv, 'folder' in sys.argv[0]))",
    "loaded": "SAW.append('marker' in sys.modules)",
    "setting": "import base; SAW.append((base.LEVEL, dict(base.SETTINGS), base.get()))",
    "warns": "import warnings; warnings.warn('old', DeprecationWarning, stacklevel=2)",
    "prints": "print('SEEN importing', flush=True)",
    "filters": "import warnings; warnings.filterwarnings('error', 'later')",
    "sets": "os.environ['SET'] = 'set'",
    "patches": "import shlex; shlex.quote = str.upper",
    "class": "import json; json.JSONEncoder.default = repr",
    "builtin": "import gettext; gettext.install('heavy')",
    "limit": "sys.setrecursionlimit(2000)",
    "logger": "import logging; logging.getLogger('heavy').setLevel(10)",
    "logs": "import logging; logging.getLogger('other').error('loud')",
    "writes": "os.mkdir('made'); open('made/file', 'w').write('content')",
    "exits": "import atexit; atexit.register(print, 'SEEN exit handler')",
    "handles": "import signal; signal.signal(signal.SIGUSR1, signal.SIG_IGN)",
}
# What a test may do before the import.
PRELUDES = {
    "nothing": "",
    "variable": "os.environ['MODE'] = 'test'",
    "cleared": "mock.patch.dict(os.environ, clear=True).start()",
    "file": "open('settings.ini', 'w').close()",
    "folder": "os.chdir(os.environ['TEST_TMPDIR']); open('settings.ini', 'w').close()",
    "path": "os.mkdir('d'); open('d/optional.py', 'w').write('NAME = 1'); sys.path.append(os.path.abspath('d'))",
    "module": "sys.modules['optional'] = sys.modules['marker'] = mock.Mock(NAME='mock')",
    "blocked": "sys.modules['base'] = None",
    "hook": "sys.meta_path.insert(0, mock.Mock(find_spec=lambda name, *_: 1 / 0 if name == 'base' else None))",
    "function": "mock.patch('platform.system', return_value='Plan9').start()",
    "method": "mock.patch('pathlib.Path.is_dir', return_value='mocked').start()",
    "platform": "sys.platform = 'sunos5'",
    "arguments": "sys.argv.append('--fast')",
    "attribute": "import base; base.LEVEL = 2",
    "container": "import base; base.SETTINGS['a'] = 2",
    "call": "import base; base.put(2)",
    "limit": "sys.setrecursionlimit(1500)",
    "logging": "logging.config.dictConfig({'version': 1, 'loggers': {'heavy': {'level': 40}}})",
    "handler": "logging.root.addHandler(mock.Mock(level=0, handle=lambda record: say(record.msg)))",
    "strict": "warnings.simplefilter('error')",
    "recording": "warnings.simplefilter('always'); warnings.showwarning = lambda m, c, f, *_: say(m, f == __file__)",
}
BASE = "LEVEL, SETTINGS, _state = 1, {}, [1]\nget = lambda: _state[0]\ndef put(value): _state[0] = value"
OBSERVER = """
import builtins, json, logging.config, os, shlex, signal, sys, warnings
from unittest import mock
def say(*words, target=os.environ["TEST_TARGET"]):
    print("SEEN", target, *words, flush=True)
def state():
    filters = any("later" in str(each) for each in warnings.filters)
    logger = logging.root.manager.loggerDict.get("heavy")
    say(logger, json.JSONEncoder.default is repr, hasattr(builtins, "_"), os.path.exists("made/file"))
    return "heavy" in sys.modules, os.environ.get("SET"), shlex.quote("a"), signal.getsignal(signal.SIGUSR1), filters
{prelude}
say("before", state())
import heavy
say("after", state(), heavy.SAW, heavy.TOKEN)
"""


@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.parametrize("part", range(4))
def test_forks_see_what_fresh_interpreters_see(ws, install, seed, part):
    chosen = random.Random(seed).sample(sorted(IMPORTS), len(IMPORTS))[part::4]
    install("\n".join(["import sys\nSAW = []", *map(IMPORTS.get, chosen)]))
    install(BASE, "base.py")
    preludes = PRELUDES | {"nothing_again": ""}
    ws.write({f"{name}_test.py": OBSERVER.format(prelude=prelude) for name, prelude in preludes.items()})
    ws.write({"BUILD": "".join(target(name, f"{name}_test.py") for name in preludes)})

    def observe(*flags):
        result = ws.run("test", "//...", "--test_output=all", *flags, code=None)
        tokens = Counter(re.findall(r" [0-9a-f]{16}$", "\n".join(result.seen), re.M))
        return result.verdicts, [re.sub(r" [0-9a-f]{16}$", "", line) for line in result.seen], max(tokens.values())

    (*forked, served), (*fresh, _) = observe(), observe("--nofork_tests")
    assert forked == fresh, chosen
    assert served >= 2, chosen
