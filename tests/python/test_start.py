"""A program starts as `python main` would, with its own imports, whether fresh or forked from a warm interpreter."""

import os
import signal
import sys

import pytest

from minibuild.cache.records import Records
from minibuild.python.interpreter import find_version

WARM = """
import multiprocessing.spawn, os, sys, sysconfig
from _minibuild.start import enter
sysconfig.get_paths()
if os.fork():
    status = os.wait()[1]
    os._exit(os.WEXITSTATUS(status))
os.environ.update(item.split("=", 1) for item in sys.argv[2:] if "=" in item)
enter(sys.argv[1], [item for item in sys.argv[2:] if "=" not in item])
"""

CHILDREN = {
    "ws/a/lib.py": "NAME = 'lib'",
    "ws/a/random.py": "raise SystemExit('the folder of the script is on the path')",
    "ws/colorsys.py": "raise SystemExit('a root shadows the standard library')",
    "ws/a/t.py": """
        import colorsys, multiprocessing, random, subprocess, sys
        from a import lib

        class Box:
            pass

        def make(_):
            return Box()

        if __name__ == "__main__":
            child = [sys.executable, "-c", "from a import lib; print(lib.NAME)"]
            print(subprocess.check_output(child, cwd="/", env={}, text=True).strip())
            for method in ("spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(type(pool.apply(make, [0])) is Box)
    """,
}


@pytest.fixture(params=["fresh", "forked"])
def start(request, machine):
    """Returns a function that lays out a program and runs it."""

    def start(files, *args, env=(), **options):
        runtime = machine.program(files, **options)
        if request.param == "fresh":
            return machine.run(machine.venv / "bin/python3", machine.venv / "start.py", *args, env=env)
        return machine.run(runtime.python, "-c", WARM, machine.venv, *args, *map("=".join, dict(env).items()))

    return start


def test_the_program_is_main(machine, start):
    main = """
        import atexit, sys, sysconfig
        assert vars(sys.modules["__main__"]) is globals() and __spec__ is None and __loader__.path == __file__
        assert getattr(sys, "orig_argv")[1:] == sys.argv
        print(__name__, __file__, *sys.argv, sys.executable, sysconfig.get_path("data"), sep="\\n")
        atexit.register(lambda: print(sys.modules["__main__"].__file__))
        sys.exit(7)
    """
    done = start({"ws/a/t.py": main}, "x y")
    path, venv = f"{machine.runfiles}/ws/a/t.py", str(machine.venv)
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout.splitlines() == [
        "__main__",
        path,
        path,
        "x y",
        f"{venv}/bin/python3",
        os.path.realpath(venv),
        path,
    ]


def test_the_order_of_the_path(machine, start):
    site = machine.environment()
    files = {"ws/a/t.py": "import sys; print(*sys.path, sep='\\n')"}
    path = start(files, roots=["", "ws/src", "ws", "ws"], env={"PYTHONPATH": "/extra"})
    first, *standard, top, src, ws, declared, own = path.stdout.splitlines()
    assert first == "/extra"
    assert all(entry.startswith((sys.base_prefix, sys.base_exec_prefix)) for entry in standard)
    assert declared.startswith(f"{machine.venv.resolve()}/lib/")
    assert [top, src, ws] == [f"{machine.runfiles}{end}" for end in ("", "/ws/src", "/ws")]
    assert own == str(site)


def test_children_have_the_same_imports(start):
    done = start(CHILDREN)
    assert (done.stdout.split(), done.stderr) == (["lib", "True", "True"], "")


def test_a_main_module(machine, start):
    done = start({"ws/p/m.py": "import sys; print(__name__, __package__, sys.argv)"}, "x", module="p.m")
    assert done.stdout == f"__main__ p {[f'{machine.runfiles}/ws/p/m.py', 'x']}\n"


@pytest.mark.parametrize("main", ["try:\n  1 / 0\nfinally:\n  raise KeyError('k')\n", "def f(:\n"])
def test_a_traceback_is_pythons_own(machine, start, main):
    ours = start({"ws/a/t.py": main})
    plain = machine.run(sys.executable, machine.runfiles / "ws/a/t.py")
    assert (ours.returncode, ours.stderr) == (1, plain.stderr)


def test_an_interrupt_ends_the_program_by_its_signal(machine):
    machine.program({"ws/a/t.py": "raise KeyboardInterrupt"})
    done = machine.run()
    assert done.returncode == -signal.SIGINT
    assert done.stderr.count("Traceback") == 1
    assert "_minibuild" not in done.stderr


def test_python_by_its_real_path_finds_the_program_on_path(machine):
    machine.program({"ws/a/t.py": "", "ws/lib.py": ""})
    python = machine.venv.resolve() / "bin/python3"
    assert machine.run(python, "-c", "import lib", env={"PATH": f"/bin:{machine.venv}/bin"}).returncode == 0
    assert machine.run(python, "-c", "import lib", env={"PATH": "/bin"}).returncode == 1


def test_thousands_of_roots(machine):
    main = """
        import colorsys, importlib, pkgutil, sys, m2999, space.a, space.b
        assert "m2999" in [module.name for module in pkgutil.iter_modules([m2999.__file__.rpartition("/")[0]])]
        open(m2999.__file__.replace("m2999", "late"), "w").close()
        importlib.invalidate_caches()
        import late
    """
    files = {"ws/r1/colorsys.py": "1 / 0", "ws/r5/space/a.py": "", "ws/r9/space/b.py": "", "ws/r2999/m2999.py": ""}
    machine.program({"ws/a/t.py": main, **files}, roots=[f"ws/r{n}" for n in range(3000)])
    machine.output()


def test_starting_loads_no_costly_module(machine):
    machine.program({"ws/a/t.py": "import sys; print({'json', 're', 'typing', 'runpy'} & set(sys.modules))"})
    assert machine.output() == "set()"


def test_the_bare_runtime_has_no_program(machine):
    machine.environment(files={"own.py": ""})
    runtime = machine.runtime()
    assert "No module named 'own'" in machine.run(runtime.python, "-c", "import own").stderr
    assert "there is no program to run" in machine.run(runtime.python, f"{runtime.path}/start.py").stderr


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14"])
def test_other_versions_of_python(machine, version):
    found = find_version(version, os.environ, Records(str(machine.root / "records")))
    if found is None:
        pytest.skip(f"Python {version} is not installed")
    machine.output(found.base_executable, "-m", "venv", "--without-pip", "env")
    machine.write(next(machine.root.glob("env/lib/*/site-packages")), {"_pytest/__init__.py": ""})  # Spares a compile.
    runtime = machine.program(CHILDREN)
    assert machine.output().split() == ["lib", "True", "True"]
    assert machine.output(runtime.python, "-c", WARM, machine.venv).split() == ["lib", "True", "True"]


def test_a_start_file_takes_the_place_of_code_in_a_pth_file(machine, start, monkeypatch):
    """Python 3.15 is the first that reads both, and stands in for those that read only the one."""
    found = find_version("3.15", os.environ, machine.records)
    if not found:
        pytest.skip("this machine has no Python 3.15")
    monkeypatch.setattr("minibuild.python.runtime._FIRST_WITHOUT_CODE_IN_PTH", (3, 15))
    machine.output(found.executable, "-m", "venv", "--without-pip", machine.root / "env")
    done = start(CHILDREN)
    assert (done.stdout.split(), done.stderr) == (["lib", "True", "True"], "")
    assert [path.name for path in machine.venv.glob("lib/*/site-packages/0_*")] == ["0_minibuild.start"]
    for option, finds in (("-I", True), ("-E", True), ("-S", False)):
        assert (machine.run(machine.venv / "bin/python3", option, "-c", "import a.lib").returncode == 0) == finds
