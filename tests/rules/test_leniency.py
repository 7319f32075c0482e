"""What Bazel and its rule sets let pass, and real workspaces rely on."""


def test_aspect_rules_take_any_file_as_a_source_and_a_script_needs_no_first_line(ws):
    ws.write(
        {
            "a/BUILD": """
                load("@aspect_rules_py//py:defs.bzl", "py_library", "py_test")
                filegroup(name = "group", srcs = ["grouped.yaml"])
                py_library(name = "lib", srcs = [":group", "named.json"])
                py_test(name = "t", srcs = ["t.py"], deps = [":lib"],
                        env = {"MADE": "$(location :made)"}, data = [":made"])
                genrule(name = "made", outs = ["made.sh"], cmd = "echo echo SEEN shell > $@")
                sh_test(name = "s", srcs = [":made"])
            """,
            "a/grouped.yaml": "one",
            "a/named.json": "two",
            "a/t.py": """
                import os
                print("SEEN", open("a/grouped.yaml").read(), open("a/named.json").read(), os.environ["MADE"])
            """,
        }
    )
    assert ws.run("test", "//...", "--test_output=all").seen == ["one two a/made.sh", "shell"]


def test_a_package_named_test_is_not_hidden_by_that_of_cpython(ws):
    rules = """
        [py_test(name = "t%d" % n, srcs = ["t.py", "helper.py"], main = "t.py", legacy_create_init = n) for n in [0, 1]]
    """
    ws.write({"test/BUILD": rules, "test/helper.py": "", "test/t.py": "import test.helper"})
    assert ws.run("test", "//...").verdicts == {"//test:t0": "PASSED", "//test:t1": "PASSED"}


def test_a_copy_of_a_fixture_can_be_edited(ws):
    source = "import shutil, tempfile; open(shutil.copy('a/fixture', tempfile.mkdtemp()), 'w').close()"
    ws.write({"a/BUILD": 'py_test(name = "t", srcs = ["t.py"], data = ["fixture"])', "a/fixture": "", "a/t.py": source})
    assert ws.run("test", "//...").verdicts == {"//a:t": "PASSED"}


def test_a_folder_as_data_follows_links_but_not_those_to_outputs_or_to_nothing(ws):
    source = "import os; print('SEEN', sorted(os.listdir('a/d')))"
    ws.write({"a/BUILD": 'py_test(name = "t", srcs = ["t.py"], data = ["d"])', "a/d/file": "", "a/t.py": source})
    ws.write({"a/d/WORKSPACE": ""})
    for name, destination in {"link": "file", "bazel-out": "file", "dangling": "gone", "loop": "."}.items():
        (ws.root / "a/d" / name).symlink_to(destination)
    assert ws.run("test", "//...", "--test_output=all").seen == ["['WORKSPACE', 'file', 'link']"]
