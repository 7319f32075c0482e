"""Records the lines and branches that each interpreter of a test runs under `minibuild coverage`.

Each process leaves a JSON file that maps runfiles paths to line numbers, so a stored result holds no path of the
machine. A test must pass or fail as it does unmeasured, so it never sees minibuild's coverage.py, and may have its own.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import wraps
from opcode import opname

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping
    from types import FrameType, ModuleType
    from typing import Any


def start(library: str) -> None:
    """`library` is the folder in the test's runfiles that holds minibuild's coverage.py."""
    from .harness.watch import after_import

    runfiles = f"/{os.path.basename(os.path.dirname(library))}/"
    workspace = f"{runfiles}{os.environ['TEST_WORKSPACE']}/"
    tracer: _CoveragePy | _PlainTracer
    branches = os.path.exists(f"{library}/measure_branches")
    try:
        tracer = _CoveragePy(library, workspace, branches)
    except (ImportError, SyntaxError):  # It dates from minibuild's Python, and this one is older or lacks sqlite3.
        tracer = _PlainTracer(workspace)
    record = _Record(os.environ["COVERAGE_DIR"], runfiles, workspace, tracer, branches)
    record.save_at_every_end()
    after_import("coverage", record.take_turns_with)


class _CoveragePy:
    def __init__(self, library: str, workspace: str, branches: bool) -> None:
        shared = _shares_compiled_tracer(library)
        theirs = _take_modules()
        if shared:
            sys.modules["coverage.tracer"] = None  # type: ignore[assignment]
        sys.path.insert(0, library)
        try:
            import coverage

            self._coverage = coverage.Coverage(None, config_file=False, branch=branches, include=[f"*{workspace}*"])
            self._coverage.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer", "trace-changed"])
            # The compiled tracer suits only minibuild's Python, and this is faster.
            if sys.version_info >= ((3, 14) if branches else (3, 12)):
                self._coverage.set_option("run:core", "sysmon")
            self._coverage.start()
        finally:
            sys.path.remove(library)
            _take_modules()
            sys.modules.update(theirs)

    def restart(self) -> None:
        self._coverage.stop()
        self._coverage.start()

    def lines(self) -> Mapping[str, Iterable[int]]:
        data = self._coverage.get_data()
        return {path: data.lines(path) or () for path in data.measured_files()}

    def arcs(self) -> Mapping[str, Iterable[tuple[int, int]]]:
        data = self._coverage.get_data()
        return {path: data.arcs(path) or () for path in data.measured_files()}


def _shares_compiled_tracer(library: str) -> bool:
    """Equal inputs are links to one file. That is loaded once, and serves only the first package to import it."""
    for name in os.listdir(f"{library}/coverage"):
        for folder in sys.path if name.endswith(".so") else ():
            with suppress(OSError):
                if os.path.samefile(f"{folder}/coverage/{name}", f"{library}/coverage/{name}"):
                    return True
    return False


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "coverage"}


class _PlainTracer:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._arcs: dict[str, set[tuple[int, int]]] = {}
        self.restart()

    def restart(self) -> None:
        threading.settrace(self._trace)
        sys.settrace(self._trace)

    def lines(self) -> Mapping[str, Iterable[int]]:
        return {path: {end for _, end in arcs if end > 0} for path, arcs in self.arcs().items()}

    def arcs(self) -> Mapping[str, Iterable[tuple[int, int]]]:
        """As in coverage.py, the negated first line of some code stands for its entry and its exit."""
        return {path: arcs.copy() for path, arcs in self._arcs.copy().items()}

    def _trace(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if frame.f_trace or self._workspace not in code.co_filename:  # A generator goes on where it was.
            return frame.f_trace
        arcs = self._arcs.setdefault(code.co_filename, set())
        last = outside = -code.co_firstlineno

        def trace_frame(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal last
            if event == "line":
                arcs.add((last, frame.f_lineno))
                last = frame.f_lineno
            elif event == "return" and not _is_suspended(frame):
                arcs.add((last, outside))
            return trace_frame

        return trace_frame


def _is_suspended(frame: FrameType) -> bool:
    """A frame that waits in `yield from` or `await` points at the instruction before."""
    code, last = frame.f_code.co_code, frame.f_lasti
    return opname[code[last]] == "YIELD_VALUE" or (last + 2 < len(code) and opname[code[last + 2]] == "YIELD_FROM")


def _module_files() -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        with suppress(AttributeError):  # Asking in the usual way would make a lazy module load.
            if isinstance(path := object.__getattribute__(module, "__file__"), str):
                yield name, path


class _Record:
    def __init__(
        self, folder: str, runfiles: str, workspace: str, tracer: _CoveragePy | _PlainTracer, branches: bool
    ) -> None:
        self._folder = folder
        self._runfiles = runfiles
        self._workspace = workspace
        self._branches = branches
        self._tracer = tracer
        self._displaced = False
        self._saving = False
        self._terminated = False

    def save_at_every_end(self) -> None:
        """multiprocessing ends its workers by `os._exit` and by SIGTERM, and neither runs exit handlers."""
        atexit.register(self._save)
        for name in ("_exit", "execv", "execve"):
            setattr(os, name, self._saving_before(getattr(os, name)))
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._terminate)

    def take_turns_with(self, module: ModuleType) -> None:
        """A thread has one trace function. A test's own coverage.py takes it, and leaves none when it stops."""
        stop = getattr(getattr(module, "Coverage", None), "stop", None)
        if stop is None or sys.gettrace() is None:  # With sys.monitoring both can measure at once.
            return

        @wraps(stop)
        def stop_and_resume(measurement: object) -> None:
            stop(measurement)
            if sys.gettrace() is None:
                self._displaced = True
                frame: FrameType | None = sys._getframe()
                while frame:  # Their tracer would switch tracing off again when one of these calls it.
                    frame.f_trace, frame = None, frame.f_back
                self._tracer.restart()

        module.Coverage.stop = stop_and_resume

    def _saving_before(self, function: Callable[..., object]) -> Callable[..., object]:
        @wraps(function)
        def save_and_call(*args: object, **keywords: object) -> object:
            self._save()
            return function(*args, **keywords)

        return save_and_call

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        self._terminated = True
        if not self._saving:  # Otherwise the save that this has interrupted ends the process.
            self._save()

    def _in_runfiles(self, path: str) -> str:
        return os.path.normpath(path.rpartition(self._runfiles)[2])

    def _save(self) -> None:
        self._saving = True
        try:
            record: dict[str, object] = {
                "displaced": self._displaced,
                "lines": {self._in_runfiles(path): sorted(lines) for path, lines in self._tracer.lines().items()},
                "modules": {name: self._in_runfiles(path) for name, path in _module_files() if self._workspace in path},
            }
            if self._branches:
                record["arcs"] = {self._in_runfiles(path): sorted(arcs) for path, arcs in self._tracer.arcs().items()}
            # Process ids come round again. A child that has given up its rights cannot write here.
            with suppress(OSError), open(f"{self._folder}/{os.urandom(8).hex()}.json", "w") as file:
                json.dump(record, file)
        except Exception as error:  # The caller is about to end the process, and must get to do so.
            sys.stderr.write(f"minibuild: the coverage of process {os.getpid()} is lost: {error!r}\n")
        finally:
            self._saving = False
            if self._terminated:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.kill(os.getpid(), signal.SIGTERM)
