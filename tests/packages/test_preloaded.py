"""A hub's distribution is preloaded for the tests that declare it."""


def test_only_tests_that_declare_a_distribution_find_it_preloaded(ws, wheels):
    wheels.add("heavy")
    wheels.add("other")
    rule = 'py_test(name = "{0}", srcs = ["t.py"], main = "t.py", deps = ["@pypi//{0}"])\n'
    ws.write(
        {
            "minibuild.toml": 'preload = ["heavy"]',
            "lock.txt": "heavy==1\nother==1\n",
            "BUILD": rule.format("heavy") + rule.format("other"),
            "t.py": "import os, sys; print('SEEN', os.environ['TEST_TARGET'], 'heavy' in sys.modules)",
        }
    )
    assert ws.run("test", "//...", "--test_output=all", "--sandbox_level=process").seen == [
        "//:heavy True",
        "//:other False",
    ]
