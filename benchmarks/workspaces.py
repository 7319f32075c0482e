"""Generates the seeded workspaces that the benchmark times."""

from __future__ import annotations

import random
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

FUNCTIONS = 40
IMPORTS = 3

MACROS = '''\
"""Every package loads these."""

load("@rules_python//python:defs.bzl", "py_library", "py_test")

def library(name, deps = []):
    py_library(name = name, srcs = [name + ".py"], deps = deps, visibility = ["//visibility:public"])

def unit_test(name, deps):
    data = native.glob([name + "*.golden"], allow_empty = True)
    py_test(name = name, srcs = [name + ".py"], data = data, deps = deps, size = "small")
'''

TEST = """\
import unittest

from {package} import {library}


class Test(unittest.TestCase):
    def test_it(self):
        self.assertEqual({library}.f1(1), 1)


if __name__ == "__main__":
    unittest.main()
"""

PYTEST_TEST = """\
import numpy

from {package} import {library}


def test_it(one):
    assert {library}.f1(one) == 1


def test_array(one):
    assert numpy.arange(3).sum() == 3 * one
"""
PYTEST_MAIN = """

if __name__ == "__main__":
    import pytest

    raise SystemExit(pytest.main([__file__]))
"""
HUB = """\
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(hub_name = "pypi", python_version = "{}", requirements_lock = "//:lock.txt")
use_repo(pip, "pypi")
"""
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef one():\n    return 1\n"


@dataclass(frozen=True)
class Shape:
    name: str
    packages: int
    libraries: int
    tests: int
    uses_pytest: bool = False


SHAPES = {
    shape.name: shape
    for shape in (
        Shape("tiny", 4, 8, 4),
        Shape("small", 40, 400, 200),
        Shape("pytest", 40, 400, 200, uses_pytest=True),
        Shape("large", 500, 10_000, 1_000),
        Shape("huge", 5_000, 100_000, 10_000),
    )
}


def generate(root: Path, shape: Shape, layers: int, seed: int) -> list[Path]:
    """Returns the test files. A library imports three from the layer below, so `layers` bounds what a test loads."""
    chance = random.Random(seed)
    _write(root / "WORKSPACE", 'workspace(name = "bench")\n')
    _write(root / "tools/BUILD", "")
    _write(root / "tools/defs.bzl", MACROS)
    if shape.uses_pytest:
        _write(root / "conftest.py", CONFTEST)
        _write(root / "BUILD", 'load("//tools:defs.bzl", "library")\n\nlibrary(name = "conftest")\n')
    per_package = shape.libraries // shape.packages
    per_layer = max(shape.packages // layers, 1)
    tests = []
    for number in range(shape.packages):
        package = f"p{number}"
        layer = number // per_layer
        below = range((layer - 1) * per_layer * per_package, layer * per_layer * per_package) if layer else range(0)
        rules = ['load("//tools:defs.bzl", "library", "unit_test")']
        for index in range(per_package):
            used = [divmod(n, per_package) for n in sorted(chance.sample(below, min(IMPORTS, len(below))))]
            rules.append(f'library(name = "lib{index}", deps = {[f"//p{p}:lib{n}" for p, n in used]})')
            _write(root / package / f"lib{index}.py", _library(f"{package}.lib{index}", used))
        for index in range(shape.tests // shape.packages):
            name, library = f"{package}_{index}_test", f"lib{chance.randrange(per_package)}"
            deps = [f":{library}", *["//:conftest"] * shape.uses_pytest]
            rules.append(f'unit_test(name = "{name}", deps = {deps})')
            tests.append(root / package / f"{name}.py")
            text = PYTEST_TEST + PYTEST_MAIN * (len(tests) % 2) if shape.uses_pytest else TEST
            _write(tests[-1], text.format(package=package, library=library))
        rules.append('filegroup(name = "notes", srcs = glob(["*.txt"], allow_empty = True))')
        _write(root / package / "BUILD", "\n\n".join(rules) + "\n")
    return tests


def generate_jax(root: Path) -> None:
    """Sixteen shards, each of which imports jax and does one small sum."""
    _write(root / "WORKSPACE", "")
    _write(root / "BUILD", 'py_test(name = "sums_test", srcs = ["sums_test.py"], shard_count = 16)\n')
    cases = "".join(
        f"\n    def test_{n}(self):\n        self.assertEqual(int(jax.numpy.arange({n}).sum()), {sum(range(n))})\n"
        for n in range(1, 17)
    )
    header = "import unittest\n\nimport jax\n\n\nclass Test(unittest.TestCase):"
    _write(root / "sums_test.py", f'{header}{cases}\n\nif __name__ == "__main__":\n    unittest.main()\n')


def generate_with_distributions(root: Path, count: int) -> None:
    """One test, which imports a module of each of many small wheels."""
    names = [f"wheel{number}" for number in range(count)]
    (root / "wheels").mkdir(parents=True)
    for name in names:
        info = f"{name}-1.dist-info"
        content = {f"{name}/part{number}.py": "" for number in range(20)} | {f"{name}/__init__.py": ""}
        content[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        content[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in content)
        with zipfile.ZipFile(root / f"wheels/{name}-1-py3-none-any.whl", "w") as wheel:
            for path, text in content.items():
                wheel.writestr(path, text)
    _write(root / "lock.txt", "\n".join(["--no-index", f"--find-links {root}/wheels", *(f"{n}==1" for n in names)]))
    _write(root / "MODULE.bazel", HUB.format("{}.{}".format(*sys.version_info)))
    _write(root / "BUILD", f'py_test(name = "t", srcs = ["t.py"], deps = {[f"@pypi//{name}" for name in names]})\n')
    _write(root / "t.py", f"import {', '.join(names)}\n")


def _library(name: str, used: list[tuple[int, int]]) -> str:
    """The name keeps libraries distinct, so that no cache can share one among several."""
    imports = "".join(f"import p{package}.lib{index}\n" for package, index in used)
    functions = "".join(
        f"\n\ndef f{n}(x):\n    if x > {n}:\n        return x - {n}\n    return x * {n}\n" for n in range(FUNCTIONS)
    )
    return f'"""{name}"""\n\n{imports}{functions}'


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
