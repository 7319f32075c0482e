"""Lets a forked program exit without tearing down the modules that the server had loaded.

That writes to nearly every page that it shares with the server, and so takes a third of a short test's time. All else
is finalised as usual: threads are joined, exit handlers run, and `sys` and the program's own modules are cleared.
"""

from __future__ import annotations

import atexit
import sys
from collections.abc import Mapping

_ALWAYS_CLEARED = ("__main__", "builtins", "sys")
_SPARED: dict[str, object] = {}
_KEPT: list[object] = []


def spare_loaded_modules() -> None:
    """Runs in the server, whose forks inherit the exit handler."""
    spare(sys.modules)
    # Python drops this prompt just before it clears the modules, which is later than any exit handler can act.
    atexit.register(lambda: setattr(sys, "ps2", _Trigger(_SPARED)))
    # The server freezes this cycle before it forks, so the modules are never freed.
    _KEPT.extend((_SPARED, _KEPT))


def spare(modules: Mapping[str, object]) -> None:
    for name, module in modules.items():
        if name not in _ALWAYS_CLEARED and (not name.startswith("_minibuild") or ".launcher" in name):
            _SPARED[name] = module


class _Trigger:
    def __init__(self, modules: dict[str, object]) -> None:
        self._modules = modules

    def __del__(self) -> None:
        if sys.is_finalizing():
            for name, module in self._modules.items():
                if sys.modules.get(name) is module:
                    del sys.modules[name]
