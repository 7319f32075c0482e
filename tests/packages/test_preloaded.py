"""A hub's distribution is preloaded for the tests that declare it, and for no others."""


def test_only_tests_that_declare_a_distribution_are_served(ws, wheels):
    wheels.add("heavy", files={"heavy.py": "import os; TOKEN = os.urandom(8).hex()"})
    wheels.add("other")
    rule = 'py_test(name = "{}", srcs = ["t.py"], main = "t.py", deps = ["@pypi//{}"])\n'
    ws.write(
        {
            "minibuild.toml": 'preload = ["heavy"]',
            "lock.txt": "heavy==1\nother==1\n",
            "BUILD": rule.format("a", "heavy") + rule.format("b", "heavy") + rule.format("c", "other"),
            "t.py": "import heavy; print('SEEN', heavy.TOKEN)",
        }
    )
    result = ws.run("test", "//...", "--test_output=all", code=3)
    assert result.verdicts == {"//:a": "PASSED", "//:b": "PASSED", "//:c": "FAILED"}
    assert result.seen == [result.seen[0]] * 2
