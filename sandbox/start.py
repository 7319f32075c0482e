"""Runs a py_binary or py_test as `__main__`, in a fresh interpreter or in one forked from a warm one."""

from __future__ import annotations

import builtins
import os
import sys

from . import bytecode, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

    from .program import Program


def main() -> None:
    """The body of `<venv>/bin/python3 <venv>/start.py ARGS`."""
    if sys.path[0] == os.path.dirname(os.path.realpath(sys.argv[0])):
        del sys.path[0]
    _run(sys.argv[1:])


def enter(venv: str, args: list[str]) -> None:
    """Does what `main` does, in a process forked from an interpreter that was started from the bare runtime.

    Set the environment and the working folder first. Returning means exit status 0; any other is a SystemExit.
    """
    imports.switch_to(os.path.abspath(venv))
    _run(args)


def print_exception(error: BaseException) -> None:
    """Reports an exception as Python does when nothing catches it, but without minibuild's frames."""
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        chained = pending.pop()
        if chained is not None and id(chained) not in seen:
            seen.add(id(chained))
            chained.__traceback__ = _without_our_frames(chained.__traceback__)
            pending += [chained.__cause__, chained.__context__]
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
    sys.excepthook(type(error), error, error.__traceback__)


def _run(args: list[str]) -> None:
    program = imports.active_program()
    if program is None:
        sys.exit(
            "minibuild: there is no program to run, since the file that names it is missing; build the target again"
        )
    # The environment's scripts can be found even if the program was given a PATH of its own.
    scripts, path = f"{program.venv}/bin", os.environ.get("PATH", os.defpath)
    if scripts not in path.split(os.pathsep) and any(not name.startswith("python") for name in os.listdir(scripts)):
        os.environ["PATH"] = f"{path}{os.pathsep}{scripts}"
    os.environ.update(program.variables)
    namespace = _become_main(program, args)

    def run_main() -> None:
        if program.main is None:
            import runpy

            # This is what `python -m` calls. `run_module` would restore `__main__` before exit handlers ran.
            runpy._run_module_as_main(program.main_module)  # type: ignore[attr-defined]
        else:
            exec(bytecode.code_of_main(program.main), namespace)

    try:
        if program.harness:
            from .harness import run

            run(program, run_main)
        else:
            run_main()
    except SystemExit:
        raise
    except BaseException as error:
        escaped = error
    else:
        return

    print_exception(escaped)
    if isinstance(escaped, KeyboardInterrupt):
        # Left uncaught, it makes Python end by SIGINT after finalising, which is what stops a calling shell.
        sys.excepthook = lambda *_: None
        raise escaped
    sys.exit(1)


def _become_main(program: Program, args: list[str]) -> dict[str, object]:
    """Installs the program's arguments and an empty `__main__`, and returns that module's namespace."""
    module = type(sys)("__main__")
    namespace = vars(module)
    namespace["__builtins__"] = builtins
    if sys.version_info < (3, 14):
        namespace["__annotations__"] = {}

    if program.main is None:
        command = ["-m", str(program.main_module)]
    else:
        command = [program.main]
        # `importlib.machinery` has the same class, but is not loaded at start-up.
        loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", program.main)
        namespace.update(__file__=program.main, __loader__=loader)
        if sys.version_info < (3, 15):
            namespace["__cached__"] = None

    sys.argv[:] = [command[0], *args]
    if sys.version_info >= (3, 10):
        sys.orig_argv[:] = [sys.executable, *command, *args]
    sys.modules["__main__"] = module
    if "__mp_main__" in sys.modules:  # The name under which multiprocessing's children pickle what main defines.
        sys.modules["__mp_main__"] = module
    return namespace


def _without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    theirs = []
    while traceback is not None:
        if str(traceback.tb_frame.f_globals.get("__name__")).partition(".")[0] != __package__:
            theirs.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(theirs):
        entry.tb_next, traceback = traceback, entry
    return traceback
