"""Patches and annotations, from MODULE.bazel and from WORKSPACE."""

PATCH = """\
--- a/lib.py
+++ b/lib.py
@@ -1 +1 @@
-WORD = 'old'
+WORD = '{}'
--- a/lib-1.dist-info/RECORD
+++ b/lib-1.dist-info/RECORD
@@ -1 +1 @@
-lib.py,sha256=before,1
+lib.py,sha256=after,1
"""


def test_a_patch_changes_its_own_wheel_and_the_key(ws, wheels):
    wheels.add("lib", files={"lib.py": "WORD = 'old'\n"})
    overrides = "".join(
        f'pip.override(file = "lib-{rest}.whl", patches = ["//:p.patch"], patch_strip = 1)\n'
        for rest in ("1-py3-none-any", "2-py3-none-any", "1-cp311-cp311-win_amd64")
    )
    ws.write(
        {
            "MODULE.bazel": (ws.root / "MODULE.bazel").read_text() + overrides,
            "lock.txt": "lib==1",
            "BUILD": 'py_test(name = "t", srcs = ["t.py"], deps = ["@pypi//lib"])',
            "t.py": "import lib; print('SEEN', lib.WORD)",
        }
    )
    for word in ("new", "newer"):
        ws.write({"p.patch": PATCH.format(word)})
        assert ws.run("test", "//:t", "--test_output=all").seen == [word]
    ws.write({"p.patch": PATCH.replace("old", "other")})
    assert "the patch //:p.patch does not apply" in ws.run("test", "//:t", code=1).err


def test_an_annotation_adds_and_removes_files(ws, wheels):
    wheels.add("lib", files=dict.fromkeys(("lib/__init__.py", "lib/tests/a.py", "lib/big.bin", "lib/x.h"), ""))
    (ws.root / "MODULE.bazel").unlink()
    ws.write(
        {
            "WORKSPACE": """
                load("@rules_python//python:pip.bzl", "package_annotation", "pip_parse")
                LIB = package_annotation(
                    additive_build_content = 'filegroup(name = "headers", srcs = glob(["site-packages/**/*.h"]))',
                    copy_files = {"@//:note": "added/note"},
                    data_exclude_glob = ["**/*.bin", "**/*.py"],
                    srcs_exclude_glob = ["site-packages/lib/tests/**"],
                )
                pip_parse(
                    name = "deps",
                    annotations = {"Lib": LIB},
                    extra_hub_aliases = {"lib": ["headers"]},
                    requirements_lock = "//:lock.txt",
                )
            """,
            "lock.txt": "lib==1",
            "note": "noted",
            "BUILD": """
                exports_files(["note"])
                py_test(
                    name = "t",
                    srcs = ["t.py"],
                    args = ["$(rootpath @deps//lib:headers)"],
                    data = ["@deps//lib:headers"],
                    deps = ["@deps//lib"],
                )
            """,
            "t.py": """
                import os, sys, lib
                names = sorted(set(os.listdir(lib.__path__[0])) - {"__pycache__"})
                print("SEEN", *names, open("../deps_lib/added/note").read().strip(), sys.argv[1])
            """,
        }
    )
    seen = ws.run("test", "//:t", "--test_output=all").seen
    assert seen == ["__init__.py x.h noted ../deps_lib/site-packages/lib/x.h"]
