"""--junit_xml: one suite for each target. What no case accounts for becomes a case, so a red run is a red file."""

from __future__ import annotations

import re
import time
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from minibuild.errors import ExitCode
from minibuild.execution.results import Verdict
from minibuild.report.run import ReportedCase, Run, TestReport

_SCOPE = re.compile(r"([^\[( ]*)\.(.+)")
"""The dots in the parameters of a case divide nothing."""


def render(run: Run) -> str:
    root = Element("testsuites", name="minibuild")
    root.extend([_suite(test) for test in run.tests])
    if run.exit_code and not (run.exit_code == ExitCode.TESTS_FAILED and any(test.is_red for test in run.tests)):
        suite = SubElement(root, "testsuite", name="minibuild", time="0.000")
        case = SubElement(suite, "testcase", name=run.command, classname="minibuild", time="0.000")
        _add_reason(case, "error", run.outcome, "\n".join(error.text for error in run.errors))
        _count(suite)
    _count(root)
    root.set("time", f"{run.seconds:.3f}")
    root.set("timestamp", time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(run.started)))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(test: TestReport) -> Element:
    suite = Element("testsuite", name=test.label, time=f"{test.seconds:.3f}")
    properties = SubElement(suite, "properties")
    SubElement(properties, "property", name="verdict", value=test.verdict.value)
    SubElement(properties, "property", name="cached", value=str(test.cached).lower())
    suite.extend([_case(case, test.label) for case in test.cases])

    def whole(name: str, seconds: float) -> Element:
        return SubElement(suite, "testcase", name=name, classname=test.label, time=f"{seconds:.3f}")

    if test.verdict is Verdict.SKIPPED and not test.cases:
        _add_reason(whole(test.label, 0), "skipped", test.reason or "")
    elif test.is_red:
        for attempt in test.attempts:
            if attempt.unexplained:
                case = whole(attempt.title, attempt.seconds)
                _add_reason(case, "error", attempt.problem or "", attempt.output).set("type", attempt.verdict.value)
        if test.reason:
            _add_reason(whole(test.label, 0), "error", test.reason).set("type", test.verdict.value)
    elif test.verdict is Verdict.FLAKY and all(case.status != "flaky" for case in test.cases):
        problem = next(filter(None, (attempt.problem for attempt in test.attempts)), "")
        SubElement(whole(test.label, test.seconds), "flakyFailure", message=problem)
    elif not test.cases:
        whole(test.label, test.seconds)
    if output := "\n".join(f"==== {a.title}: {a.problem}\n{a.output}" for a in test.attempts if a.output):
        SubElement(suite, "system-out").text = output
    _count(suite)
    return suite


def _case(case: ReportedCase, label: str) -> Element:
    scope, name = parts.groups() if (parts := _SCOPE.fullmatch(case.name)) else (label, case.name)
    element = Element("testcase", name=name, classname=scope, time=f"{case.seconds:.3f}")
    element.attrib |= {key: str(value) for key, value in (("file", case.file), ("line", case.line)) if value}
    if case.status == "failed":
        SubElement(element, "failure", message=case.message).text = case.traceback or case.message
    elif case.status == "flaky":
        SubElement(SubElement(element, "flakyFailure", message=case.message), "stackTrace").text = case.traceback
    elif case.status == "skipped":
        _add_reason(element, "skipped", case.skip_reason)
    return element


def _add_reason(case: Element, tag: str, reason: str, details: str | None = None) -> Element:
    """GitLab shows only the text of an element, and other readers only its message."""
    element = SubElement(case, tag, message=reason)
    element.text = "\n\n".join(filter(None, (reason, details))) or "no reason was given"
    return element


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
