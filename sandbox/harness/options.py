"""What pytest's flags ask of this test's cases. `minibuild.execution.case_options` sends it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


class PytestFlags:
    def __init__(self, text: str) -> None:
        given: dict[str, Any] = {}
        if text:
            import json

            given = json.loads(text)
        self.are_given = bool(given)
        self.keywords: tuple[str, list[Any]] | None = given.get("keywords")  # Its text and its tree.
        self.marks: tuple[str, list[Any]] | None = given.get("marks")
        self.pytest_args: list[str] = given.get("pytest_args", [])
        self.max_failures: int = given.get("max_failures", 0)
        self.pdb: bool = given.get("pdb", False)
        self.collect_only: bool = given.get("collect_only", False)
        self.filters = bool(self.keywords or self.marks or self.collect_only)

    def selects(self, words: Sequence[str], marks: Sequence[Any]) -> bool:
        """Does for a case of unittest what -k and -m do for one of pytest. `marks` are pytest's own objects."""
        words = [word.lower() for word in (*words, *(mark.name for mark in marks))]

        def has_word(name: str, _: object) -> bool:
            return any(name.lower() in word for word in words)

        def has_mark(name: str, arguments: dict[str, object]) -> bool:
            return any(mark.name == name and arguments.items() <= mark.kwargs.items() for mark in marks)

        expressions = (self.keywords, has_word), (self.marks, has_mark)
        return all(_holds(expression[1], has) for expression, has in expressions if expression)

    def for_pytest(self, args: list[str], fail_fast: bool) -> list[str]:
        """Returns a run's arguments with these added. -k and -m narrow what the run's own have chosen."""
        end = args.index("--") if "--" in args else len(args)
        added = [*self.pytest_args, *(["--pdb"] if self.pdb else [])]
        if fail_fast or self.max_failures:
            added.append(f"--maxfail={1 if fail_fast else self.max_failures}")
        for flag, expression in ("-k", self.keywords), ("-m", self.marks):
            if expression:
                texts = [text for text in (_last_value(flag, args[:end]), expression[0]) if text.strip()]
                added.append(f"{flag}={' and '.join(f'({text})' for text in texts)}")
        return [*args[:end], *added, *args[end:]]


def _last_value(flag: str, args: list[str]) -> str:
    value = ""
    for word, following in zip(args, [*args[1:], ""]):
        # Switches may share its dash, as in `-vk name`.
        rest = word[1:].lstrip("lqsvx") if word.startswith("-") else ""
        if rest.startswith(flag[1]):
            value = rest[1:].lstrip("=") if rest[1:] else following
    return value


def _holds(tree: list[Any], has: Callable[[str, Any], bool]) -> bool:
    operator, *operands = tree
    if operator == "name":
        return has(*operands)
    values = [_holds(operand, has) for operand in operands]
    return {"and": all(values), "or": any(values), "not": not any(values)}[operator]
