"""What a case of unittest is called: in reports, as a node id, and to pytest's -k and -m."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .session import Session


def name_of(case: Any, main: str) -> str:
    name = str(case.id()) if hasattr(case, "id") else f"{type(case).__module__}.{type(case).__qualname__}"
    if type(case).__name__ == "_ErrorHolder":  # A fixture, called "setUpClass (module.Class)".
        fixture, _, scope = name.partition(" ")
        name = f"{scope.strip('()')}.{fixture}"
    return main + name[len("__main__") :] if name.startswith("__main__.") else name


def node_ids_of(case: Any, session: Session) -> list[str]:
    """The first is in the file that defines the case. It also goes by those of its bases, and by the main file.

    A fixture goes by its class or module. There is none if no file of the workspace stands for the case.
    """
    # What follows in parentheses is the repr of parameters, which may differ from one process to the next.
    name, space, rest = name_of(case, "__main__").partition(" (")[0].partition(" ")
    kind = type(case).__name__
    module = name = {"_ErrorHolder": name.rpartition(".")[0], "_FailedTest": ""}.get(kind, name)
    while module and module not in sys.modules:
        module = module.rpartition(".")[0]
    inner = "".join(f"::{part}" for part in name[len(module) :].split(".") if part) + space + rest
    modules = (module, *(base.__module__ for base in type(case).__mro__))
    files = [*(getattr(sys.modules.get(each), "__file__", None) for each in modules), session.account.main]
    root = session.root + "/"
    return [file[len(root) :] + inner for file in dict.fromkeys(map(str, files)) if file.startswith(root)]


def keywords_of(case: Any, session: Session) -> list[str]:
    """What pytest's -k looks in: the name of each folder, of the file, of each class and of the case."""
    name = name_of(case, "")
    path, _, inner = next(iter(node_ids_of(case, session)), name).partition("::")
    return [*path.split("/"), *inner.split("::"), name.partition(" ")[2]]


def marks_of(case: Any) -> list[Any]:
    """pytest's decorators leave their marks on a module, a class or a method, whoever then runs it."""
    owner = type(case)
    method = getattr(owner, getattr(case, "_testMethodName", ""), None)
    marks: list[Any] = []
    for holder in (sys.modules.get(owner.__module__), *owner.__mro__, method):
        own = getattr(holder, "__dict__", {}).get("pytestmark", [])
        marks += own if isinstance(own, (list, tuple)) else [own]
    return marks
