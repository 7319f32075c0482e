"""Renders outcomes as JUnit XML, by hand because importing an XML library takes longer than a small test."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .outcome import CaseOutcome

_LONGEST_DETAILS = 64 * 1024

# XML cannot hold most control characters even as references, so they are spelled as Python would.
_TEXT = {code: f"\\x{code:02x}" for code in range(32) if chr(code) not in "\t\n"}
_TEXT.update(str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\ufffe": "\\ufffe", "\uffff": "\\uffff"}))
_ATTRIBUTE = {**_TEXT, ord('"'): "&quot;", ord("\n"): "&#10;", ord("\t"): "&#9;"}


def render(suite: str, outcomes: list[CaseOutcome]) -> bytes:
    kinds = [outcome.failures[0].kind if outcome.failures else outcome.status for outcome in outcomes]
    totals = _attributes(
        name=suite,
        tests=len(outcomes),
        failures=kinds.count("failure"),
        errors=kinds.count("error"),
        skipped=kinds.count("skipped"),
        time=f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    )
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f"<testsuites{totals}>", f"  <testsuite{totals}>"]
    for outcome in outcomes:
        lines += _testcase(outcome)
    lines += ["  </testsuite>", "</testsuites>", ""]
    return "\n".join(lines).encode("utf-8", "backslashreplace")  # Lone surrogates become visible escapes.


def _testcase(outcome: CaseOutcome) -> list[str]:
    attributes = _attributes(name=outcome.name, classname=outcome.scope, time=f"{outcome.seconds:.3f}")
    if outcome.status == "passed":
        return [f"    <testcase{attributes}/>"]
    children = [
        f"      <{failure.kind}{_attributes(message=failure.message)}>"
        f"{_text(failure.details or failure.message)}</{failure.kind}>"
        for failure in outcome.failures
    ]
    if not children:
        children = [f"      <skipped{_attributes(message=outcome.skip_reason)}>{_text(outcome.skip_reason)}</skipped>"]
    elif outcome.failures[0].file:
        attributes += _attributes(file=outcome.failures[0].file, line=outcome.failures[0].line)
    return [f"    <testcase{attributes}>", *children, "    </testcase>"]


def _attributes(**values: object) -> str:
    return "".join(f' {name}="{str(value).translate(_ATTRIBUTE)}"' for name, value in values.items())


def _text(details: str) -> str:
    if len(details) > _LONGEST_DETAILS:
        half = _LONGEST_DETAILS // 2
        details = f"{details[:half]}\n[shortened: see the log]\n{details[-half:]}"
    return details.translate(_TEXT)
