"""Paths with forward slashes, as strings."""

def _basename(p):
    return p.rpartition("/")[2]

def _dirname(p):
    head, slash, _ = p.rpartition("/")
    return head.rstrip("/") if head else slash

def _is_absolute(path):
    return path.startswith("/") or (len(path) > 2 and path[1] == ":")

def _join(path, *others):
    for other in others:
        if _is_absolute(other) or not path:
            path = other
        else:
            path += other if path.endswith("/") else "/" + other
    return path

def _normalize(path):
    slashes = len(path) - len(path.lstrip("/"))
    root = "//" if slashes == 2 else "/" * min(slashes, 1)
    kept = []
    for part in path.split("/"):
        if part == ".." and kept and kept[-1] != "..":
            kept.pop()
        elif part not in ("", ".") and not (part == ".." and root):
            kept.append(part)
    return root + "/".join(kept) or "."

def _is_normalized(str, look_for_same_level_references = True):
    parts = str.split("/")
    return ".." not in parts and not (look_for_same_level_references and "." in parts)

def _parts(path):
    normal = _normalize(path)
    return [] if normal == "." else normal.rstrip("/").split("/")

def _starts_with(path_a, path_b):
    return _parts(path_a)[:len(_parts(path_b))] == _parts(path_b)

def _relativize(path, start):
    if path.startswith("/") != start.startswith("/") or not _starts_with(path, start):
        fail("Path '%s' is not beneath '%s'" % (path, start))
    return "/".join(_parts(path)[len(_parts(start)):])

def _split_extension(p):
    name = _basename(p)
    dot = name.rfind(".")
    cut = len(p) - len(name) + dot if dot > 0 else len(p)
    return p[:cut], p[cut:]

def _replace_extension(p, new_extension):
    return _split_extension(p)[0] + new_extension

paths = struct(
    basename = _basename,
    dirname = _dirname,
    is_absolute = _is_absolute,
    is_normalized = _is_normalized,
    join = _join,
    normalize = _normalize,
    relativize = _relativize,
    replace_extension = _replace_extension,
    split_extension = _split_extension,
    starts_with = _starts_with,
)
