"""Files and paths as people really save them give the result of clean ones, or a message that names the cause."""

import codecs
import os
from unicodedata import normalize

import pytest

FILES = {
    "MODULE.bazel": """\
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(hub_name = "pypi", requirements_lock = "//:lock.txt")
use_repo(pip, "pypi")
""",
    "WORKSPACE": 'workspace(name = "ws")\nlocal_repository(name = "r", path = "ignored")\n',
    "lock.txt": 'PyYAML==6.0.1 ; python_version >= "3" \\\n    --hash=sha256:abcd\nRuamel.YAML == 0.18\n',
    ".bazelrc": 'query --config=ci\nquery:ci --deleted_packages="deleted"\n',
    ".bazelignore": "ignored\n",
    "minibuild.toml": 'flags = ["--output=label_kind"]\n[repositories]\nc = { constants = { NAME = "é" } }\n',
    "p/defs.bzl": 'load("@c//:c.bzl", "NAME")\ndef group():\n    native.filegroup(name = NAME)\n',
    "p/BUILD": 'load(":defs.bzl", "group")\ngroup()\nfilegroup(\n    name = "ü",\n)\n',
    "query": '//... +\n"@pypi//pyyaml:pkg" + @pypi//ruamel_yaml:pkg\n',
    "patterns": "//p:ü # A comment.\n//p:é\n",
}
OTHERS = {"BUILD": "", "deleted/BUILD": "broken", "ignored/BUILD": 'filegroup(name = "r")'}
ANSWER = """\
filegroup rule //p:é
filegroup rule //p:ü
pip_package rule @pypi//pyyaml:pkg
pip_package rule @pypi//ruamel_yaml:pkg
"""
READERS = {
    "WORKSPACE": ("query", "--noenable_bzlmod", "@r"),
    "patterns": ("build", "--target_pattern_file=patterns"),
}
QUERY = ("query", "--query_file=query")

HARMLESS = {
    "clean": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no last newline": lambda text: text.rstrip().encode(),
    "tabs between words": lambda text: text.replace(" = ", "\t=\t").replace(" --", "\t--").encode(),
    "spaces at line ends": lambda text: text.replace("\n", " \t\n").encode(),
}
NOT_TEXT = {
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "appended by PowerShell": lambda text: text.encode() + "# More.\r\n".encode("utf-16-le"),
}
MISTYPED = [
    ("p/BUILD", '"ü"', "\u201cü\u201d", "p/BUILD:4:12: invalid character", "replace curly quotes"),
    ("p/BUILD", "name =", "name\xa0=", "p/BUILD:4:9: invalid character", "use a plain space"),
    ("p/BUILD", ":defs", ":Defs", "there is no file p/Defs.bzl", "did you mean 'defs.bzl'?"),
    ("p/defs.bzl", "    native", "\tnative", "p/defs.bzl:3:1: tab characters", "use spaces"),
    ("MODULE.bazel", '"pip")', "\u2018pip\u2019)", "MODULE.bazel:1:", "replace curly quotes"),
    (".bazelrc", '"deleted"', "\u201cdeleted\u201d", ".bazelrc:2: curly quotes", "use straight quotes"),
    (".bazelrc", "--config", "\u2013config", ".bazelrc:1:", "typographic dash"),
    ("lock.txt", '"3"', "\u201c3\u201d", "lock.txt:1:1:", "use straight quotes"),
    ("lock.txt", "--hash", "\u2014hash", "lock.txt:1:1:", "plain hyphens"),
    ("minibuild.toml", '"é"', "\u201cé\u201d", "minibuild.toml:3:", "use straight quotes"),
    ("minibuild.toml", "c = ", "c\xa0= ", "minibuild.toml:3:", "plain spaces"),
    ("minibuild.toml", '"é"', '"C:\\Users"', "minibuild.toml:3:", "forward slashes"),
    ("minibuild.toml", '"é"', "2026-01-01", "minibuild.toml:3:", "cannot be a date"),
    ("patterns", "//p:ü", "//P:ü", "there is no package //P", "did you mean 'p'?"),
    ("patterns", "é", normalize("NFD", "é"), "there is no target", "composes its accents in another way"),
    ("patterns", "//p:é", "\u201c//p:é\u201d", "invalid target pattern", "curly quotes"),
    ("query", "//pyyaml", "//PyYAML", "PyYAML", "pyyaml"),
]


def save(ws, encode=str.encode):
    ws.write(OTHERS | {path: encode(text) for path, text in FILES.items()})


@pytest.mark.parametrize("way", HARMLESS)
def test_every_kind_of_file_means_the_same_however_it_is_saved(ws, command, way):
    save(ws, HARMLESS[way])
    assert command(*QUERY)[:2] == (0, ANSWER)
    assert command(*READERS["WORKSPACE"])[:2] == (0, "filegroup rule @r//:r\n")
    assert "Analysed 2 targets" in command(*READERS["patterns"])[2]


def test_non_breaking_spaces_separate_words_outside_starlark_and_toml(ws, command):
    save(ws)
    ws.write({path: FILES[path].replace(" ", "\xa0").encode() for path in ("lock.txt", ".bazelrc", "query")})
    assert command(*QUERY)[:2] == (0, ANSWER)


@pytest.mark.parametrize("way", NOT_TEXT)
def test_a_file_that_is_not_text_is_named(ws, command, way):
    for path, text in FILES.items():
        save(ws)
        ws.write({path: NOT_TEXT[way](text)})
        code, _, messages = command(*READERS.get(path, QUERY))
        assert code and f"{path}:" in messages and "save the file as UTF-8" in messages, messages


def test_a_mistyped_character_is_named(ws, command):
    for path, old, new, *expected in MISTYPED:
        save(ws)
        ws.write({path: FILES[path].replace(old, new).encode()})
        code, _, messages = command(*READERS.get(path, QUERY))
        assert code and all(part in messages for part in expected), messages


def test_a_profile_is_read_like_the_workspaces_own_file(ws, command):
    ws.write({"BUILD": 'filegroup(name = "x")', "my é.toml": 'flags = ["--output=label_kind"]\r\n'.encode("utf-16")})
    assert command("query", "--profile=my é.toml", ":x")[:2] == (0, "filegroup rule //:x\n")


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda path: path.symlink_to(path.name), "symbolic links"), (os.mkfifo, "a pipe or a device")],
    ids=["loop", "pipe"],
)
def test_what_stands_in_place_of_a_file_is_named(ws, command, make, cause):
    # A command line may name a pipe, and then waits for its writer.
    for path in sorted(FILES.keys() - ({"query", "patterns"} if make is os.mkfifo else set())):
        save(ws)
        (ws.root / path).unlink()
        make(ws.root / path)
        code, _, messages = command(*READERS.get(path, QUERY))
        assert code and path in messages and cause in messages, (path, messages)
        (ws.root / path).unlink()


def test_a_pipe_can_give_the_patterns(ws):
    save(ws)
    reader, writer = os.pipe()
    os.write(writer, "//p:ü".encode())
    os.close(writer)
    with open(reader) as pipe, ws.start("build", "--target_pattern_file=/dev/stdin", stdin=pipe) as process:
        assert "Analysed 1 target" in process.communicate()[1]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_spaces_and_accents_in_every_path_under_an_ascii_locale(ws, form):
    name = normalize(form, "caf\xe9 x")
    ws.root = ws.root.rename(ws.root.with_name(name))
    ws.env |= {"XDG_CACHE_HOME": str(ws.root.parent / f"{name} cache"), "LC_ALL": "C", "PYTHONUTF8": "0"}
    test = f'py_test(name = "{name}", srcs = ["{name}.py"], data = glob(["**/*.txt"]) + ["folder"])'
    reads = f'print("SEEN", open("{name}/{name}.txt").read(), open("{name}/folder/bazel-link").read())'
    ws.write({f"{name}/BUILD": test, f"{name}/{name}.py": reads, f"{name}/{name}.txt": "a", f"{name}/folder/f": "b"})
    links = {"loop": "loop", "up": "..", "folder/loop": "loop", "folder/here": ".", "folder/bazel-link": "f"}
    for link, destination in links.items():
        (ws.root / name / link).symlink_to(destination)
    result = ws.run("test", "//...", "--test_output=all")
    assert result.seen == ["a b"]
    assert "(cached) PASSED" in ws.run("test", f"//{name}").out
