"""[tool.minibuild], and its tables for the test files that match a glob."""

import pytest

from tests.projects.conftest import PASSING

SPEAKER = """
    import os

    def test_it():
        print("\\nSEEN", __name__, *map(os.environ.get, ("TEST_TIMEOUT", "A", "B", "OURS")))
"""


def test_lists_add_up_and_of_other_settings_the_last_counts(project):
    settings = """
        [tool.minibuild]
        flags = ["--test_output=all", "--test_arg=-s"]

        [tool.minibuild.tests."./slow/"]
        env = { A = "$(one)", B = "one" }
        tags = ["slow"]
        timeout = 70

        [tool.minibuild.tests."**/test_s*.py"]
        env = { B = "two" }
        env_inherit = ["OURS"]
        tags = ["named"]
    """
    project.write({"pyproject.toml": settings, "slow/test_slow.py": SPEAKER, "test_quick.py": SPEAKER})
    project.write({"minibuild.toml": "[tests.slow]\ntimeout = 90"})
    result = project.run("test", env={"OURS": "ours"})
    assert result.seen == ["test_quick 3600 None None None", "test_slow 90 $(one) two ours"]
    assert project.run("query", "attr(tags, slow, //...) ^ attr(tags, named, //...)").out == "//slow:test_slow\n"
    assert project.run("test", "--test_tag_filters=slow", "--test_timeout=50").seen == ["test_slow 50 $(one) two None"]


def test_devices_shards_and_attempts(project):
    settings = """
        [tool.minibuild.tests]
        "test_gpu.py".tags = ["gpu"]
        "test_split.py".shard_count = 2
        "test_flaky.py".flaky = true
    """
    project.write({"pyproject.toml": settings, **{f"test_{name}.py": PASSING for name in ("gpu", "split", "flaky")}})
    result = project.run("test", "--local_devices=cuda:0", "--", "...", "-test_flaky.py")
    assert result.verdicts == {"//:test_gpu": "SKIPPED", "//:test_split": "PASSED"}
    assert (project.root / "minibuild-testlogs/test_split/shard_2_of_2/test.log").exists()
    assert project.run("query", "attr(flaky, 1, //...)").out == "//:test_flaky\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[tool.minibuild]\nflag = ["-k"]', "2:1: there is no setting 'flag'\n  did you mean 'flags'?"),
        ("[tool]\nminibuild = 1", "2:1: 'minibuild' must be a table"),
        ('[tool.minibuild.tests]\ntags = ["a"]', "2:1: 'tags' must be a table\n  name the files first"),
        ("[tool.other]\ntimeout = 1\n[tool.minibuild.tests.a]\ntimeout = 0", "4:1: 'timeout' must be a positive"),
        ('[tool.minibuild.tests.a]\ntimeout = "long"', "2:1: 'timeout' must be a number"),
        ("[tool.minibuild.tests.a]\ntags = [1]", "2:1: 'tags' must be a list of strings"),
        ("[tool.minibuild.tests.a.env]\nN = 1", "2:1: the variable 'N' needs a name without '=', and a string"),
        ("[tool.minibuild.tests.a]\nshard_count = 51", "2:1: 'shard_count' must be from 1 to 50"),
        ('[tool.minibuild.tests.a]\ndata = ["../b"]', "2:1: invalid glob '../b'\n  write a path inside the project"),
        ('[tool.minibuild.tests.a]\n[tool.minibuild.tests."a**"]', "2:1: invalid glob 'a**'"),
    ],
)
def test_a_mistake_is_located(project, text, expected):
    assert project.write({"pyproject.toml": text}).error("test", code=2).startswith(f"pyproject.toml:{expected}")


def test_settings_that_reach_nothing_get_a_warning(project):
    settings = '[tool.pytest.ini_options]\naddopts = "--cov"\n[tool.minibuild.tests.gone]\ndata = ["*.csv"]'
    messages = project.write({"pyproject.toml": settings, "test_a.py": ""}).run("query", "//...").err
    assert "pyproject.toml:3:1: 'gone' matches no file that pytest collects" in messages
    assert "pyproject.toml:3:1: in 'data': '*.csv' matches no file" in messages
    assert "pyproject.toml: pytest-cov is turned off" in messages


def test_a_workspace_takes_the_table_but_not_its_tests(ws):
    ws.write({"pyproject.toml": '[tool.minibuild]\nflags = ["--test_output=all"]'})
    ws.write({"BUILD": 'sh_test(name = "t", srcs = ["t.sh"])', "t.sh": "#!/bin/sh\necho SEEN it"})
    assert ws.run("test").seen == ["it"]
    ws.write({"pyproject.toml": "[tool.minibuild.tests.a]\nflaky = true"})
    assert "[tests] is for projects without BUILD files" in ws.run("test").err
