"""A rule's attributes as a query reads them: every value that a select leaves possible."""

from __future__ import annotations

import itertools
import math
import operator
from functools import reduce
from typing import Any

from minibuild.loading.select import Choice, Select
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported

_MOST_COMBINATIONS = 1024


def value_of(rule: Rule, name: str) -> Any:
    """Returns None if the rule has no such attribute, or if its default is a function."""
    if name not in rule.rule_class.attributes:
        return None
    value = rule.visibility if name == "visibility" else rule.get(name)
    return None if callable(value) else value


def possible_values(value: object) -> list[Any]:
    if not isinstance(value, Select):
        return [] if value is None else [value]
    choices = (part.branches.values() if isinstance(part, Choice) else [part] for part in value.parts)
    known = ([option for option in choice if not isinstance(option, Unsupported | None)] for choice in choices)
    parts = [options for options in known if options]
    options = [option for part in parts for option in part]
    can_join = len({type(option) for option in options}) == 1 and isinstance(options[0], (tuple, str, int, dict))
    if not can_join or math.prod(map(len, parts)) > _MOST_COMBINATIONS:
        return options  # Only an expression that spans two parts can tell the difference.
    join = operator.or_ if isinstance(options[0], dict) else operator.add
    return [reduce(join, combination) for combination in itertools.product(*parts)]


def as_text(value: object) -> str:
    """The form that `attr()` matches, which is Java's."""
    if isinstance(value, (tuple, list)):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_text(key)}={as_text(element)}" for key, element in value.items()) + "}"
    return str(int(value) if isinstance(value, bool) else value)


def as_json(value: object) -> object:
    if isinstance(value, Select):
        return {"select": [as_json(part.branches if isinstance(part, Choice) else part) for part in value.parts]}
    if isinstance(value, (tuple, list)):
        return [as_json(element) for element in value]
    if isinstance(value, dict):
        return {str(key): as_json(element) for key, element in value.items()}
    if isinstance(value, Unsupported | None):
        return None
    return value if isinstance(value, int) else str(value)
