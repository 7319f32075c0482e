"""Walks over a directed graph. None recurses, and all stand cycles."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable

from minibuild.loading.labels import Label

Successors = Callable[[Label], Iterable[Label]]


def in_order(labels: Iterable[Label]) -> list[Label]:
    return sorted(labels, key=lambda label: (label.package_id, label.name))


def reach(starts: Iterable[Label], successors: Successors, depth: int | None = None) -> set[Label]:
    """Goes in order, so that the first error that it meets is always the same one."""
    frontier = in_order(starts)
    reached, steps = set(frontier), 0
    while frontier and steps != depth:
        found = dict.fromkeys(successor for label in frontier for successor in successors(label))
        frontier = [label for label in found if label not in reached]
        reached.update(frontier)
        steps += 1
    return reached


def reverse(labels: Iterable[Label], successors: Successors) -> Successors:
    predecessors: dict[Label, list[Label]] = {}
    for label in labels:
        for successor in successors(label):
            predecessors.setdefault(successor, []).append(label)
    return lambda label: predecessors.get(label, ())


def shortest_path(starts: Iterable[Label], ends: Collection[Label], successors: Successors) -> list[Label]:
    came_from: dict[Label, Label | None] = dict.fromkeys(in_order(starts))
    queue = deque(came_from)
    while queue:
        label = queue.popleft()
        if label in ends:
            path = [label]
            while (previous := came_from[path[-1]]) is not None:
                path.append(previous)
            return path[::-1]
        for successor in successors(label):
            if successor not in came_from:
                came_from[successor] = label
                queue.append(successor)
    return []


def users_first(labels: Collection[Label], successors: Successors) -> list[Label]:
    """Puts each label before those that it depends on: the reverse of the order in which a search finishes them."""
    unvisited, finished = set(labels), []
    stack: list[Label] = []
    pending = [iter(in_order(labels))]
    while pending:
        label = next((label for label in pending[-1] if label in unvisited), None)
        if label is not None:
            unvisited.remove(label)
            stack.append(label)
            pending.append(iter(in_order(successors(label))))
        else:
            pending.pop()
            if stack:
                finished.append(stack.pop())
    return finished[::-1]
