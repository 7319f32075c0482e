"""Shards, filters and reports of tests that use the machine's googletest."""

import os
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.skipif(not os.path.isdir("/usr/include/gtest"), reason="googletest is not installed")

FILES = {
    "BUILD": 'cc_test(name = "t", srcs = ["t.cc"], shard_count = 2, linkopts = ["-lgtest_main", "-lgtest"])',
    "t.cc": """
        #include <gtest/gtest.h>
        TEST(Sums, Right) { EXPECT_EQ(2, 1 + 1); }
        TEST(Sums, Wrong) { EXPECT_EQ(3, 1 + 1); }
        TEST(Sums, Later) { GTEST_SKIP() << "not yet"; }
    """,
}


def test_each_case_runs_once_and_is_reported(ws):
    def outcomes(*flags, code):
        ws.run("test", "//:t", "--junit_xml=all.xml", *flags, code=code)
        cases = ElementTree.parse(ws.root / "all.xml").iter("testcase")
        return sorted((case.get("name"), [child.tag for child in case]) for case in cases)

    ws.write(FILES)
    assert outcomes(code=3) == [("Later", ["skipped"]), ("Right", []), ("Wrong", ["failure"])]
    assert "  failed Sums.Wrong\n    t.cc:3\n    Expected equality of" in ws.run("test", "//:t", code=3).err
    assert ("Right", []) in outcomes("--test_filter=Sums.Right", code=0)
    ws.run("test", "//:t", "--test_filter=Sums.Misspelt", code=4)


def test_a_main_that_expects_a_failure_decides_and_is_named(ws):
    main = "int main(int argc, char** argv) { testing::InitGoogleTest(&argc, argv); return !RUN_ALL_TESTS(); }"
    build = 'cc_test(name = "t", srcs = ["t.cc", "main.cc"], linkopts = ["-lgtest"])'
    ws.write({**FILES, "BUILD": build, "main.cc": f"#include <gtest/gtest.h>\n{main}"})
    for verdict in ("PASSED", "cached PASSED"):
        result = ws.run("test", "//:t")
        assert result.verdicts == {"//:t": verdict}
        assert "Cases failed in //:t, which passed by exiting with status 0." in result.out
