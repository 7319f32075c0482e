"""A project without BUILD files, and the questions that its tests ask of it."""

import re

import pytest

PASSING = "def test_it():\n    pass\n"


@pytest.fixture
def project(ws):
    (ws.root / "WORKSPACE").unlink()
    return ws.write({"pyproject.toml": ""})


def targets(project, **options):
    return sorted(project.run("query", "tests(//...)", **options).out.splitlines())


def ran(result):
    """The names of the tests that did not come from the cache."""
    return {label.partition(":")[2] for label, word in result.verdicts.items() if not word.startswith("cached")}


def explanations(result):
    return dict(re.findall(r"^INFO: \S*:(\S+) runs: (.*)$", result.err, re.M))
