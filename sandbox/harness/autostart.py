"""Runs the tests of a main file that defines them and never starts them, which Bazel would report as passed."""

from __future__ import annotations

import os
import sys

from ..imports import lend_pytest
from .selection import Filter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import NoReturn

    from .session import Session


def before_main(session: Session, main: str) -> None:
    """Exits through pytest if the file is plainly a pytest module.

    pytest should be the one to import such a file: it loads conftest.py first, rewrites the assertions, and
    understands a skip at the top level.
    """
    text = b"\n" + _read(main)
    looks_like_pytest = any(start in text for start in (b"\ndef test", b"\nasync def test", b"\nclass Test"))
    if looks_like_pytest and b"test.main(" not in text:  # Spares the usual unittest file the parser.
        from . import source

        if source.is_pytest_module(source.parse(text)):
            _start_pytest(session, main, None)


def after_main(session: Session, module: ModuleType) -> None:
    """Exits through a framework if the module, which has run and started none, holds tests that it did not call."""
    path = getattr(module, "__file__", None)
    classes, functions = _find_tests(module)
    if path is None or not (classes or functions or "load_tests" in vars(module)):
        return
    from . import source

    tree = source.parse(_read(path))
    if source.calls_any(tree, functions):
        functions = set()
    if source.calls_any(tree, {name for case in classes for name in _test_methods(case)}):
        classes = []
    if classes and _ran_in_children(session, classes):
        classes = []
    absltest = sys.modules.get("absl.testing.absltest")
    is_absltest = absltest is not None and any(issubclass(case, absltest.TestCase) for case in classes)
    # A TestCase in a file that imports pytest may depend on its marks and fixtures.
    if functions or (classes and "pytest" in vars(module) and not is_absltest):
        _start_pytest(session, path, module)
    elif absltest is not None and is_absltest:
        _announce(session, path, "absltest")
        absltest.main()
    elif classes or "load_tests" in vars(module):
        import unittest

        _announce(session, path, "unittest")
        unittest.main(module)


def defines_tests(session: Session) -> bool:
    """Goes by the text of the main file, since a framework may end the process before their lines have run."""
    from . import source

    return session.main is not None and bool(source.test_names(source.parse(_read(session.main))))


def _ran_in_children(session: Session, classes: list[type]) -> bool:
    """Whether the file has run copies of itself under absltest, as JAX's multiprocess tests do.

    Only their XML counts as proof, and it must name this shard's whole share of the cases. minibuild judges that XML.
    """
    if not session.xml_file or not (xml := _read(session.xml_file).decode(errors="replace")):
        return False
    import re

    # Parameters follow a name, after an escaped space.
    ran = {f"{owner}.{name}" for name, owner in re.findall(r'<testcase name="([^"&]*)[^>]* classname="([^"]*)"', xml)}
    cases = {f"{case.__module__}.{case.__qualname__}.{name}" for case in classes for name in _test_methods(case)}
    if session.filter_text:
        cases = set(filter(Filter(session.filter_text).matches, cases))
    return len(cases & ran) >= max(len(cases) // session.total_shards, 1)


def _find_tests(module: ModuleType) -> tuple[list[type], set[str]]:
    """Returns the TestCase classes that have tests, and the names of the functions and methods that need pytest."""
    unittest = sys.modules.get("unittest.case")
    # `type(value)` and not `isinstance`, which would wake lazy proxies by asking for their `__class__`.
    types = {name: value for name, value in vars(module).items() if issubclass(type(value), type)}
    cases = [value for value in types.values() if unittest and issubclass(value, unittest.TestCase)]
    functions = {name for name, value in vars(module).items() if name.startswith("test") and _is_test(value)}
    for name, value in types.items():
        is_mixin = any(issubclass(case, value) for case in cases)
        # pytest does not collect a class with a constructor.
        if name.startswith("Test") and not is_mixin and value.__init__ is object.__init__ and _is_wanted(value):
            functions.update(_test_methods(value))
    return [case for case in cases if case.__module__ != "unittest.case" and _test_methods(case)], functions


def _test_methods(owner: type) -> list[str]:
    names = [name for name in dir(owner) if name.startswith("test") or name == "runTest"]
    return [name for name in names if callable(getattr(owner, name, None))]


def _is_test(value: object) -> bool:
    if type(value).__name__ == "FixtureFunctionDefinition" or not callable(value) or isinstance(value, type):
        return False
    is_function = any(hasattr(value, name) for name in ("__code__", "__wrapped__", "func"))
    return is_function and not hasattr(value, "_pytestfixturefunction") and _is_wanted(value)


def _is_wanted(value: object) -> bool:
    return bool(getattr(value, "__test__", True))


def _start_pytest(session: Session, path: str, module: ModuleType | None) -> NoReturn:
    _announce(session, path, "pytest")
    if not lend_pytest():
        sys.exit("minibuild: there is no pytest for this version of Python; add pytest to the test's packages")
    from . import pytest_start

    sys.exit(pytest_start.run(session.root, os.path.join(session.root, path), module))


def _announce(session: Session, path: str, framework: str) -> None:
    session.note("auto")
    sys.stdout.flush()
    message = (
        f"minibuild: {session.relative(path)} defines tests but does not start them; running them with {framework}"
    )
    print(message, file=sys.stderr, flush=True)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""  # Running the file gives the user the error.
