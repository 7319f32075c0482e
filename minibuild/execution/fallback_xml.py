"""The JUnit XML of a test that wrote none."""

from __future__ import annotations

import re


def fallback_xml(name: str, seconds: float, failure: str | None, log: str) -> bytes:
    """As in Bazel: the whole test as one case, with its log."""
    name, errors = _escape(name), int(failure is not None)
    error = "" if failure is None else f'<error message="{_escape(failure)}">{_escape(failure)}</error>'
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        "<testsuites>\n"
        f'  <testsuite name="{name}" tests="1" failures="0" errors="{errors}">\n'
        f'    <testcase name="{name}" status="run" duration="{seconds:.0f}" time="{seconds:.3f}">{error}</testcase>\n'
        f"    <system-out>{_escape(log)}</system-out>\n"
        "  </testsuite>\n"
        "</testsuites>\n"
    ).encode()


def _escape(text: str) -> str:
    text = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
