"""Takes code whose asserts pytest has rewritten from the bytecode cache, since pytest's own is lost with a sandbox."""

from __future__ import annotations

import marshal
import sys
from _imp import source_hash

from .. import bytecode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def salt_of(rewrite: Any) -> bytes:
    """Tells the entries of one version of pytest's rewriter from another's, and from those of plain sources."""
    return b"\0" + source_hash(0, bytecode.read_file(rewrite.__file__))


def install(rewrite: Any) -> None:
    """`rewrite` is the module `_pytest.assertion.rewrite`."""
    read_pyc, rewrite_test = rewrite._read_pyc, rewrite._rewrite_test
    if read_pyc.__module__ != rewrite.__name__ or not bytecode.is_active():
        return
    salt, rewriter = salt_of(rewrite), (rewrite.rewrite_asserts, dict(vars(rewrite.AssertionRewriter)))

    def read_entry(path: Any, *args: Any, **kwargs: Any) -> Any:
        config = getattr(sys._getframe(1).f_locals.get("self"), "config", None)
        # Some plugins patch the rewriter.
        is_plain = rewriter == (rewrite.rewrite_asserts, vars(rewrite.AssertionRewriter))
        is_plain = is_plain and rewrite._rewrite_test is rewrite_and_marshal
        if is_plain and config and not config.getini("enable_assertion_pass_hook"):
            source = bytecode.read_file(str(path))
            if body := bytecode.read_entry(salt + source):
                return bytecode.load(body, str(path))
            if body is None:
                bytecode.report_uncompiled(str(path), bytecode.REWRITTEN)
        return read_pyc(path, *args, **kwargs)

    def rewrite_and_marshal(path: Any, *args: Any, **kwargs: Any) -> Any:
        """Marshalling can change the order of a constant set, which must not depend on what is cached."""
        __tracebackhide__ = True
        stamp, code = rewrite_test(path, *args, **kwargs)
        return stamp, bytecode.load(marshal.dumps(code), str(path))

    rewrite._read_pyc, rewrite._rewrite_test = read_entry, rewrite_and_marshal
