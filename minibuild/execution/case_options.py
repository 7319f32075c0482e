"""What pytest's flags ask of the cases inside a test. `sandbox/harness/options.py` receives it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

VARIABLE = "MINIBUILD_TEST_OPTIONS"

Tree = tuple[Any, ...]
"""("and" | "or" | "not", *trees), or ("name", the name, the arguments that a mark must have)."""


class CaseExpression(NamedTuple):
    """The value of pytest's -k or -m."""

    text: str
    tree: Tree


class CaseOptions(NamedTuple):
    keywords: CaseExpression | None = None
    marks: CaseExpression | None = None
    pytest_args: tuple[str, ...] = ()
    max_failures: int = 0
    pdb: bool = False
    collect_only: bool = False

    @property
    def filters(self) -> bool:
        return bool(self.keywords or self.marks or self.collect_only)

    def variables(self) -> dict[str, str]:
        if not any(self):
            return {}
        import json

        return {VARIABLE: json.dumps(self._asdict())}

    def selects_whole(self, label: str) -> bool:
        """A test that runs no framework counts as one case, which has its label for a name, and no marks."""
        by_name = not self.keywords or _holds(self.keywords.tree, lambda name: name.lower() in label.lower())
        return by_name and (not self.marks or _holds(self.marks.tree, lambda name: False))


def _holds(tree: Tree, has: Callable[[str], bool]) -> bool:
    operator, *operands = tree
    if operator == "name":
        return has(operands[0])
    values = [_holds(operand, has) for operand in operands]
    return {"and": all(values), "or": any(values), "not": not any(values)}[operator]
