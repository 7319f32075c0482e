"""Walks the graph of a uv.lock, to learn under which marker each package is installed, and with which extras.

uv puts markers on the edges, and writes each as alternatives joined by `or`, whose terms are joined by `and`. A package
is installed where all the edges of some path to it hold.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.python.locks import normalise

Terms = frozenset[str]
"""One alternative of a marker. If it is empty, it always holds."""

_MAX_ALTERNATIVES = 64
"""A package with more counts as always needed, which bounds the work."""
_CONFLICT = re.compile(r"extra (==|!=) '(extra|group|project)-\d+-(.*)'")
"""How uv tests for one of several extras or groups that exclude each other."""


class Edge(NamedTuple):
    name: str
    version: str
    """This and the source are set only where the name alone would be ambiguous."""
    source: Mapping[str, object]
    extras: tuple[str, ...] = ()
    marker: str = ""


class LockedPackage(NamedTuple):
    name: str
    version: str
    source: Mapping[str, object]
    is_folder: bool
    """Whether it is a project on this machine, such as a member of the workspace."""
    forks: str
    """The marker that tells it from other versions."""
    edges: Mapping[str, Sequence[Edge]]
    """By extra. Those that it always has are under the empty one."""
    groups: Mapping[str, Sequence[Edge]]


class LockedProject(NamedTuple):
    nodes: Sequence[LockedPackage]
    groups: Mapping[str, Sequence[Edge]]
    """Those of a workspace whose root is no package."""
    members: Sequence[str]


def reach(project: LockedProject, group: str | None) -> dict[int, tuple[str, tuple[str, ...]]]:
    """Returns the marker and the extras of each node that a group, or else anything, needs, by its index."""
    by_name = defaultdict(list)
    for index, node in enumerate(project.nodes):
        by_name[node.name].append(index)
    root = next((node for node in project.nodes if node.is_folder and "." in node.source.values()), None)
    chosen = group and normalise(f"group_{root.name if root else ''}_{group}")
    found: dict[int, dict[str, set[Terms]]] = defaultdict(lambda: defaultdict(set))
    pending = deque((edge, Terms()) for edge in _starts(project, root, group))
    while pending:
        edge, before = pending.popleft()
        for index in _ends(edge, project.nodes, by_name[edge.name]):
            for terms in _alternatives(edge.marker, chosen):
                for extra in ("", *edge.extras):
                    if (added := _add(found[index][extra], before | terms)) is not None:
                        pending += ((following, added) for following in project.nodes[index].edges.get(extra, ()))
    reached = {}
    for index, extras in sorted(found.items()):
        node = project.nodes[index]
        markers = [_spell(extras[""]), _spell(_alternatives(node.forks, chosen)) if by_name[node.name][1:] else ""]
        reached[index] = " and ".join(f"({each})" for each in markers if each), tuple(sorted(filter(None, extras)))
    return reached


def _starts(project: LockedProject, root: LockedPackage | None, group: str | None) -> Iterator[Edge]:
    if group is None:
        lists = [*project.groups.values(), *(edges for node in project.nodes for edges in node.groups.values())]
        yield from (edge for edges in lists for edge in edges)
        lists += [edges for node in project.nodes for edges in node.edges.values()]
        needed = {edge.name for edges in lists for edge in edges}
        tops = (node for node in project.nodes if node.is_folder or node.name not in needed)
        yield from (Edge(node.name, node.version, node.source, tuple(node.edges)) for node in tops)
    elif normalise(group) in (groups := {**project.groups, **(root.groups if root else {})}):
        yield from groups[normalise(group)]
    elif root and normalise(group) == normalise(root.name):
        yield from (Edge(name, "", {}) for name in project.members or [root.name])


def _ends(edge: Edge, nodes: Sequence[LockedPackage], named: list[int]) -> list[int]:
    ends = [i for i in named if edge.version in ("", nodes[i].version) and edge.source in ({}, nodes[i].source)]
    if not ends:
        wanted = f"{edge.name} {edge.version}".strip()
        raise BuildError(f"the lock needs {wanted}, but has no such package", hint="run `uv lock` again")
    return ends


def _alternatives(marker: str, chosen: str | None) -> Iterator[Terms]:
    """Settles the tests for conflicts by the chosen group. If none is chosen, they all hold."""
    for alternative in marker.split(" or "):
        terms = {term.strip("() ") for term in alternative.split(" and ")} - {""}
        tests = [test for term in terms if (test := _CONFLICT.fullmatch(term))]
        if not chosen or all((normalise(f"{test[2]}_{test[3]}") == chosen) == (test[1] == "==") for test in tests):
            yield Terms(terms - {test[0] for test in tests})


def _add(known: set[Terms], terms: Terms) -> Terms | None:
    """Returns what was added, or None if the known alternatives already cover this one."""
    if any(each <= terms for each in known):
        return None
    added = terms if len(known) < _MAX_ALTERNATIVES else Terms()
    known -= {each for each in known if added <= each}
    known.add(added)
    return added


def _spell(alternatives: Iterable[Terms]) -> str:
    texts = sorted({" and ".join(sorted(terms)) for terms in alternatives})
    return " or ".join(texts) if all(texts) else ""
