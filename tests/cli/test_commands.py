"""Every command but `test`, and the errors of the command line and minibuild.toml."""

import subprocess
import venv

import pytest

from minibuild import __version__
from minibuild.cli.commands import COMMANDS
from minibuild.cli.main import main
from minibuild.cli.options.flags import FLAGS

PROGRAM = {
    "app/BUILD": """
        genrule(name = "g", outs = ["made.txt"], cmd = "echo SEEN building; echo made > $@")
        py_binary(name = "tool", srcs = ["tool.py"], data = ["made.txt"], args = ["own"], env = {"V": "v"})
        py_binary(name = "wrapper", srcs = ["wrapper.py"])
        py_test(name = "t", srcs = ["t.py"])
    """,
    "app/tool.py": """
        import os, sys
        made = os.path.exists("app/made.txt")
        print(sys.argv[1:], made, *map(os.getenv, ["V", "BUILD_WORKSPACE_DIRECTORY", "BUILD_WORKING_DIRECTORY"]))
        sys.exit(42)
    """,
    "app/wrapper.py": "import os, sys; print(sys.argv[1], flush=True); os.execv(sys.argv[2], sys.argv[2:])",
    "app/t.py": "import os; print(os.environ['TEST_TARGET'], os.path.isdir(os.environ['TEST_TMPDIR']))",
}


@pytest.fixture
def call(ws, monkeypatch, capsys):
    """Calls the program in this process, for commands that launch nothing."""
    monkeypatch.chdir(ws.root)
    monkeypatch.setattr("gc.set_threshold", lambda threshold: None)
    for name in "XDG_CACHE_HOME", "VIRTUAL_ENV", "MINIBUILD_TRACEBACK":
        monkeypatch.setenv(name, ws.env[name])
    monkeypatch.delenv("MINIBUILD_CACHE", raising=False)
    return lambda *argv: (main(argv), *capsys.readouterr())


def test_help_and_version(call):
    assert call("version") == call("--version") == (0, f"minibuild {__version__}\n", "")
    assert call() == call("help") == call("-h")
    assert all(f"\n  {name} " in call("help")[1] for name in COMMANDS)
    assert call("test", "//...", "--help") == call("help", "test")
    assert {flag.group for name, flag in FLAGS.items() if name not in call("help", "test")[1]} == {
        *("query", "clean", "check", "coverage", "fetch", "ide")
    }


@pytest.mark.parametrize(
    "argv, start",
    [
        ("tset", "there is no command 'tset'\n  did you mean 'test'?"),
        ("test --test_ouput=all", "there is no flag --test_ouput\n  did you mean '--test_output'?"),
        ("test --expunge", "--expunge is not a flag of 'test'\n  see: minibuild help test"),
        ("test --jobs", "--jobs needs a value\n  write --jobs=N"),
        ("test --nojobs", "'--nojobs' is not a form of --jobs"),
        ("test -j --help", "--jobs takes a number"),
        ("test -c fast", "--compilation_mode takes one of fastbuild, dbg, opt, not 'fast'"),
        ("test --runs_per_test=(@2", "--runs_per_test takes a whole number"),
        ("test --test_timeout=1,2", "--test_timeout takes seconds"),
        ("test --test_size_filters=huge", "--test_size_filters takes a list of small"),
        ("test //... -//a", "'-//a' reads as a flag\n  put -- before patterns that subtract"),
        ("test --target_pattern_file=gone", "cannot read --target_pattern_file gone: No such file"),
        ("test //a --target_pattern_file=f", "targets were given both"),
        ("info sandbox --sandbox_writable_path=/no/such", "cannot show /no/such in the sandbox: it does not exist"),
        ("info pyton", "'info' has no key 'pyton'\n  did you mean 'python'?"),
        ("clean //a", "'clean' takes no targets, but was given //a"),
        ("run", "name the target to run"),
        ("run //app:g", "//app:g is not a program"),
        ("run //app:all", "//app:all matches 3 programs"),
    ],
)
def test_a_bad_command_line_exits_with_2(ws, call, argv, start):
    ws.write(PROGRAM)
    code, out, err = call(*argv.split())
    assert (code, out) == (2, "")
    assert f"ERROR: {start}" in err


def test_an_open_quote_in_run_under_is_a_usage_error(call):
    error = "ERROR: cannot split --run_under into words: no closing quotation\n"
    assert call("test", "//...", "--run_under=//a 'b") == (2, "", error)


@pytest.mark.parametrize(
    "text, error",
    [
        ("# Settings\npyton = 'x'", "2:1: there is no setting 'pyton'\n  did you mean 'python'?"),
        ("python = 3.12", "1:1: 'python' must be a string"),
        ("python = ?", "1:10: Invalid value"),
        ("version = 2", "1:1: the file has format version 2\n  this minibuild reads version 1: upgrade it"),
    ],
)
def test_bad_settings(ws, call, text, error):
    ws.write({"minibuild.toml": text})
    assert call("info") == (2, "", f"ERROR: minibuild.toml:{error}\n")


def test_info_and_the_choice_of_interpreter(ws, empty_environment):
    venv.create(ws.root / "chosen", symlinks=True)
    (ws.root / "WORKSPACE").unlink()
    ws.write({"minibuild.toml": 'python = "chosen"', "below/BUILD": ""})
    facts = dict(line.split(": ", 1) for line in ws.run("info", cwd="below").out.splitlines())
    assert facts["workspace"] == str(ws.root)
    assert facts["python"].startswith(f"{ws.root}/chosen/bin/")
    assert facts["minibuild-bin"].startswith(ws.env["XDG_CACHE_HOME"])
    assert ws.run("info", "python", "--python", empty_environment).out.startswith(f"{empty_environment}/bin/")


def test_build_and_clean(ws):
    ws.write(PROGRAM)
    result = ws.run("build", "//app:g")
    assert "Target //app:g up-to-date:\n  minibuild-bin/app/made.txt\n" in result.err
    assert "INFO: Analysed 1 target (1 package loaded).\n" in result.err
    assert result.seen == ["building"]
    ws.run("clean")
    assert sorted(path.name for path in ws.root.iterdir()) == ["WORKSPACE", "app"]
    assert ws.run("build", "//app:tool", "//app:g").seen == []
    assert (ws.root / "minibuild-bin/app/made.txt").read_text() == "made\n"
    assert subprocess.run([ws.root / "minibuild-bin/app/tool"], capture_output=True).returncode == 42
    ws.run("clean", "--expunge")
    assert ws.run("build", "//app:g").seen == ["building"]


def test_run(ws):
    ws.write(PROGRAM)
    result = ws.run("run", ":tool", "--", "a b", "--help", cwd="app", code=42)
    assert result.out == f"['own', 'a b', '--help'] True v {ws.root} {ws.root}/app\n"
    assert ws.run("run", "//app:t", "--run_under=//app:wrapper 'a b'").out == "a b\n//app:t True\n"
    assert ws.run("test", "//app:t", "--run_under=//app:wrapper 'SEEN it'", "--test_output=all").seen == ["it"]
