"""Labels and globs on seeded random inputs, against simple models."""

import json
import random
from fnmatch import fnmatchcase

from minibuild.errors import BuildError
from minibuild.loading.labels import PackageId, parse_label

HERE = PackageId("", "here")


def test_a_label_is_refused_or_survives_being_printed():
    rng = random.Random(1)
    pieces = ["//", "//", "/", ":", "@", ".", "..", "...", "a", "b", "c.py", " ", "\\", "\n", "é"]
    accepted = 0
    for _ in range(20_000):
        text = "".join(rng.choices(pieces, k=rng.randrange(7)))
        try:
            label = parse_label(text, HERE, {})
        except BuildError:
            continue
        accepted += 1
        assert parse_label(str(label), PackageId("", "elsewhere"), {}) is label, text
        assert not {"", ".."} & set(label.path.split("/")), text
    assert accepted > 1000


def test_every_spelling_of_a_label_means_the_same():
    rng = random.Random(2)
    for _ in range(500):
        parts = rng.choices(["a", "b-c", "d.e", "f_1"], k=rng.randint(1, 4))
        path, name = "/".join(parts), parts[-1]
        for text in (name, f":{name}", f"//{path}", f"//{path}:{name}", f"@r//{path}", f"@@real//{path}"):
            label = parse_label(text, PackageId("real", path), {"r": "real"})
            assert (label.repo_name, label.package, label.name) == ("real", path, name)


def fits(names, segments):
    if not segments:
        return not names
    first, *rest = segments
    if first == "**":
        return any(fits(names[skipped:], rest) for skipped in range(len(names) + 1))
    if not names or (names[0].startswith(".") and first.startswith("*") and first != "*"):
        return False
    return fnmatchcase(names[0], first) and fits(names[1:], rest)


def test_glob_agrees_with_a_naive_model(ws):
    rng = random.Random(3)

    def path():
        folders = rng.choices(["a", "ab", ".h", "sub"], k=rng.randrange(4))
        return "/".join([*folders, rng.choice(["a.py", "b.py", ".c.py", "a+.txt", "apy"])])

    def patterns(count):
        segments = ["*", "**", "**", "a", "a*", "*b", "*.py", ".*", "sub", "a.py", "*+*"]
        return ["/".join(rng.choices(segments, k=rng.randint(1, 3))) for _ in range(count)]

    def matched(patterns, paths):
        return {p for p in paths if any(fits(p.split("/"), pattern.split("/")) for pattern in patterns)}

    files = {path() for _ in range(150)} | {"BUILD", "sub/BUILD"}
    own = {file for file in files if not file.startswith("sub/")}
    folders = {file[:i] for file in own for i, character in enumerate(file) if character == "/"}
    calls = [(patterns(2), patterns(rng.randrange(2)), rng.randrange(2)) for _ in range(300)]
    ws.write({f"p/{file}": "" for file in files})
    ws.write({"p/BUILD": f'filegroup(name = "x")\nprint("SEEN", json.encode([glob(i, e, d) for i, e, d in {calls}]))'})
    [seen] = ws.run("build", "//p:x").seen
    for call, found in zip(calls, json.loads(seen), strict=True):
        include, exclude, files_only = call
        # A search enters only folders, so `x/**` finds the folder x but never a file of that name.
        paths = matched([p + "/*" if p.endswith("**") else p for p in include], own)
        paths |= set() if files_only else matched(include, folders)
        assert found == sorted(paths - matched(exclude, paths)), call
