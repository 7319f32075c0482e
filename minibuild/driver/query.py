"""Answers a query from the packages that it needs."""

from __future__ import annotations

from typing import NamedTuple

from minibuild.driver.environment import CommandEnvironment
from minibuild.query import walks
from minibuild.query.evaluator import Evaluator
from minibuild.query.graph import QueryGraph
from minibuild.query.output import FORMS
from minibuild.query.syntax import Expression, FunctionCall, patterns_in


class QuerySettings(NamedTuple):
    """Each is the flag of its name."""

    output: str
    order_output: str
    implicit_deps: bool
    universe_scope: tuple[str, ...]
    infer_universe_scope: bool


def answer(command: CommandEnvironment, expression: Expression, settings: QuerySettings) -> tuple[int, list[str]]:
    """Returns the number of targets, and the lines to print."""
    scope = settings.universe_scope or (tuple(patterns_in(expression)) if settings.infer_universe_scope else ())
    graph = QueryGraph(command.loader, settings.implicit_deps, command.notices.error)
    labels = Evaluator(graph, command.settings.request.folder, scope).evaluate(expression, {})
    is_path = isinstance(expression, FunctionCall) and expression.function == "somepath"
    if is_path or settings.order_output in ("deps", "full") or settings.output == "graph":
        ordered = walks.users_first(labels, lambda label: graph.edges(graph[label]))
    else:
        ordered = walks.in_order(labels)
    return len(labels), list(FORMS[settings.output](ordered, graph))
