"""The sandbox as the command line sets it up."""

import socket

import pytest


def demand(ws, level):
    flag = f"--sandbox_level={level}"
    result = ws.run("info", "sandbox", flag, code=None)
    if f"{flag} does not work here" in result.err:
        pytest.skip(result.err)
    assert result.out == f"{level}\n"
    return flag


@pytest.mark.parametrize("level", ["namespaces", "landlock", "process"])
def test_a_reused_slot_holds_only_the_declared_inputs(ws, declare, level):
    ws.write({"both.txt": "sound", "only/first.txt": "", "secret.txt": ""})
    litter = """
        from contextlib import suppress
        for folder in ".", E["TEST_TMPDIR"], E["HOME"]:
            with suppress(OSError):
                os.makedirs(folder + "/litter/deep")
                os.chmod(folder + "/litter", 0)
        with suppress(OSError):
            os.chmod("both.txt", 0o644)
            Path("both.txt").write_text("wrong")
    """
    look = f"""
        print("SEEN", sorted(name for name in os.listdir() if not name.startswith(("second", "_"))))
        print("SEEN", Path("both.txt").read_text(), "litter" in os.listdir(E["TEST_TMPDIR"]) + os.listdir(E["HOME"]))
        try:
            open("{ws.root}/secret.txt")
        except OSError:
            print("SEEN hidden")
    """
    declare("first", litter, data=["both.txt", "only/first.txt"], size="large")
    declare("second", look, data=["both.txt"])
    flags = (demand(ws, level), "--jobs=1", "--test_output=all", "-t-")
    expected = ["['both.txt']", *(["hidden"] if level != "process" else []), "sound False"]
    assert ws.run("test", "//...", *flags).seen == expected
    ws.run("test", ":first", *flags)
    assert ws.run("test", ":second", *flags).seen == expected
    assert (ws.root / "both.txt").read_text() == "sound"


def test_tags_and_flags_open_the_sandbox(ws, declare, shared, tmp_path):
    level = demand(ws, "namespaces")
    (tmp_path / "shown").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            import socket
            reached = socket.socket().connect_ex({server.getsockname()}) == 0
            print("SEEN", E["TEST_TARGET"][3:], reached, os.path.exists("{ws.root}/BUILD"))
        """
        for tag in "plain", "requires-network", "block-network", "no-sandbox":
            declare(tag, source, tags=[tag])
        always = ["block-network False False", "no-sandbox True True", "requires-network True False"]
        assert ws.run("test", "//...", level, "--test_output=all").seen == sorted([*always, "plain False False"])
        declare("mounts", f'Path("{shared}/written").touch(); assert os.statvfs("/shown").f_flag & os.ST_RDONLY')
        opening = [
            "--sandbox_default_allow_network",
            f"--sandbox_add_mount_pair={tmp_path}/shown:/shown",
            f"--sandbox_writable_path={shared}",
        ]
        assert ws.run("test", "//...", level, "--test_output=all", *opening).seen == sorted(
            [*always, "plain True False"]
        )
    assert (shared / "written").exists()


def test_a_pass_without_a_sandbox_does_not_answer_for_one(ws, declare):
    declare("t", f'open("{ws.root}/WORKSPACE")')
    ws.run("test", ":t", "--sandbox_level=process")
    ws.run("test", ":t", demand(ws, "namespaces"), code=3)
