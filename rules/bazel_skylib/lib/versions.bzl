"""Comparisons of Bazel's versions."""

def _parse(bazel_version):
    """Reads the numbers at the start, so that "7.1.0rc2" is (7, 1, 0). No number at all is a development build."""
    rest = bazel_version.lstrip("0123456789.")
    numbers = bazel_version[:len(bazel_version) - len(rest)].split(".")
    return tuple([int(number) for number in numbers if number]) or (999999, 999999, 999999)

def _check(minimum_bazel_version, maximum_bazel_version = None, bazel_version = None):
    version = bazel_version or native.bazel_version
    if _parse(version) < _parse(minimum_bazel_version):
        fail("this needs at least Bazel %s, and the version is %s" % (minimum_bazel_version, version))
    if maximum_bazel_version and _parse(version) > _parse(maximum_bazel_version):
        fail("this needs at most Bazel %s, and the version is %s" % (maximum_bazel_version, version))

versions = struct(
    check = _check,
    get = lambda: native.bazel_version,
    is_at_least = lambda threshold, version: _parse(version) >= _parse(threshold),
    is_at_most = lambda threshold, version: _parse(version) <= _parse(threshold),
    parse = _parse,
)
