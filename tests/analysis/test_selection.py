"""Which tests suites and filters keep."""

import pytest

BUILD = """
    [
        py_test(name = name, srcs = ["t.py"], main = "t.py", size = size, tags = tags)
        for name, size, tags in [("a", "small", ["db"]), ("b", "large", ["db", "slow"]), ("c", "small", [])]
    ]
    py_test(name = "m", srcs = ["t.py"], main = "t.py", tags = ["manual"])
    test_suite(name = "implicit")
    test_suite(name = "quick_db", tags = ["db", "-slow"])
    test_suite(name = "nested", tests = [":quick_db", ":b", ":m"], tags = ["medium", "manual"])
"""


@pytest.mark.parametrize(
    ("arguments", "tests"),
    [
        (":implicit", "abc"),
        (":nested", "am"),
        ("-- :all -:quick_db", "bc"),
        ("--test_tag_filters=db,manual,-slow :all :m", "am"),
        ("--test_size_filters=-small :all", "b"),
        ("--test_timeout_filters=short :all", "ac"),
    ],
)
def test_selection(ws, arguments, tests):
    result = ws.write({"BUILD": BUILD, "t.py": ""}).run("test", *arguments.split())
    assert result.verdicts == {f"//:{name}": "PASSED" for name in tests}
