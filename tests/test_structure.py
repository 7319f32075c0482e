"""The rules about the shape of the code that no linter checks."""

import ast
import dataclasses
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

from minibuild.actions.artifacts import HostTools, Inputs, Runfiles
from minibuild.actions.depsets import EMPTY
from minibuild.execution.commands import Command
from minibuild.execution.inputs.action_keys import KeyBuilder
from minibuild.execution.local.launch import Preload
from minibuild.execution.requirements import requirements_of

PROJECT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def modules():
    """Maps each module's name to its package and its nodes."""
    found = {}
    for path in (*PROJECT.glob("minibuild/**/*.py"), *PROJECT.glob("sandbox/**/*.py")):
        name = ".".join(path.relative_to(PROJECT).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = name.rpartition(".")[0], list(ast.walk(ast.parse(path.read_bytes())))
    return found


def test_no_imports_form_a_circle(modules):
    """Those in functions count, and so do those for types."""

    def imports(package, nodes):
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from (name if (name := f"{source}.{each.name}") in modules else source for each in node.names)

    graph = {name: set(imports(*module)) for name, module in modules.items()}
    assert "minibuild.driver.state" in graph["minibuild.driver.pipeline"]
    TopologicalSorter(graph).prepare()


def test_no_two_classes_have_one_name(modules):
    classes = (node for _, nodes in modules.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in Counter(node.name.lstrip("_") for node in classes).items() if count > 1] == []


# Another value for each field of a Command.
KEYED = {
    "inputs": Inputs(EMPTY, (("other", Runfiles()),)),
    "argv": ("other",),
    "host_tools": HostTools("other", (), (), ()),
    "env": {"OTHER": ""},
    "requirements": requirements_of(["no-sandbox"]),
    "cwd": "other",
    "outputs": ("other",),
    "timeout": 1,
    "venv": "other",
    "preload": Preload(("other",)),
}
NOT_KEYED = {
    "folders": "they follow from the variables, which are keyed",
    "on_terminal": "such a command is never cached",
    "observe": "the process cannot tell",
}


def test_each_field_of_a_command_is_in_its_key_or_exempt():
    assert {field.name for field in dataclasses.fields(Command)} == KEYED.keys() | NOT_KEYED.keys()
    builder = KeyBuilder("ws", None, lambda requirements: {"the sandbox": requirements.sandboxed})
    plain = Command(Inputs(EMPTY), ("true",), {}, requirements_of([]))
    for name, value in KEYED.items():
        assert builder.command(dataclasses.replace(plain, **{name: value})).key != builder.command(plain).key, name
