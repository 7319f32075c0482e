"""Hands a test the hidden modules that it imports, if importing them itself would have gone the same way."""

from __future__ import annotations

import _imp
import _thread
import os
import sys
import warnings
from importlib import _bootstrap
from io import FileIO
from posix import environ as _environ  # Tests patch `os`, and may replace `os.environ` whole.
from posix import getcwd, mkdir

from ..harness.watch import report_import
from ..imports import is_standard
from .declining import Declining
from .loggers import logs_alike, reveal_logger
from .patches import assign
from .recorder import LISTS, Recorded, as_import_machinery, is_rewritten, look_at
from .settings import SETTINGS
from .snapshots import ModuleSnapshot, namespace_of
from .usage import Usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from importlib.machinery import ModuleSpec
    from typing import Any, NoReturn

_ALWAYS_CHECKED = ("builtins", "io", "os", "posixpath", "sys", "time")
_NEVER_CHECKED = ("_minibuild", "unittest", "doctest", "importlib._bootstrap", "_frozen_importlib", "__main__")
_TRUSTED_FINDERS = ("_frozen_importlib", "importlib", "_pytest", "_minibuild.imports", "_minibuild.harness")
_GIVEN_THE_FOLDER_ANEW = ("multiprocessing.process", f"{__package__}.spare_config")
_PER_TEST = (b"PYTEST_", b"TEST_", b"GTEST_", b"MINIBUILD_")


class Replayer:
    """It is made in the server, and each fork goes on with its own copy."""

    def __init__(
        self,
        hidden: dict[str, Recorded],
        snapshots: dict[str, ModuleSnapshot],
        required: dict[str, str],
        framework: set[str],
        path: list[str],
    ) -> None:
        """`required` maps each module that a test must import to its unit. `framework` has pytest's own packages."""
        self.modules = {name: each.module for name, each in hidden.items()}
        self._hidden = hidden
        self._recorded = dict(hidden)
        self._snapshots = snapshots
        self._required = required
        self._framework = framework
        self._path = path
        self._finders = {id(finder) for finder in sys.meta_path}
        self._main = sys.modules["__main__"]
        self._usage = Usage(hidden, required, framework)
        self._native = {name for name, each in hidden.items() if str(each.origin).endswith(".so")}

    def take_up(self, out: str) -> None:
        """Runs in the test's process, once that has its own environment."""
        self._declining = Declining(out, self._required.values())
        self._first_variables = dict(_environ)
        self._main_thread = _thread.get_ident()
        self._inserted: set[tuple[int, int]] = set()
        self._unread: set[bytes] = set()
        self._renew_state()
        bootstrap: Any = _bootstrap
        load = bootstrap._load_unlocked

        @as_import_machinery
        def load_or_replay(spec: ModuleSpec) -> object:
            return self._import(spec) if spec.name in self._hidden else load(spec)

        bootstrap._load_unlocked = load_or_replay

    def _renew_state(self) -> None:
        """`random` reseeds itself after a fork."""
        namespaces = {name: namespace_of(self.modules.get(name)) for name in ("tempfile", "multiprocessing.process")}
        namespaces["tempfile"]["tempdir"] = None
        namespaces["multiprocessing.process"]["ORIGINAL_DIR"] = getcwd()
        namespace_of(self.modules.get("numpy.random")).get("seed", int)()

    def _import(self, spec: ModuleSpec) -> object:
        _imp.acquire_lock()
        try:
            if recorded := self._hidden.get(spec.name):
                self._running = spec.name
                self._checked: set[str] = set()
                self._listings: dict[str, set[str]] = {}
                self._is_guarded = False
                self._foreign_finders = list(filter(self._is_foreign, sys.meta_path))
                if spec.origin != recorded.origin or is_rewritten(spec) != recorded.is_rewritten:
                    self._decline(f"they load {spec.name} from another place, or in another way")
                self._usage.pause()
                self._reveal(spec.name)
                self._usage.resume(self._hidden)
                self._declining.await_only(unit for name, unit in self._required.items() if name in self._hidden)
        finally:
            _imp.release_lock()
        return sys.modules[spec.name]

    def _reveal(self, name: str) -> None:
        recorded, importer = self._hidden.pop(name), self._running
        sys.modules[name] = sys.modules["__main__"] if recorded.module is self._main else recorded.module  # type: ignore[assignment]
        self._checked.add(name)
        if not self._is_guarded and not is_standard(name) and name.partition(".")[0] not in self._framework:
            self._is_guarded = (
                True  # Patches are no danger to pytest and the standard library, and checking takes time.
            )
            if _thread.get_ident() != self._main_thread:
                self._decline("they import it in a thread")
            for each in _ALWAYS_CHECKED:
                self._check_unpatched(each)
        if name in self._native and self._is_guarded and _environ != self._first_variables:
            self._check_native_variables()
        self._running = name
        for kind, *arguments in recorded.journal:
            getattr(self, f"_{kind}")(*arguments)
        self._running = importer
        parent, _, child = name.rpartition(".")
        if recorded.is_set_on_parent:
            namespace_of(sys.modules.get(parent))[child] = recorded.module
        report_import(name)

    def _decline(self, reason: str) -> NoReturn:
        self._declining.decline(self._usage.units_with(self._running), f"{reason} (in {self._running})")

    # The entries of a journal.

    def _imports(self, name: str) -> None:
        if name in self._checked:
            return
        if name not in sys.modules and (parent := name.rpartition(".")[0]) in self._recorded:
            self._imports(parent)
        if name in sys.modules:
            if name in self._recorded and sys.modules[name] not in (self.modules[name], sys.modules["__main__"]):
                self._decline(f"they have a module '{name}' of their own")
            if self._is_guarded:
                self._check_unpatched(name)
        elif name in self._hidden:
            self._ask_foreign_finders(name)
            self._reveal(name)
        elif self._is_guarded and (name in self._recorded or is_standard(name)):
            self._decline(f"they have removed {name} from sys.modules")

    def _sought(self, name: str) -> None:
        if name in sys.modules:
            if name not in self._recorded:
                self._decline(f"they have a module '{name}' of their own")
            return
        if name not in self._hidden:
            self._ask_foreign_finders(name)
        # Only what stands before the standard library can shadow it.
        path = (
            sys.path[: sys.path.index(self._path[0])] if is_standard(name) and self._path[0] in sys.path else sys.path
        )
        is_whole = is_standard(name) or [entry for entry in dict.fromkeys(path) if entry in self._path] == self._path
        if not is_whole or any(name in self._stems(entry) for entry in path if entry not in self._path):
            spec, recorded = _bootstrap._find_spec(name, None), self._recorded.get(name)  # type: ignore[attr-defined]
            if (spec and spec.origin) != (recorded and recorded.origin) or (spec is None) != (recorded is None):
                self._decline(f"their path has another module '{name}'")

    def _is_loaded(self, name: str, was: bool) -> None:
        if (name in sys.modules) != was and self._is_guarded:
            self._decline(f"the import asks whether {name} is loaded")

    def _variable(self, name: bytes, value: bytes | None) -> None:
        # The server's PATH finds the same programs as a test's first one.
        expected = self._first_variables.get(name) if name == b"PATH" else value
        if os.environ.get(os.fsdecode(name)) != (None if expected is None else os.fsdecode(expected)):
            self._decline(f"the import reads {os.fsdecode(name)}, for which they have another value")

    def _variable_names(self, names: frozenset[bytes]) -> None:
        if any(not name.startswith(_PER_TEST) for name in names ^ set(map(os.fsencode, os.environ))):
            self._decline("the import goes through all variables, and they have others")

    def _set_variable(self, name: bytes, value: bytes | None) -> None:
        if value is None:
            os.environb.pop(name, None)
            self._first_variables.pop(name, None)
        else:
            os.environb[name] = self._first_variables[name] = value

    def _reads(self, what: str) -> None:
        if (self._running, what) == ("xdist.plugin", "sys.path"):  # It is so common that it gets a copy of its own.
            namespace_of(sys.modules[self._running])["_sys_path"] = list(sys.path)
        elif self._is_guarded:
            self._decline(f"the import reads {what}")

    def _arguments(self, gets_first: bool, questions: list[tuple[str, tuple[object, ...], object]]) -> None:
        """The server had no arguments. An import may test the program's name, but not keep it."""
        same_answers = all(getattr(sys.argv[0], method)(*args) == answer for method, args, answer in questions)
        if sys.argv[1:] or (gets_first and not (questions and same_answers)):
            self._reads("sys.argv")

    def _untraced(self) -> None:
        if sys.gettrace() and self._is_guarded:
            self._decline("the import asks whether it is being traced")

    def _folder(self, folder: str) -> None:
        if getcwd() != folder and self._running not in _GIVEN_THE_FOLDER_ANEW:
            self._decline("the import reads the working folder, and theirs is another")

    def _file(self, path: str, lists: bool, found: object) -> None:
        if look_at(path, lists) != found:
            self._decline(f"the import looks at {path}, where they have something else")

    def _create(self, path: str, content: list[bytes]) -> None:
        try:
            if content:
                with FileIO(path, "x") as file:
                    file.write(content[0])
            else:
                mkdir(path)
        except OSError:
            self._decline(f"the import makes {path}, and they cannot")

    def _insert(self, number: int, item: Any, follows: object) -> None:
        items = getattr(*LISTS[number])
        is_filter = LISTS[number][0] is warnings
        if is_filter and item in items:
            items.remove(item)
        if item not in items:
            items.insert(0 if follows is None else items.index(follows) + 1 if follows in items else len(items), item)
        self._finders.add(id(item))
        self._inserted.add((number, id(item)))
        warnings._filters_mutated()  # type: ignore[attr-defined]

    def _remove(self, number: int, item: object) -> None:
        if (number, id(item)) not in self._inserted:
            self._decline("the import removes a warning filter, an import hook or a folder of the path")
        if item in (items := getattr(*LISTS[number])):
            items.remove(item)

    def _patch(self, module: str, owner: object, name: str, value: object) -> None:
        assign(owner, name, value)
        if module in self._snapshots:
            self._snapshots[module].accept(owner, name, value)

    def _setting(self, name: str, before: object, after: object) -> None:
        home, read, write = SETTINGS[name]
        module = self.modules.get(home) or sys.modules[home]
        if read(module) != before:
            self._decline(f"the import changes {name}, which is not the same in a test")
        write(module, after)

    def _exit_handler(self, function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        function(*args, **kwargs)

    def _logger(self, logger: Any) -> None:
        if not reveal_logger(logger):
            self._decline(f"they set up the logger {logger.name} before the import")

    def _logs(self, logger: Any, level: int, was_enabled: bool) -> None:
        if not logs_alike(logger, level, was_enabled):
            self._decline(f"the import logs to {logger.name}, and they would get the record")

    def _output(self, stream: str, data: bytes) -> None:
        getattr(sys, stream).write(data.decode(errors="replace"))

    def _warning(self, message: Warning, category: type[Warning], filename: str, line: int, module: str | None) -> None:
        if str(module).startswith(__package__):  # It blames the importer.
            frame: Any = sys._getframe()
            while frame.f_globals is globals() or "importlib" in frame.f_code.co_filename:
                frame = frame.f_back
            filename, line, module = frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
        registry = namespace_of(sys.modules.get(str(module))).setdefault("__warningregistry__", {})
        try:
            warnings.warn_explicit(message, category, filename, line, module or filename, registry)
        except Warning:
            self._decline("the import warns, and their filters make that an error")

    # What no journal can hold.

    def _check_unpatched(self, name: str) -> None:
        top = name.partition(".")[0]
        if name not in self._checked and not name.startswith(_NEVER_CHECKED) and top not in self._framework:
            self._checked.add(name)
            if patch := name in self._snapshots and self._snapshots[name].patch():
                self._decline(f"they have changed {patch} before the import")
            if top in self._usage.used:
                self._decline(f"they use {top} before the import, which may have changed its settings")

    def _check_native_variables(self) -> None:
        """Native code reads variables out of our sight, but must have their names."""
        import mmap

        changed = {name for name, _ in _environ.items() ^ self._first_variables.items()}
        names = [name for name in changed - self._unread if not name.startswith(_PER_TEST)]
        for library in _libraries() if names else ():
            with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                for name in (name for name in names if content.find(name + b"\0") >= 0):
                    self._decline(f"they change {os.fsdecode(name)}, which native code may have read")
        self._unread |= changed

    def _is_foreign(self, finder: Any) -> bool:
        home = str(getattr(finder, "__module__", ""))
        return id(finder) not in self._finders and not home.startswith(_TRUSTED_FINDERS)

    def _ask_foreign_finders(self, name: str) -> None:
        path = namespace_of(sys.modules.get(name.rpartition(".")[0])).get("__path__")
        for finder in self._foreign_finders:
            try:
                if finder.find_spec(name, path, None) is None:
                    continue
            except Exception:
                pass
            self._decline(f"they have an import hook for {name}")

    def _stems(self, folder: str) -> Iterable[str]:
        if folder not in self._listings:
            names: Any = look_at(folder or ".", lists=True) or ()
            self._listings[folder] = {name.partition(".")[0] for name in names}
            lists_metadata = self._is_guarded and "importlib.metadata" in self._recorded
            if lists_metadata and any(name.endswith((".dist-info", ".egg-info")) for name in names):
                self._decline("their path has the metadata of another distribution")
        return self._listings[folder]


def _libraries() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        paths = {os.fsdecode(line[line.find(b"/") :].rstrip()) for line in maps if b".so" in line}
    return set(filter(os.path.isfile, paths))
