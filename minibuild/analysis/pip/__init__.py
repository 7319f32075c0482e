"""Pip hubs."""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.loading.loader import Loader
from minibuild.loading.rule_class import RuleClass

RULES: tuple[RuleClass, ...] = ()


def generate(loader: Loader, name: str) -> Mapping[str, str] | None:
    return None
