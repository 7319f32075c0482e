"""What Bazel provides by itself: //external, @local_config_platform and the module's name."""


def test_bind_declares_a_target_of_external(ws):
    test = 'py_test(name = "t", srcs = ["t.py"], deps = ["//external:{}"])'
    ws.write(
        {
            "MODULE.bazel": "",
            "WORKSPACE": 'bind(name = "words", actual = "//lib:words")\nbind(name = "empty")',
            "lib/BUILD": 'py_library(name = "words", srcs = ["words.py"])',
            "lib/words.py": "",
            "a/BUILD": test.format("words"),
            "a/t.py": "import lib.words",
        }
    )
    assert ws.run("test", "//...").verdicts == {"//a:t": "PASSED"}
    path = ws.run("query", "somepath(//a:t, //lib:words)").out.split()
    assert path == ["//a:t", "//external:words", "//lib:words"]
    assert "did you mean 'words'?" in ws.write({"a/BUILD": test.format("wordz")}).error("test", "//...")
    assert "is bound to nothing" in ws.write({"a/BUILD": test.format("empty")}).error("test", "//...")


def test_a_build_file_knows_its_host_and_its_module(ws):
    ws.write(
        {
            "MODULE.bazel": 'module(name = "shop", version = "1.2")',
            "a/BUILD": """
load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")
config_feature_flag(name = "other_language")
py_test(name = module_name() + module_version(), srcs = ["t.py"], main = "t.py",
        target_compatible_with = [c for c in HOST_CONSTRAINTS])
""",
            "a/t.py": "",
        }
    )
    result = ws.run("test", "//...", "--platforms=@local_config_platform//:host")
    assert result.verdicts == {"//a:shop1.2": "PASSED"}
