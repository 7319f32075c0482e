"""Foreign text stays text, however it is cut into pieces."""

import io
import random
import re

from minibuild.report import logs
from minibuild.report.console import Console, one_line
from minibuild.report.secrets import Secrets


def test_no_pieces_add_up_to_a_command():
    chance = random.Random(1)
    atoms = [":", ":", "#", "#", "[", "]", " ", "\t", "\xa0", "\n", "\r", "x", "\x1b", "\x9b", "\x07", "\x1b[31m"]
    for _ in range(2000):
        console = Console(out := io.StringIO(), io.StringIO())
        console.refuse_workflow_commands()
        for _ in range(8):
            console.result("".join(chance.choices(atoms, k=chance.randrange(5))), end="")
        assert not re.search(r"(?m)^\s*::|##\[|[\r\x07\x9b]|\x1b(?!\[\d+m)", out.getvalue())


def test_a_log_cannot_hide_what_follows_and_a_name_cannot_forge_a_line():
    Console(out := io.StringIO(), io.StringIO()).result("\x1b[8mhidden")
    assert out.getvalue() == "\x1b[8mhidden\x1b[0m\n"
    assert one_line("a\r//b:c PASSED\x1b]8;;x\u202e") == r"a\n//b:c PASSED\x1b]8;;x\u202e"


def test_secrets_are_masked_and_ordinary_words_are_not():
    given = [("Authorization", "Bearer abc123"), ("PLATFORM", "cpu"), ("PEM", "first line\nsecond line")]
    secrets = Secrets(given, {"MY_TOKEN": "t0k3n", "HOME": "/home/me"})
    text = "abc123 t0k3n second line on cpu in /home/me at https://h/f?X-Amz-Signature=77&v=1"
    assert secrets.mask(text) == "*** *** *** on cpu in /home/me at https://h/f?X-Amz-Signature=***&v=1"
    assert Secrets((), {"API_KEY": "0123456789" * 4}).mask("assert '012345678901...789' == ''") == "assert '***' == ''"


def test_a_long_log_keeps_whole_lines_from_both_ends(tmp_path):
    (tmp_path / "log").write_text("".join(f"line {number:04}\n" for number in range(1000)))
    assert logs.excerpt(str(tmp_path / "log"), 48) == (
        "line 0000\n[... 9,961 bytes are left out ...]\nline 0997\nline 0998\nline 0999\n"
    )
