"""Reading reports and XML that are missing, foreign or damaged."""

import os
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minibuild.execution.case_report import Case, CaseReport, read_case_report
from minibuild.execution.fallback_xml import fallback_xml

HEADER = b"minibuild-test-report\t1\n"


@pytest.fixture
def read(tmp_path):
    def read(report=None, xml=None):
        for name, content in ("report", report), ("xml", xml):
            if content is not None:
                (tmp_path / name).write_bytes(content)
        return read_case_report(str(tmp_path / "report"), str(tmp_path / "xml"))

    return read


def test_nothing_is_no_evidence(read, tmp_path):
    assert read() == CaseReport()
    os.mkfifo(tmp_path / "xml")
    assert read() == CaseReport()


@pytest.mark.parametrize("report", [b"minibuild-test-report\t2\n", HEADER + b"\xff\n", HEADER + b"case\tx\n"])
def test_a_damaged_report_is_no_pass(read, report):
    assert read(report).problem == "the report of its cases is damaged"


def test_no_part_of_a_run_is_a_pass(read):
    run = b"begin\tunittest\nmatched\t1\nstart\tt\tt.py::t\ncase\tt\tpassed\t0.5\t\t\t0\nend\n"
    assert read(HEADER + run) == CaseReport((Case("t", "passed", 0.5),), "unittest", 1)
    assert all(read(HEADER + run[:size]).problem for size in range(1, len(run)))


def test_foreign_xml_supplies_cases_up_to_its_damage(read):
    case_report = read(
        xml=b"""<testsuite><testcase classname="T" name="a" time="nan"/><testcase name="b"><skipped/></testcase>
        <testcase name="c" time="2" file="t.py" line="7"><error message="no&#10;more">\x00"""
    )
    assert case_report.cases == (Case("T.a", "passed"), Case("b", "skipped"), Case("c", "failed", 2, "no", "t.py", 7))
    assert case_report.problem == "1 of 3 cases failed"


def test_failures_outside_a_case_count(read):
    assert read(xml=b'<testsuite errors="1"/>').problem == "its XML reports failures"


@pytest.mark.parametrize(
    "xml",
    [
        b"",
        b"\xff",
        b'<?xml version="1.0" encoding="none"?><a/>',
        b'<!DOCTYPE a [<!ENTITY e "x">]><testcase name="&e;"/>',
    ],
)
def test_unreadable_xml_says_nothing(read, xml):
    assert read(xml=xml) == CaseReport()


@given(st.text(st.characters()), st.booleans())
def test_fallback_xml_is_well_formed(text, failed):
    root = ElementTree.fromstring(fallback_xml(text, 1.5, text if failed else None, text + "\x00\ud800]]>"))
    assert [case.find("error") is not None for case in root.iter("testcase")] == [failed]
