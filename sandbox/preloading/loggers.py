"""Makes the loggers that an import creates come into being only when a test imports it, as `dictConfig` can tell."""

from __future__ import annotations

import sys
from contextlib import contextmanager

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


@contextmanager
def watching_loggers(note: Callable[..., bool]) -> Iterator[None]:
    """Afterwards `logging` has forgotten each logger that `note` took."""
    import logging

    manager: Any = logging.root.manager
    get_logger, is_enabled_for = type(manager).getLogger, logging.Logger.isEnabledFor
    noted: dict[str, Any] = {}

    def record_logger(self: Any, name: str) -> Any:
        logger = get_logger(self, name)
        if note("logger", logger):
            noted[name] = logger
        return logger

    def record_level(self: Any, level: int) -> bool:
        note("logs", self, level, is_enabled := is_enabled_for(self, level))
        return is_enabled

    type(manager).getLogger, logging.Logger.isEnabledFor = record_logger, record_level  # type: ignore[method-assign]
    yield
    type(manager).getLogger, logging.Logger.isEnabledFor = get_logger, is_enabled_for  # type: ignore[method-assign]
    kept = [each for name, each in manager.loggerDict.items() if name not in noted and hasattr(each, "handlers")]
    manager.loggerDict.clear()
    for logger in kept:
        _add(logger)
    _AS_IMPORTED.update((name, _configuration(logger)) for name, logger in noted.items())


_AS_IMPORTED: dict[str, object] = {}


def reveal_logger(logger: Any) -> bool:
    """Returns False if the test has made a logger of that name itself, or has configured this one."""
    known = logger.manager.loggerDict.get(logger.name)
    if hasattr(known, "handlers"):
        return known is logger and _configuration(logger) == _AS_IMPORTED[logger.name]
    _add(logger)
    for handler in logger.handlers:
        for name in ("stdout", "stderr"):
            if vars(handler).get("stream") is getattr(sys, f"__{name}__"):
                handler.stream = getattr(sys, name)
    return True


def logs_alike(logger: Any, level: int, was_enabled: bool) -> bool:
    """A record is replayed only as output, which will do while the test has no handler that would have got it."""
    return bool(logger.isEnabledFor(level) == was_enabled and not (was_enabled and logger.root.handlers))


def _add(logger: Any) -> None:
    manager = logger.manager
    placeholder, manager.loggerDict[logger.name] = manager.loggerDict.get(logger.name), logger
    if placeholder:
        manager._fixupChildren(placeholder, logger)
    manager._fixupParents(logger)
    logger._cache.clear()


def _configuration(logger: Any) -> object:
    return logger.level, logger.disabled, logger.propagate, list(logger.handlers), list(logger.filters)
