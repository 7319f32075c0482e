"""An action's key, field by field. Its digest names the cached result, and comparing two says why it must run.

Inputs are described as a graph in the shape of their depsets, so the parts that actions share cost once.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from minibuild.actions.artifacts import File, Inputs, Placement
from minibuild.actions.depsets import Fold
from minibuild.cache.digest import Digest, hash_value
from minibuild.execution.commands import Command
from minibuild.execution.requirements import ExecutionRequirements

KeyFields = Mapping[str, object]
"""Each under the words that an explanation uses for it."""
Nodes = Mapping[Digest, tuple[list[tuple[str, str, str]], list[Digest]]]
"""For each depset: the path, the runfiles path and the identity of each element, and then its children."""

_KEY_FORMAT = 1
_OWN_FILES = {
    r"_venvs/.*\.json": "a program's main file or import paths",
    r"_venvs/.*\.packages": "the set of third-party packages",
    r"_venvs/.*\.outdated": "the list of the wheel's modules that the checkout has too",
    r"_venvs/.*": "the interpreter or its packages",
    r"_coverage/measure_branches": "the measuring of branches",
    r"_coverage/.*": "coverage.py",
    r"_repo_mapping": "the names of repositories",
    r"bazel-out/[^/]+/bin/(.*)": r"the generated file \1",
}


class Identity(NamedTuple):
    """What stands for a file's content."""

    parts: Iterable[tuple[str, str]]
    """Each with what it adds to the path: nothing for a file, and a name for each file of a folder."""
    made_from: Sequence[Digest] = ()


class ActionKey(NamedTuple):
    facts: KeyFields
    inputs: Sequence[Digest]

    @property
    def key(self) -> Digest:
        return hash_value((_KEY_FORMAT, sorted(self.facts.items()), list(self.inputs)))


class KeyBuilder:
    def __init__(
        self,
        workspace_name: str,
        identify: Callable[[File], Identity],
        surroundings: Callable[[ExecutionRequirements], KeyFields],
    ) -> None:
        self.nodes: dict[Digest, tuple[list[tuple[str, str, str]], list[Digest]]] = {}
        self._workspace_name = workspace_name
        self._identify = identify
        self._surroundings = surroundings
        self._digest = Fold(self._add_node)

    def command(self, command: Command, judged_by: Mapping[str, object] = {}) -> ActionKey:
        """Covers all that a command can see. It holds no path of this machine, so checkouts share results."""
        layout, inputs = self.inputs(command.inputs)
        facts = {
            "the command line": command.argv,
            "the working folder": command.cwd,
            "the list of outputs": command.outputs,
            "the timeout": command.timeout,
            "forking or preloading": (command.venv is not None, command.preload),
            **{f"the variable {name}": value for name, value in command.env.items()},
            **({"the compiler": command.host_tools.identity} if command.host_tools else {}),
            **self._surroundings(command.requirements),
            **layout,
            **judged_by,
        }
        return ActionKey(facts, inputs)

    def inputs(self, inputs: Inputs) -> ActionKey:
        trees = [(path, runfiles.implicit_init) for path, runfiles in inputs.runfiles]
        facts = {"the layout of the runfiles": (self._workspace_name, trees)}
        return ActionKey(facts, [self._digest(depset) for depset in inputs.depsets()])

    def _add_node(self, elements: Sequence[File | Placement], children: list[Digest]) -> Digest:
        lines = []
        for element in elements:
            file = element if isinstance(element, File) else element.target_file
            parts, made_from = self._identify(file)
            lines += [(element.path + name, file.runfiles_path, identity) for name, identity in parts]
            children += made_from
        digest = hash_value(node := (lines, children))
        self.nodes[digest] = node
        return digest


def reachable(roots: Iterable[Digest], nodes: Nodes) -> set[Digest]:
    found, pending = set(), list(roots)
    while pending:
        if (digest := pending.pop()) not in found:
            found.add(digest)
            pending += nodes[digest][1]
    return found


def differences(old: ActionKey, old_nodes: Nodes, new: ActionKey, new_nodes: Nodes) -> list[str]:
    """Says in words how two different keys differ. The user's own files come first."""
    changes = sorted(
        (_name(path) != path, _name(path), verb)
        for path, verb in _compare(_flat(old, old_nodes), _flat(new, new_nodes))
    )
    found = [f"{name} {verb}" for _, name, verb in changes]
    found += [f"{name} {verb}" for name, verb in _compare(old.facts, new.facts)]
    return list(dict.fromkeys(found)) or ["the order or grouping of its inputs changed"]


def _flat(description: ActionKey, nodes: Nodes) -> dict[str, set[tuple[str, str]]]:
    flat: dict[str, set[tuple[str, str]]] = {}
    for digest in reachable(description.inputs, nodes):
        for path, place, identity in nodes[digest][0]:
            flat.setdefault(path, set()).add((place, identity))
    return flat


def _compare(old: KeyFields, new: KeyFields) -> Iterator[tuple[str, str]]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old or name not in new:
            yield name, "was removed" if name in old else "was added"
        elif old[name] != new[name]:
            yield name, "changed"


def _name(path: str) -> str:
    matches = ((re.fullmatch(pattern, path), words) for pattern, words in _OWN_FILES.items())
    return next((match.expand(words) for match, words in matches if match), path)
