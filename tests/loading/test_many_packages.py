"""Enough packages that other cores compile BUILD files ahead of loading."""


def test_compiling_ahead_changes_no_answer_and_hides_no_error(ws):
    ws.write({f"p{n:03}/BUILD": f'filegroup(name = "t{n}")' for n in range(150)} | {"p148/BUILD": "filegroup("})
    result = ws.run("query", "-k", "//...", code=3)
    assert result.out.split() == [f"//p{n:03}:t{n}" for n in range(150) if n != 148]
    assert result.err.count("ERROR: p148/BUILD:1:") == 1
