"""The bytecode cache: what gets compiled, by whom, and that no program can tell."""

import os
import shutil
from pathlib import Path

import pytest

from sandbox.precompile_scan import _imports

BUILD = """
    load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")
    py_library(name = "lib", srcs = glob(["*.py"], exclude = ["t.py", "tool.py"]))
    py_test(name = "t", srcs = ["t.py"], deps = [":lib"])
"""

# Says which of the workspace's files an interpreter compiles after its main file has begun.
SPY = """
    import os, sys
    def spy(event, args):
        if event == "compile" and "/ws/" in str(args[1]):
            print("SEEN compiled", os.path.basename(args[1]), flush=True)
    sys.addaudithook(spy)
"""


def run(ws, *flags, code=0):
    return ws.run("test", "//a:t", "-t-", "--test_output=all", *flags, code=code)


def entries(ws):
    return sorted(Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/v1/bytecode/*/" + "?" * 16))


def stored(ws, text):
    return any(text.encode() in entry.read_bytes() for entry in entries(ws))


@pytest.mark.parametrize("flags", [(), ("--sandbox_level=process",)])
def test_what_is_imported_is_compiled_once_and_leaves_no_trace(ws, flags):
    main = """
    from a import early
    import subprocess
    __import__("a.late")
    subprocess.run([sys.executable, "-c", "import a.spy, a.early, a.childs"], check=True)
    print("SEEN listed", "__pycache__" in os.listdir("a"), "in main")
    """
    ws.write({"a/BUILD": BUILD, "a/t.py": SPY + main, "a/spy.py": SPY, "a/early.py": "from . import deep"})
    ws.write({f"a/{name}.py": f"X = 'in {name}'" for name in ("deep", "late", "childs", "unused")})
    assert run(ws, *flags).seen == ["compiled childs.py", "compiled late.py", "listed False in main"]
    assert run(ws, *flags).seen == ["listed False in main"]
    assert stored(ws, "in main") and stored(ws, "in deep") and not stored(ws, "in unused")


def test_an_edit_or_damage_never_runs_other_code(ws):
    ws.write({"a/BUILD": BUILD, "a/t.py": SPY + "    import a.m", "a/m.py": "print('SEEN one')"})
    assert run(ws).seen == ["one"]
    before = (ws.root / "a/m.py").stat()
    ws.write({"a/m.py": "print('SEEN two')"})
    os.utime(ws.root / "a/m.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(ws).seen == ["compiled m.py", "two"]
    for entry in entries(ws):
        entry.write_bytes(entry.read_bytes().replace(b"SEEN two", b"SEEN bad"))
    assert run(ws).seen == ["compiled m.py", "two"]
    assert stored(ws, "SEEN two") and not stored(ws, "SEEN bad")
    shutil.rmtree(entries(ws)[0].parent)
    assert ws.run("test", "//a:t").verdicts == {"//a:t": "cached PASSED"}


def test_what_a_test_writes_is_run_but_not_kept(ws):
    main = """
        import os
        times = os.stat("a/m.py")
        os.unlink("a/m.py")
        with open("a/m.py", "w") as file:
            file.write("print('SEEN' + ' written')")
        os.utime("a/m.py", ns=(times.st_atime_ns, times.st_mtime_ns))
        __import__("a.m")
    """
    ws.write({"a/BUILD": BUILD, "a/t.py": main, "a/m.py": "print('SEEN declared')"})
    assert run(ws).seen == ["written"]
    assert not stored(ws, "SEEN written")


def test_warnings_errors_and_paths_are_the_same_cold_and_warm(ws):
    main = """
        import a.warns, a.one, a.two
        print("SEEN", a.one.f.__code__.co_filename == a.one.__file__, a.two.f.__code__.co_filename == a.two.__file__)
        import a.broken
    """
    twin = "def f(): pass"
    ws.write({"a/BUILD": BUILD, "a/t.py": main, "a/one.py": twin, "a/two.py": twin})
    ws.write({"a/warns.py": "x = 1\nx is 1", "a/broken.py": "def"})
    logs = []
    for _ in range(2):
        assert run(ws, code=3).seen == ["True True"]
        logs.append((ws.root / "minibuild-testlogs/a/t/test.log").read_text())
    assert logs[0] == logs[1]
    assert "a/warns.py:2: SyntaxWarning" in logs[0] and 'a/t.py", line 3' in logs[0] and "importlib" not in logs[0]
    text = run(ws.write({"a/t.py": "def"}), code=3).text
    assert 'a/t.py", line 1' in text and "importlib" not in text


def test_programs_that_compile_differently_get_their_own_code(ws):
    main = """
        import a.m, a.n, importlib.machinery, subprocess, sys
        subprocess.run([sys.executable, "-O", "-c", "import a.m"], check=True)
        class Loader(importlib.machinery.SourceFileLoader):
            def source_to_code(self, data, path, *name):
                return compile(data.replace(b"plain", b"derived"), path, "exec")
        exec(Loader("n", a.n.__file__).get_code("n"))
    """
    ws.write({"a/BUILD": BUILD, "a/t.py": main, "a/m.py": "print('SEEN', __debug__)", "a/n.py": "print('SEEN plain')"})
    assert run(ws).seen == ["False", "True", "derived", "plain"]


def test_build_tools_and_generated_sources_are_compiled_too(ws):
    build = """
    py_binary(name = "tool", srcs = ["tool.py"], deps = [":lib"])
    genrule(name = "make", outs = ["made.py"], tools = [":tool"], cmd = "$(location :tool) > $@")
    py_test(name = "u", srcs = ["t.py", "made.py"], main = "t.py")
    """
    ws.write({"a/BUILD": BUILD + build, "a/t.py": SPY + "    import a.made", "a/tool.py": "import a.m"})
    ws.write({"a/m.py": "print('print(\"SEEN\", \"in\", 6 * 7)'); X = 'in the tool'"})
    assert ws.run("test", "//a:u", "--test_output=all").seen == ["in 42"]
    assert stored(ws, "in the tool")


def test_the_forecast_reads_the_imports_that_run_with_a_module():
    source = b"""import a.b as c, d  # e
from f import (g,  # h
    i as j,
)
from .. import k
from .l import \\
    m
try:
    import n
except ImportError:
    import never
if TYPE_CHECKING:
    import never
def f():

    import never
from here on it is prose
"""
    assert list(_imports(source)) == ["a.b", "d", "f.g", "f.i", "..k", ".l.m", "n"]
