"""Flags from .bazelrc files and minibuild.toml, and what becomes of Bazel's own."""

import random

import pytest

from minibuild.cli.options.parser import parse
from minibuild.cli.options.rc_files import split_words
from minibuild.cli.options.startup import split_startup
from minibuild.errors import UsageError


@pytest.fixture
def read(ws, monkeypatch):
    """Writes the workspace's .bazelrc, and gives the arguments of a command line."""
    monkeypatch.chdir(ws.root)

    def read(rc, line="test"):
        ws.write({".bazelrc": rc})
        startup, (command, *rest) = split_startup(["--nosystem_rc", *line.split()])
        return parse(command, rest, startup, ws.env)

    return read


def marks(arguments):
    return "".join(arguments.options.test_arg)


def test_specific_commands_outrank_general_ones_in_any_file(ws, read):
    ws.write({"../home/.bazelrc": "common --test_arg=b\ntest --test_arg=e", "more": "always --test_arg=c"})
    ws.write({"minibuild.toml": 'flags = ["--test_arg=f", "--expunge"]'})
    rc = "test --test_arg=d\nrun --test_arg=X --misspelt\ncommon --test_arg=a"
    assert marks(read(rc, "--bazelrc more test --test_arg=g")) == "abcdefg"
    assert marks(read(rc, "--nohome_rc --bazelrc=/dev/null --bazelrc=more test")) == "adf"
    assert marks(read(rc, "--noworkspace_rc --output_base /unused build")) == "bf"
    assert marks(read(rc, "--ignore_all_rc_files test")) == "f"


def test_configs_and_imports_expand_in_place(ws, read):
    ws.write({"my tools/rc": "test:outer --test_arg=d\nbuild:inner --test_arg=c"})
    rc = """
        import "%workspace%/my tools/rc"
        try-import absent
        try-import-if-bazel-version >=8.0.0 .bazelrc
        common:outer --test_arg=b --config inner
        test --test_arg=a
    """
    assert marks(read(rc, "test --config=outer --test_arg=e --config=inner")) == "abcdec"


def test_the_platform_takes_the_place_of_its_switch(read):
    rc = "test --test_arg=a --enable_platform_specific_config --test_arg=c\ntest:windows --test_arg=X\n"
    rc += "test:linux --test_arg=b\ntest:macos --test_arg=b"
    assert marks(read(rc)) == "abc"
    assert marks(read(rc, "test --noenable_platform_specific_config")) == "ac"


def test_targets_in_a_file_come_first_and_clean_gets_none(read):
    rc = "build -- //... -//slow/..."
    assert read(rc, "test //slow:one").words == ["//...", "-//slow/...", "//slow:one"]
    assert read(rc, "clean").words == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(read, encoding):
    assert marks(read("test --test_arg=é \\\r\n\t--test_arg=b # c\r\n".encode(encoding))) == "éb"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a b#c d", ["a", "b"]),
        ("""a="b c"'#d' # e's""", ["a=b c#d"]),
        (r"""a\ b \#c 'd\'e' "f'g" """, ["a b", "#c", "d'e", "f'g"]),
        ("'' 'open to the end", ["open to the end"]),
    ],
)
def test_quoting(line, words):
    assert split_words(line) == words


def test_flags_of_bazel(read):
    rc = """
        build --jvmopt -O2 --jvmopt=-g --nostamp --cpu=arm --cpu k8 -s --noincompatible_of_the_future --profile=trace.gz
        build --local_cpu_resources=3 --local_ram_resources 99 --experimental_repository_disable_download
        build --aspects=//a:b.bzl%c --noanalyze --test_lang_filters=
    """
    _, options, words, _, warnings, *_ = read(rc)
    assert (options.foreign["jvmopt"], options.foreign["cpu"]) == (("-O2", "-g"), ("k8",))
    assert options.foreign["stamp"] == ("false",)
    assert options.local_resources == (("cpu", 3), ("memory", 99))
    assert (options.repository_disable_download, options.profile, words) == (True, None, [])
    assert warnings == ["ignoring --aspects, --noanalyze, which minibuild lacks: Bazel's outcome may differ"]


def test_flags_and_values_of_bazel_9(read):
    rc = """
        common --profiles_to_retain 2 --incompatible_enforce_starlark_utf8 --keep_going=y --color no
        common --check_visibility=f --experimental_platforms=//:p --module_mirrors=a --module_mirrors=b
    """
    _, options, words, _, warnings, *_ = read(rc, "--nolock_install_base test //a --experimental_dormant_deps")
    assert (options.keep_going, options.color, options.check_visibility) == (True, False, False)
    assert (options.platforms, options.foreign["module_mirrors"], words, warnings) == ("//:p", ("a", "b"), ["//a"], [])


def test_a_variable_can_be_taken_back(ws):
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "import os\nassert 'A' not in os.environ"})
    ws.run("test", "//:t", "--test_env=A=1", "--test_env==A", "--action_env=A", "--action_env==A", env={"A": "2"})
    ws.run("test", "//:t", "--test_env==A", "--test_env=A=1", code=3)


@pytest.mark.parametrize(
    ("flags", "missed"),
    [
        ("--stamp --noexperimental_strict_action_env", "--stamp, --noincompatible_strict_action_env"),
        ("--stamp --nostamp --enable_runfiles --enable_runfiles=auto --sandbox_tmpfs_path=/tmp", None),
        ("--sandbox_tmpfs_path=/data --sandbox_tmpfs_path=/tmp", "--sandbox_tmpfs_path"),
        ("--python_path=/opt/python --run_validations=n", "--python_path, --norun_validations"),
        ("--strategy=Genrule=local --strategy_regexp=a=local", "--strategy=Genrule=local, --strategy_regexp"),
        ("--genrule_strategy=local --spawn_strategy=local", None),
        ("--genrule_strategy=sandboxed,local --strategy=Javac=local", None),
    ],
)
def test_a_flag_that_could_change_a_verdict_is_not_ignored_in_silence(read, flags, missed):
    expected = [f"ignoring {missed}, which minibuild lacks: Bazel's outcome may differ"] if missed else []
    assert read(f"build {flags}").warnings == expected


def test_build_settings_and_overrides(ws, read):
    rc = "build --flag_alias=gpu=//a:gpu --override_repository=r=%workspace%/r --override_repository=s=/s"
    options = read(rc, "test --//a:x=v --@r//a:y --no//a:z --nogpu --gpu=1 --override_repository=s=").options
    settings = (("//a:x", "v"), ("@r//a:y", None), ("//a:z", "false"), ("//a:gpu", "false"), ("//a:gpu", "1"))
    assert options.build_settings == settings
    assert options.override_repository == (("r", f"{ws.root}/r"),)


@pytest.mark.parametrize(
    ("flags", "level"),
    [
        ("--spawn_strategy=remote,local", "process"),
        ("--spawn_strategy=sandboxed,local", "auto"),
        ("--strategy=TestRunner=sandboxed --spawn_strategy=local", "auto"),
        ("--test_strategy=standalone --strategy=Javac=local", "auto"),
        ("--sandbox_level=landlock --spawn_strategy=local", "landlock"),
    ],
)
@pytest.mark.only_at("namespaces")
def test_strategies_lift_the_sandbox_only_where_bazel_would_and_say_so(read, flags, level):
    arguments = read(f"build {flags}")
    assert (arguments.options.sandbox_level, bool(arguments.notes)) == (level, level == "process")


@pytest.mark.parametrize(
    ("rc", "line", "message"),
    [
        ("#\nbuild -k \\\n --cxxopts=a", "test", ".bazelrc:2: there is no flag --cxxopts\n  did you mean '--cxxopt'?"),
        ("build --jvmopt\nbuild -k", "test", ".bazelrc:1: --jvmopt needs a value\n  write --jvmopt=VALUE"),
        ("test:ci -k", "test --config=cii", "no .bazelrc defines the config 'cii'\n  did you mean 'ci'?"),
        (
            "test:ci -k",
            "build --config=ci",
            "the config 'ci' is not defined for 'build'\n"
            "  .bazelrc:1 defines it for 'test'; common:ci would serve every command",
        ),
        (
            "build:a --config=b\nbuild:b --config=a",
            "test --config=a",
            ".bazelrc:2: these configs include each other: a -> b -> a",
        ),
        ("import .bazelrc", "test", ".bazelrc:1: these files import each other: .bazelrc -> .bazelrc"),
        (
            "import gone",
            "test",
            ".bazelrc:1: cannot read gone: No such file or directory\n  try-import passes over a file that is missing",
        ),
        ("", "-k test", "there is no startup option -k"),
        ("", "--keep_going test", "--keep_going is not a startup option\n  put it after the command"),
        ("", "test --nohome_rc", "--nohome_rc is a startup option\n  put it before the command"),
    ],
)
def test_errors(read, rc, line, message):
    with pytest.raises(UsageError) as error:
        read(rc, line)
    assert str(error.value) == message


@pytest.mark.only_at("namespaces")
def test_the_program_announces_lines_and_warns_of_unknown_commands(ws):
    ws.write({".bazelrc": "biuld -k\nbuild:ci --define='a=b c'"})
    assert ws.run("--nosystem_rc", "info", "workspace", "--announce_rc", "--config=ci").err.splitlines() == [
        "INFO: .bazelrc:2: build:ci '--define=a=b c'",
        "WARNING: .bazelrc:1: ignoring this line, since 'biuld' is not a command",
        "  did you mean 'build'?",
    ]


def test_fail_on_skipped(ws):
    ws.write({"BUILD": 'java_test(name = "t")', ".bazelrc": "test:ci --fail_on_skipped"})
    assert ws.error("test", "//...", "--config=ci", code=3) == "Skipped 1 test, which --fail_on_skipped forbids"


def test_no_file_gives_a_traceback(read):
    heads = ["test ", "build:a ", "common: ", "import ", "try-import ", "try-import-if-bazel-version ", ""]
    pieces = [*" \n\\'\"#=:-\0é", " ", " ", "--", "--no", "--config=a", "--jobs", "-c", "--copt", "//a", "~7", "."]
    pieces += ["%workspace%", "--flag_alias=", "--override_module=", "--runs_per_test=(", "--help", "9" * 5000]
    chance = random.Random(1)
    for _ in range(300):
        lines = (chance.choice(heads) + "".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(2))
        try:
            read("\n".join(lines), chance.choice(["test", "test --config=a", "clean"]))
        except UsageError as error:
            assert error.location or "config" in error.message
