"""What the built-in rules make, and what their programs find around them."""

import re


def test_genrule_variables_and_tools(ws):
    build = """
        filegroup(name = "both", srcs = ["a.txt", "b.txt"])
        py_binary(name = "tool", srcs = ["tool.py"])
        alias(name = "renamed", actual = ":tool")
        genrule(name = "one", srcs = ["a.txt"], outs = ["d/one"], cmd = "echo $< $@ $(@D) $(RULEDIR) '$$x' > $@")
        genrule(
            name = "many",
            srcs = [":both", "d/one"],
            outs = ["x", "y"],
            tools = [":renamed"],
            cmd = "echo $(locations :both) $(rootpath d/one) $(rlocationpath d/one) > $(location x);" +
                "$(location :renamed) $(SRCS) > $(execpath y)",
        )
    """
    tool = "import sys\nfor path in sys.argv[1:]: print(open(path).read().strip())"
    ws.write({"p/BUILD": build, "p/a.txt": "A", "p/b.txt": "B", "p/tool.py": tool}).run("build", "//p:many")
    x, y = (re.sub(r"bazel-out/[^/]+/bin", "BIN", (ws.root / "minibuild-bin/p" / n).read_text()) for n in "xy")
    assert x == "p/a.txt p/b.txt p/d/one ws/p/d/one\n"
    assert y == "A\nB\np/a.txt BIN/p/d/one BIN/p/d BIN/p $x\n"


def test_a_python_test_gets_its_code_data_arguments_and_environment(ws):
    build = """
        genrule(name = "g", outs = ["made.py"], cmd = "echo VALUE = 7 > $@")
        filegroup(name = "files", srcs = ["a b.txt"], data = ["extra.txt"])
        py_library(name = "lib", srcs = ["src/vendored.py", ":g"], imports = ["src"], data = [":files"])
        py_test(
            name = "t",
            srcs = ["t.py"],
            deps = [":lib"],
            data = ["a b.txt"],
            args = ["$(location a b.txt)", "two words"],
            env = {"MODE": "$(COMPILATION_MODE)"},
        )
    """
    test = """
        import os, sys, vendored
        from p import made
        print("SEEN", made.VALUE, sys.argv[1:], os.environ["MODE"], sorted(f for f in os.listdir("p") if ".txt" in f))
    """
    ws.write({f"p/{name}": "" for name in ("a b.txt", "extra.txt", "undeclared.txt", "src/vendored.py")})
    assert ws.write({"p/BUILD": build, "p/t.py": test}).run("test", "//p:t", "--test_output=all").seen == [
        "7 ['p/a b.txt', 'two', 'words'] fastbuild ['a b.txt', 'extra.txt']"
    ]


def test_implicit_init_files(ws):
    build = """
        SRCS = ["t.py", "own/__init__.py"]
        [
            py_test(name = name, srcs = SRCS, main = "t.py", data = ["d/f"], args = [name], legacy_create_init = create)
            for name, create in dict(auto = -1, on = True, off = False).items()
        ]
    """
    test = """
        import glob, os, sys
        print("SEEN", sys.argv[1], *sorted(map(os.path.dirname, glob.glob("**/__init__.py", recursive=True))))
    """
    ws.write({"a/b/BUILD": build, "a/b/t.py": test, "a/b/own/__init__.py": "", "a/b/d/f": ""})
    command = ("test", "//...", "--test_output=all")
    assert ws.run(*command).seen == ["auto a a/b a/b/own", "off a/b/own", "on a a/b a/b/own"]
    explicit = ws.run(*command, "--incompatible_default_to_explicit_init_py", "--nocache_test_results")
    assert explicit.seen == ["auto a/b/own", "off a/b/own", "on a a/b a/b/own"]


def test_a_failed_import_names_its_supplier(ws):
    imports = {"a": "lib.db", "b": "vendored", "c": "lib.loose", "d": "nowhere"}
    ws.write({f"t/{name}.py": f"import {module}" for name, module in imports.items()})
    ws.write(
        {
            "t/BUILD": '[py_test(name = n, srcs = [n + ".py"]) for n in "abcd".elems()]',
            "lib/BUILD": """
                py_binary(name = "db", srcs = ["db.py"])
                py_library(name = "lib", srcs = ["db.py"])
                py_library(name = "third", srcs = ["src/vendored/__init__.py"], imports = ["src"])
            """,
            **dict.fromkeys(("lib/db.py", "lib/loose.py", "lib/src/vendored/__init__.py"), ""),
        }
    )
    assert sorted(re.findall(r"^  (\S+ is in .*)", ws.run("test", "//t:all", code=3).text, re.M)) == [
        "lib.db is in //lib:lib: add that to the deps of //t:a, or of the library that imports it",
        "lib.loose is in lib/loose.py, which no py_library lists: add it to the srcs of one that //t:c uses",
        "vendored is in //lib:third: add that to the deps of //t:b, or of the library that imports it",
    ]
