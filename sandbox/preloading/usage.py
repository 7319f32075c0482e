"""Notices when a test calls into a package on which a module that is still hidden depends.

Such a call may change a setting that the hidden module would have read, as `jax.config.update` does.
"""

from __future__ import annotations

import sys

from ..imports import is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Mapping
    from types import FrameType

    from .recorder import Recorded

_WITHOUT_SETTINGS = {"attr", "packaging", "six", "typing_extensions"}


class Usage:
    def __init__(self, hidden: Mapping[str, Recorded], required: Mapping[str, str], framework: set[str]) -> None:
        self.used: set[str] = set()
        self._units = required
        self._closures = {name: _closure(name, hidden) for name in required}
        self._packages = {
            name: {top for top in {each.partition(".")[0] for each in closure} if not is_standard(top)}
            - framework
            - _WITHOUT_SETTINGS
            for name, closure in self._closures.items()
            if required[name] == name  # Between one plugin and the next, pytest only asks them for their options.
        }
        self._watched: set[str] = set()

    def units_with(self, module: str) -> set[str]:
        """Returns those that import a module. With none, it is one of pytest's, and all are to blame."""
        return {self._units[name] for name, closure in self._closures.items() if module in closure}

    def pause(self) -> None:
        if sys.getprofile() == self._observe:
            sys.setprofile(None)
        else:  # Another profiler has been at work, so we saw nothing.
            self.used |= self._watched

    def resume(self, hidden: Container[str]) -> None:
        awaited = (top for name, tops in self._packages.items() if name in hidden for top in tops)
        self._watched = {top for top in awaited if top not in hidden} - self.used
        if self._watched and sys.getprofile() is None:
            sys.setprofile(self._observe)

    def _observe(self, frame: FrameType, event: str, function: object) -> None:
        if event == "c_call":
            home = getattr(function, "__module__", None)
        elif event == "call" and frame.f_code.co_name != "__getattr__":  # `from package import module` calls that.
            home = frame.f_globals.get("__name__")
        else:
            return
        if (top := str(home).partition(".")[0]) in self._watched:
            self.used.add(top)
            self._watched.discard(top)
            if not self._watched:
                sys.setprofile(None)


def _closure(name: str, hidden: Mapping[str, Recorded]) -> set[str]:
    found, pending = set(), [name]
    while pending:
        if (name := pending.pop()) not in found and name in hidden:
            found.add(name)
            pending.append(name.rpartition(".")[0])
            pending += [entry[1] for entry in hidden[name].journal if entry[0] == "imports"]
    return found
