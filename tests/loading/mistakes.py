"""Checks a file of mistakes: the files of one workspace, each after `-- PATH`, with the errors that they cause."""

import re

ERROR = re.compile(r"^ERROR: (?!Build did NOT)(.*(?:\n  .*)*)\n", re.M)


def errors(result):
    return ERROR.findall(result.err)


def check_mistakes(ws, path):
    text = path.read_text()
    _, *parts = re.split(r"^-- (.*)\n", ERROR.sub("", text), flags=re.M)
    ws.write(dict(zip(parts[::2], parts[1::2], strict=True)))
    assert sorted(errors(ws.run("build", "--keep_going", "//...", code=1))) == sorted(ERROR.findall(text))
