"""The settings of a process that the standard library keeps out of sight, and how to read and write each."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_CONTEXT = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(content)


def _umask(posix: Any) -> object:
    posix.umask(mask := posix.umask(0o22))
    return mask


def _set_decimal(decimal: Any, value: Any) -> None:
    for name, each in zip(_CONTEXT, value[0]):
        setattr(decimal.getcontext(), name, each)
    decimal.getcontext().traps = value[1]


def _set_root_logger(logging: Any, value: Any) -> None:
    logging.root.setLevel(value[0])
    _refill(logging.root.handlers, value[1])


def _set_mime_types(mimetypes: Any, added: Any) -> None:
    mimetypes._db = None
    mimetypes.init()
    for suffix, kind in added:
        mimetypes.add_type(kind, suffix)


def _added_mime_types(mimetypes: Any) -> object:
    return mimetypes._db and sorted(mimetypes.types_map.items() - mimetypes._types_map_default.items())


def _signal(number: int) -> tuple[str, Callable[[Any], object], Callable[[Any, Any], object]]:
    return "_signal", lambda m: m.getsignal(number), lambda m, handler: m.signal(number, handler)


# Each has its module's name, and functions that take that module.
SETTINGS: dict[str, tuple[str, Callable[[Any], object], Callable[[Any, Any], object]]] = {
    "the working folder": ("posix", lambda m: m.getcwd(), lambda m, v: m.chdir(v)),
    "the umask": ("posix", _umask, lambda m, v: m.umask(v)),
    "the recursion limit": ("sys", lambda m: m.getrecursionlimit(), lambda m, v: m.setrecursionlimit(v)),
    "the switch interval": ("sys", lambda m: m.getswitchinterval(), lambda m, v: m.setswitchinterval(v)),
    "the trace function": ("sys", lambda m: m.gettrace(), lambda m, v: m.settrace(v)),
    "garbage collection": ("gc", lambda m: m.isenabled(), lambda m, v: m.enable() if v else m.disable()),
    "the locale": ("_locale", lambda m: m.setlocale(m.LC_ALL), lambda m, v: m.setlocale(m.LC_ALL, v)),
    "the sockets' timeout": ("_socket", lambda m: m.getdefaulttimeout(), lambda m, v: m.setdefaulttimeout(v)),
    "the state of `random`": ("random", lambda m: m.getstate(), lambda m, v: m.setstate(v)),
    "the decimal context": (
        "decimal",
        lambda m: ([getattr(m.getcontext(), name) for name in _CONTEXT], dict(m.getcontext().traps)),
        _set_decimal,
    ),
    "the event loop policy": (
        "asyncio.events",
        lambda m: vars(m).get("_event_loop_policy"),
        lambda m, v: setattr(m, "_event_loop_policy", v),
    ),
    "the start method of processes": (
        "multiprocessing.context",
        lambda m: m._default_context._actual_context,
        lambda m, v: setattr(m._default_context, "_actual_context", v),
    ),
    "the MIME types": (
        "mimetypes",
        _added_mime_types,
        lambda m, v: _set_mime_types(m, v) if v else setattr(m, "_db", None),
    ),
    "the root logger": ("logging", lambda m: (m.root.level, list(m.root.handlers)), _set_root_logger),
    "the class of loggers": ("logging", lambda m: m.getLoggerClass(), lambda m, v: m.setLoggerClass(v)),
    "the disabled levels": ("logging", lambda m: m.root.manager.disable, lambda m, v: m.disable(v)),
    "the names of levels": ("logging", lambda m: dict(m._levelToName), lambda m, v: _refill(m._levelToName, v)),
    "the levels of names": ("logging", lambda m: dict(m._nameToLevel), lambda m, v: _refill(m._nameToLevel, v)),
    **{f"the handler of signal {number}": _signal(number) for number in range(1, 32)},
}
