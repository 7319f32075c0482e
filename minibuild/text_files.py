"""The one way to read a file that people write by hand, whichever editor saved it."""

from __future__ import annotations

import codecs
import errno
import os
import stat
from typing import BinaryIO

from minibuild.errors import Location, MinibuildError

MAX_TEXT_BYTES = 16 << 20


def read_text(path: str, shown: str, error: type[MinibuildError], may_be_pipe: bool = False) -> str:
    """Raises OSError if the file cannot be read, and `error` if it is not text."""
    with open(path, "rb") if may_be_pipe else open_regular(path) as file:
        return decode_text(read_bounded(file), shown, error)


def open_regular(path: str) -> BinaryIO:
    """Refuses a pipe or a device, which could make its reader wait for ever."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or path == os.devnull):
        raise OSError(errno.EINVAL, "it is a pipe or a device, not a file", path)
    return open(path, "rb")


def read_bounded(file: BinaryIO) -> bytes:
    # One read of the whole limit would allocate that much for each small file.
    data = bytearray()
    while chunk := file.read(1 << 16):
        data += chunk
        if len(data) > MAX_TEXT_BYTES:
            raise OSError(errno.EFBIG, f"it is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return bytes(data)


def decode_text(data: bytes, shown: str, error: type[MinibuildError]) -> str:
    """Ends each line with a bare newline. Bytes that are not UTF-8 are kept as they are in a file's name."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if (offset := text.find("\0")) >= 0:
        location = Location(shown, text.count("\n", 0, offset) + 1)
        hint = "save the file as UTF-8: this may be UTF-16 without a byte order mark, as PowerShell's >> appends it"
        raise error("this is not text: it has a NUL byte", location, hint)
    return text
