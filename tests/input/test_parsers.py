"""Whatever a parser is given, the command ends with an answer or a message, and never with a Python exception."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minibuild.cli.options.flags import FLAGS
from minibuild.cli.options.parser import parse
from minibuild.cli.options.startup import Startup
from minibuild.errors import BuildError, UsageError
from minibuild.python.locks import Lock, LockFile
from minibuild.query.evaluator import SIGNATURES

pytestmark = pytest.mark.filterwarnings("error::SyntaxWarning", "error::DeprecationWarning", "error::FutureWarning")
ODD = [" ", "\n", "\t", "\r", "\f", "\\", "\\\n", '"', "'", "#", "\0", "\xa0", "\u201c", "\ufeff", "é", "²", "9" * 5000]
PATHS = ["//", "/", ":", "@", "@@", ".", "..", "...", "*", "**", "-", "p", "x", "all", "BUILD", "a.txt", "n" * 300]
STARLARK = """
    x|f|1|0x|1e|.| = |(|)|[|]|{|}|,|:|;| + |*|**|%| if | else | for | in |not |lambda|def f():|return |pass|None
    async|r|b
    load(|"x"|":a.bzl"|\"""|\\u|\\7|\n  |glob(|select(|filegroup(name = |module(|bazel_dep(|use_extension(|workspace(
"""
VALUES = [*"01*=,:@([a/", "-1", "1e9", ".5", "auto", "HOST_CPUS", "{9999999999}", "~x", "cuda", "forced=", *ODD]
TOML_VALUES = [
    *("1", "true", "1.5", "nan", "1979-05-27", "[]", "[1]", "[[]]", "{}", "{a=1}", "{a=[]}", "{a={b=07:32:00}}"),
    *(f'"{text}"' for text in ("", "a", "(", "~x", "//:a", "/", "\\u0000", "cuda:1", "a==1", "(a{99999999999})")),
    *('["a"]', '["--jobs"]', '["--config=a"]', '["//p:x"]', '{a="b"}', '{a="1"}', '{"//p:x"=["@"]}'),
]
TOML_KEYS = {
    "": "version python local_devices flags preload repositories prebuilt replace import_aliases",
    "repositories.r.": "path stand_in distribution lock constants constants.A pins use_lock_index",
    "prebuilt.w.": "distribution paths devices undeclared hub stands_for version_file version_pattern",
    "replace.": 'a "//p:x" "//p/..." "@" ""',
    "import_aliases.": 'a "a.b"',
}


def texts(*pieces, most=10):
    return st.lists(st.one_of(*map(st.sampled_from, pieces)), max_size=most).map("".join)


def lines(line):
    return st.lists(line, min_size=1, max_size=3).map("\n".join)


words = texts(PATHS, PATHS, PATHS, ODD, most=6)
starlark = texts(*[STARLARK.strip().replace("\n    ", "|").split("|")] * 3, ODD, most=14)
queries = st.recursive(
    st.sampled_from(["//p:x", "//...", "p:*", "$v", "set()", "1", "srcs", "'('", "'[['", "@r//:x"]) | words,
    lambda inner: st.one_of(
        st.builds(
            "{}({})".format, st.sampled_from(sorted(SIGNATURES)), lines(inner).map(lambda t: t.replace("\n", ","))
        ),
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "^", "except", "in"]), inner),
        st.builds("let v = {} in ({})".format, inner, inner),
    ),
    max_leaves=5,
)
flags = st.builds("--{}{}{}".format, *map(st.sampled_from, (sorted(FLAGS), "== ")), texts(VALUES, most=3))
rc_heads = ["common", "build", "query", "common:a", "import", "try-import", "try-import-if-bazel-version >1", ""]
rc_words = flags | words | st.sampled_from(["--config=a", "-k", "-", "--", "--no", "%workspace%/.bazelrc"])
toml_keys = [table + key for table, keys in TOML_KEYS.items() for key in keys.split()]
toml = lines(st.builds("{} = {}".format, st.sampled_from(toml_keys), st.sampled_from(TOML_VALUES) | texts(VALUES)))


def literal(text):
    return '"' + "".join(f"\\{ord(c):03o}" if c in '"\\' or c < " " else c for c in text) + '"'


def load(stem):
    return f'load({literal(stem + ".bzl")}, "x")'


INPUTS = {
    "BUILD": ("q/BUILD", starlark | st.binary(max_size=20), ["query", "//q:*"]),
    "bzl": ("p/a.bzl", starlark.map("x = 1\n{}".format), ["query", "//p:*"]),
    "MODULE.bazel": ("MODULE.bazel", starlark, ["query", "//p:*"]),
    "label": ("q/BUILD", words.map(literal).map('alias(name = "x", actual = {})'.format), ["query", "deps(//q:x)"]),
    "load": ("q/BUILD", (words | st.just("//p:a")).map(load), ["query", "//q:*"]),
    "glob": ("BUILD", st.builds("glob([{}], [{}])".format, *[words.map(literal)] * 2), ["query", "//:*"]),
    "pattern": ("given", lines(words), ["build", "-k", "--target_pattern_file=given"]),
    "query": ("given", queries, ["query", "--query_file=given"]),
    "bazelignore": (".bazelignore", lines(words), ["query", "//..."]),
    "bazelrc": (".bazelrc", lines(st.builds("{} {} {}".format, st.sampled_from(rc_heads), rc_words, rc_words)), None),
    "toml": ("minibuild.toml", toml, ["query", "deps(//p:x)"]),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_any_input_gives_an_answer_or_a_message(ws, command, seeded, kind):
    path, contents, arguments = INPUTS[kind]
    build = 'load(":a.bzl", "x")\nfilegroup(name = "x", srcs = ["a.txt"])'
    ws.write({"p/BUILD": build, "p/a.bzl": "x = 1", "p/a.txt": ""})
    outcomes = {}

    @seeded(60)
    @given(contents)
    def check(content):
        ws.write({path: content if isinstance(content, bytes) else content.encode()})
        code, _, messages = command(*arguments, "--repository_disable_download") if arguments else read_options()
        assert code in (0, 1, 2, 7), messages
        assert code == 0 or "ERROR: " in messages
        outcomes[code] = messages

    check()
    assert len(outcomes) > 1, outcomes


def read_options():
    """Only parses, since a command would obey the flags, and some of them name files and servers."""
    try:
        parse("test", [], Startup(system_rc=False), {})
    except UsageError as error:
        return error.exit_code, "", f"ERROR: {error}"
    return 0, "", ""


def test_any_lock_gives_pins_or_a_located_message(seeded):
    pieces = [*"[],;@(=", "six", "A.b", "==1", ">=", " ; ", " @ ", "x://y", "-r ", "-e ", "-i", "-f ", "--", "--pre"]
    pieces += ["--hash=", " --hash ", "sha256:", "ab"]

    @seeded(200)
    @given(texts(pieces, pieces, ODD), texts(pieces, ODD))
    def check(text, included):
        lock = Lock()
        try:
            lock.add(LockFile(text, "lock.txt", "/"), lambda path: LockFile(included, path, "/"))
        except BuildError as error:
            assert error.location.line
        assert all(name == name.lower() and pin.requirement for name, pins in lock.pins.items() for pin in pins)

    check()
