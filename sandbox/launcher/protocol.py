"""What minibuild and a supervisor say to each other. The other end is `minibuild.execution.local.forkserver`."""

from __future__ import annotations

import _socket
import marshal
import os

# The two ends may be different versions of Python. All of them read this version of the format.
_MARSHAL_VERSION = 2
_LENGTH_SIZE = 8
_MOST_LOCKS = 253  # Linux sends no more descriptors in one message.


class SetupError(Exception):
    """The sandbox could not be made. The message is for the user."""


class Request:
    """One program to run. Host paths have no links in them. Importing `dataclasses` would slow the server's start."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    argv: list[str]
    env: dict[str, str]
    venv: str | None
    """If set, the program is forked into this environment, and `argv` holds only its arguments.

    In a request to preload, `argv` names the modules to import from it.
    """
    cwd: str
    outputs: list[str]
    timeout: float | None
    memory_limit: int | None
    max_log_size: int | None
    max_processes: int
    max_files_in_memory: int | None
    observe = False
    """Whether to report which paths of the tree it looked up."""
    locks: list[int]
    """Open files that the supervisor keeps until it ends, and so until every process of the program has."""
    has_terminal: bool
    """Whether the last of those is a terminal for the program."""

    # On the host.
    log: str
    tree: str
    scratch: str
    hidden: list[str]
    mounts: list[tuple[str, str, bool]]
    """The source on the host, the target as the program sees it, and whether it is writable."""

    # As the program sees them. Under namespaces the last three lie side by side, in `scratch`.
    root: str
    tmp: str
    home: str
    out: str


def receive(connection: int) -> Request | None:
    """Waits for the request. Returns None if minibuild hangs up instead."""
    handle = _socket.socket(fileno=connection)
    try:
        # The header is too short to arrive in parts.
        header, attachments, _, _ = handle.recvmsg(_LENGTH_SIZE, _socket.CMSG_SPACE(4 * _MOST_LOCKS))
    finally:
        handle.detach()
    body = header and _read(connection, int.from_bytes(header, "big"))
    if not body:
        return None
    # Text beyond ASCII arrives as bytes, since the two ends may disagree on the encoding of file names.
    fields = {name: _decode(value) for name, value in marshal.loads(body).items()}
    return Request(locks=[lock for _, _, data in attachments for lock in memoryview(data).cast("i")], **fields)


def receive_signal(connection: int) -> int | None:
    """After the request, each byte is a signal for the program. Returns None if minibuild has hung up."""
    try:
        return next(iter(os.read(connection, 1)), None)
    except ConnectionError:
        return None


def reply(connection: int, **fields: object) -> None:
    """Sends either `error`, or the fields of an `Exit`, and hangs up."""
    data = marshal.dumps(fields, _MARSHAL_VERSION)
    try:
        while data:
            data = data[os.write(connection, data) :]
    except ConnectionError:
        pass
    os.close(connection)


def explain(error: BaseException) -> str:
    """Words a failure of the set-up for the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, SetupError) else repr(error)


def _read(connection: int, size: int) -> bytes | None:
    data = b""
    while len(data) < size:
        chunk = os.read(connection, size - len(data))
        if not chunk:
            return None
        data += chunk
    return data


def _decode(value: object) -> object:
    if isinstance(value, bytes):
        return os.fsdecode(value)
    if isinstance(value, (list, tuple)):
        return type(value)(map(_decode, value))
    if isinstance(value, dict):
        return {os.fsdecode(name): os.fsdecode(text) for name, text in value.items()}
    return value
