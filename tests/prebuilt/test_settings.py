"""Bad values of the keys that describe wheels, stand-ins and hubs."""

import pytest

from minibuild.cli.options.config import read_config
from minibuild.errors import UsageError

WHEEL = '[prebuilt.a]\ndistribution = "a==1"\n'
FOLDERS = "must be a folder of the checkout, and name one of the wheel"
ALIAS = "must be the name of a module, and lead to one that is no alias"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\nprebuilt = 1", 2, "'prebuilt' must be a table"),
        ("\n[prebuilt.a]\nhub = 'pypi'", 2, "the wheel 'a' needs a distribution, and a name of a-z, 0-9 and _"),
        ("\n[prebuilt.A]\ndistribution = 'a'", 2, "the wheel 'A' needs a distribution, and a name of a-z, 0-9 and _"),
        (WHEEL + "path = {}", 3, "there is no setting 'path'"),
        (WHEEL + "[prebuilt.b]\ndistribution = 1", 4, "'distribution' must be a string"),
        (WHEEL + "devices = ['abacus']", 3, "'devices' must be a list of cpu, cuda, tpu"),
        (WHEEL + "version_pattern = 'v'", 3, "cannot use 'version_pattern': it needs exactly one group"),
        (
            WHEEL + "version_pattern = '('",
            3,
            "cannot use 'version_pattern': missing ), unterminated subpattern at position 0",
        ),
        (WHEEL + "[prebuilt.a.paths]\nx = 'x'\ny = 1", 5, "'y' must be a string that is not empty"),
        (WHEEL + "paths = { './x' = 'x' }", 3, f"'./x' {FOLDERS}"),
        (WHEEL + "paths = { '//x:all' = 'x' }", 3, f"'//x:all' {FOLDERS}"),
        (WHEEL + "paths = { x = '/' }", 3, f"'x' {FOLDERS}"),
        ("[replace]\n'//a:*' = '//b'", 2, "'//a:*' must be a list of labels"),
        ("[replace]\n'//a' = []\nkind = ['b:c']", 3, "invalid label 'b:c'"),
        ("[import_aliases]\na.b = 'c'", 2, "'a' must be a string that is not empty"),
        ("[import_aliases]\na = 'b/c'", 2, f"'a' {ALIAS}"),
        ("[import_aliases]\nb = 'c'\na = 'b.d'", 3, f"'a' {ALIAS}"),
        ("[repositories]\nx = { path = 'a', stand_in = 'b' }", 2, "the repository 'x' needs exactly one source"),
        ("[repositories]\nx = { path = 'a', pins = {} }", 2, "the repository 'x' has pins, but no lock"),
        ("[repositories.x]\nlock = 'a:b'", 2, "invalid label 'a:b'"),
        ("[repositories.x]\nlock = '//:a'\nuse_lock_index = 0", 3, "'use_lock_index' must be true or false"),
        ("[repositories.x]\nlock = '//:a'\npins = { six = 1 }", 3, "'six' must be a string that is not empty"),
    ],
)
def test_a_bad_value_is_located(tmp_path, text, line, message):
    (tmp_path / "minibuild.toml").write_text(text)
    with pytest.raises(UsageError) as caught:
        read_config(str(tmp_path))
    assert (str(caught.value.location), caught.value.message) == (f"minibuild.toml:{line}:1", message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n" + WHEEL + "hub = 'pipy'", "there is no hub @pipy with a lock"),
        ("[repositories]\nx = { lock = '//:lock_{python}.txt' }", "no file matches the lock //:lock_{python}.txt"),
        ("[repositories]\nx = { lock = '//:BUILD.txt', pins = { a = '=1' } }", "'=1' is not a requirement"),
        ("[repositories]\nx = { stand_in = 'absent' }", "absent"),
    ],
)
def test_a_value_that_names_nothing_is_located_in_its_profile(ws, text, message):
    ws.write({"BUILD": "py_library(name = 'a', deps = ['@x//a'])", "BUILD.txt": ""})
    (ws.root.parent / "p.toml").write_text(text)
    error = ws.error("build", "--profile=../p.toml", "//:a")
    assert error.startswith("../p.toml:2:1: ")
    assert message in error


def test_an_unknown_name_gets_a_suggestion(ws):
    ws.write({"minibuild.toml": WHEEL, "BUILD": "filegroup(name = 'a')"})
    assert ws.error("build", "--profile=tensorflo", "//:a", code=2) == (
        "there is no profile 'tensorflo'\n  did you mean 'tensorflow'?"
    )
    assert ws.error("build", "--prebuilt=b=b==2", "//:a", code=2).endswith("\n  it has a")
