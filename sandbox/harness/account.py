"""Compares the tests that a target's files define with those that a framework collected or the script called."""

from __future__ import annotations

import os
import sys

from .calls import Calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType

    from ..program import Program
    from .outline import Outline

_DEEPEST_CLASS = 10  # A class may hold itself.


class DefinedTest:
    """A test in a module's namespace. `path` is what pytest would write after the file: `Class::test`."""

    __slots__ = ("function", "name", "owner", "path")

    def __init__(self, path: str, owner: type | None, name: str, function: object) -> None:
        self.path = path
        self.owner = owner
        self.name = name
        self.function = function

    @property
    def is_test_case(self) -> bool:
        return self.owner is not None and _is_test_case(self.owner)

    @property
    def is_collectable(self) -> bool:
        """pytest does not collect a plain class that has a constructor."""
        return self.owner is None or self.is_test_case or self.owner.__init__ is object.__init__  # type: ignore[misc]


class Account:
    def __init__(self, program: Program) -> None:
        self.main = main = program.main
        self.runfiles = program.runfiles
        self.source = _read(main) if main else b""
        self.module: ModuleType | None = None
        """The main file's module: `__main__`, or the one that pytest imported."""
        self.collected_by_pytest = False
        self.default_names = True
        """False if pytest, as it collected the main file, was configured to know tests by other names."""
        self.calls = Calls(main)
        self.skipped_files: set[str] = set()
        self._other_sources = program.other_sources
        self._outline: Outline | None = None
        self._methods: dict[type, set[str]] = {}
        self._collected: set[tuple[str, str, str]] = set()
        """The file, the class and the name of each."""

    @property
    def outline(self) -> Outline:
        if self._outline is None:
            from .outline import Outline

            self._outline = Outline(self.source)
        return self._outline

    def collect_method(self, owner: type, name: str) -> None:
        self._methods.setdefault(owner, set()).add(name)

    def collect(self, file: str, owner: str, name: str) -> None:
        self._collected.add((file, owner, name))

    def left_out(self) -> list[DefinedTest]:
        """Returns the tests of the main module that were neither collected nor called."""
        if self.module is None or not self.default_names or self.main in self.skipped_files:
            return []
        collected, done = self._all_collected(), self.calls.passed
        left = []
        for test in tests_in(vars(self.module)):
            owner = test.owner.__name__ if test.owner else ""
            places = (self.main, test.owner and _file_of(test.owner))
            # One call by the script says nothing about the other parameters.
            was_called = (owner, test.name) in done and not hasattr(test.function, "pytestmark")
            if not was_called and all((file, owner, test.name) not in collected for file in places):
                left.append(test)
        return left

    def worth_naming(self) -> list[DefinedTest]:
        """Returns what was left out, less what is imported and the helper classes that the file's code uses."""
        left = [test for test in self.left_out() if self.is_written_here(test)]
        if self.collected_by_pytest and self.module and "load_tests" in vars(self.module):  # pytest ignores it.
            left.append(DefinedTest("load_tests", None, "load_tests", None))
        used = self.outline.used_names() if any(test.owner and not test.is_test_case for test in left) else ()
        return [test for test in left if test.is_collectable or test.path.partition("::")[0] not in used]

    def is_written_here(self, test: DefinedTest) -> bool:
        """Whether it comes from the main file, or is a function from another file in `srcs`."""
        home = getattr(test.owner or test.function, "__module__", "")
        if test.owner is None and getattr(sys.modules.get(home), "__file__", None) in self._other_sources:
            return True
        return self.module is not None and home == self.module.__name__

    def never_reached(self, last_line: int) -> list[str]:
        """Returns the tests below the line at which the main file exited, unless a framework imported it anew."""
        if b"def test" not in b"".join(self.source.splitlines()[last_line:]):
            return []
        collected = {owner or name for file, owner, name in self._all_collected() if file == self.main}
        late = (test for test in self.outline.tests if test.line > last_line)
        return [_joined(test.owner, test.name) for test in late if (test.owner or test.name) not in collected]

    def left_out_of_other_sources(self) -> Iterator[tuple[str, str]]:
        """Yields the file and the name of each test class and function in the rest of `srcs` that nothing collected."""
        files = (file for file in self._other_sources if file not in self.skipped_files)
        sources = {file: source for file in files if b"def test" in (source := _read(file))}
        if not sources:
            return
        from .outline import Outline

        collected = {(file, owner or name) for file, owner, name in self._all_collected()}
        collected.update((file, name) for file in sources for _, name in self.calls.passed)
        imported = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
        for file, source in sources.items():
            # A module that is imported and has an ordinary name is a library, whatever its functions are called.
            is_library = file in imported and "test" not in os.path.basename(file)
            for name in dict.fromkeys(t.owner or t.name for t in Outline(source).tests if t.owner or not is_library):
                if (file, name) not in collected:
                    yield file, name

    def _all_collected(self) -> set[tuple[str, str, str]]:
        """A case counts for the classes that it is inherited from too."""
        for owner, names in self._methods.items():
            for base in owner.__mro__:
                if base is owner or _file_of(base) == self.main or _file_of(base) in self._other_sources:
                    self._collected.update((_file_of(base), base.__name__, name) for name in names)
        self._methods.clear()
        return self._collected


def tests_in(namespace: dict[str, object], prefix: str = "") -> Iterator[DefinedTest]:
    """Yields what unittest or pytest would take for a test, by their default rules."""
    members = list(namespace.items())
    # `type(value)` and not `isinstance`, which would wake lazy proxies by asking for their `__class__`.
    classes: dict[str, type] = {name: value for name, value in members if issubclass(type(value), type)}  # type: ignore[misc]
    mixins = {base for owner in classes.values() if _is_test_case(owner) for base in owner.__mro__}
    for name, value in members:
        if name not in classes:
            if not prefix and name.startswith("test") and _is_test_function(value):
                yield DefinedTest(name, None, name, value)
            continue
        owner = classes[name]
        marked = getattr(owner, "__test__", None)
        if _is_test_case(owner):
            wanted = owner.__module__ != "unittest.case"
        else:
            wanted = owner not in mixins and (marked is True or (name.startswith("Test") and marked is None))
            if wanted and prefix.count("::") < _DEEPEST_CLASS:
                yield from tests_in(dict(vars(owner)), f"{prefix}{name}::")
        for method in dir(owner) if wanted else ():
            if (method.startswith("test") or method == "runTest") and _is_test_function(getattr(owner, method, None)):
                yield DefinedTest(f"{prefix}{name}::{method}", owner, method, getattr(owner, method))


def _is_test_case(owner: type) -> bool:
    unittest = sys.modules.get("unittest.case")
    return unittest is not None and issubclass(owner, unittest.TestCase)


def _is_test_function(value: object) -> bool:
    if type(value).__name__ == "FixtureFunctionDefinition" or not callable(value) or isinstance(value, type):
        return False
    is_function = any(hasattr(value, name) for name in ("__code__", "__wrapped__", "func"))
    return is_function and not hasattr(value, "_pytestfixturefunction") and bool(getattr(value, "__test__", True))


def _file_of(owner: type) -> str:
    return str(getattr(sys.modules.get(owner.__module__), "__file__", ""))


def _joined(owner: str, name: str) -> str:
    return f"{owner}::{name}" if owner else name


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""  # Running the file gives the user the error.
