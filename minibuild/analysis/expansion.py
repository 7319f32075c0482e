"""`$(location ...)` and Make variables in the strings of attributes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from minibuild.actions.artifacts import File
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.labels import Label

_REFERENCE = re.compile(r"\$(\([^)]*\)|\{[^}]*\}|\w+|.?)", re.DOTALL)
_PATH_OF = {
    "execpath": attrgetter("path"),
    "rootpath": attrgetter("short_path"),
    "rlocationpath": attrgetter("runfiles_path"),
}
_MAX_DEPTH = 10


class Expander:
    def __init__(
        self,
        context: RuleContext,
        location_means: str = "execpath",
        variables: Mapping[str, Callable[[], str]] = {},
        targets: Sequence[AnalysedTarget] = (),
    ) -> None:
        """Labels may name `targets`, besides the rule's own dependencies and outputs."""
        self._targets = {target.label: target for target in targets}
        self._context = context
        self._path_of = {**_PATH_OF, "location": _PATH_OF[location_means]}
        self._variables = variables
        """The rule's own, such as `$@`. They are functions since asking for one can be an error."""

    def expand(self, text: str, attribute: str) -> str:
        try:
            return self._expand(text, 0)
        except BuildError as error:
            error.message = f"in attribute '{attribute}': {error.message}"
            raise

    def words(self, texts: Sequence[str], attribute: str) -> tuple[str, ...]:
        """Expands each text, then splits it as a shell would."""
        place = f"in attribute '{attribute}': "
        return tuple(word for text in texts for word in split_words(self.expand(text, attribute), place))

    def _expand(self, text: str, depth: int) -> str:
        if depth > _MAX_DEPTH:
            raise BuildError(f"a Make variable refers to itself in '{text}'")
        return _REFERENCE.sub(lambda match: self._replace(match[1], depth), text) if "$" in text else text

    def _replace(self, reference: str, depth: int) -> str:
        if reference == "$":
            return "$"
        if reference.startswith("(") and reference.endswith(")"):
            name = reference[1:-1]
        elif reference in ("@", "<", "^"):
            name = reference
        else:
            raise BuildError(f"'${reference}' is not a Make variable", hint="write $$ for a literal $, or $(NAME)")
        function, space, argument = name.partition(" ")
        if space:
            return self.paths(function, argument.strip())
        if name in self._variables:
            return self._variables[name]()
        value = self._context.make_variables.get(name)
        if value is None and name.removesuffix("s") in self._path_of:
            raise BuildError(f"$({name}) needs a label", hint=f"write $({name} :target)")
        if value is None:
            hint = did_you_mean(name, self._variables) or f"pass --define={name}=..., or write $$({name}) for the shell"
            raise BuildError(f"$({name}) is not defined", hint=hint)
        return self._expand(value, depth + 1)

    def paths(self, function: str, argument: str) -> str:
        path_of = self._path_of.get(function.removesuffix("s"))
        if path_of is None:
            hint = did_you_mean(function, self._path_of) or f"write $$({function} ...) for the shell"
            raise BuildError(f"$({function}) is not a function", hint=hint)
        label = self._context.rule.package.label(argument)
        files = self._files_of(label)
        if files is None:
            places = [name for name in ("data", "srcs", "tools") if name in self._context.rule.rule_class.attributes]
            hint = f"add it to {' or '.join(places)}"
            raise BuildError(f"$({function}) names {label}, which is not a dependency", hint=hint)
        if not files:
            raise BuildError(f"$({function}) names {label}, which has no files")
        if len(files) > 1 and not function.endswith("s"):
            raise BuildError(f"$({function}) names {label}, which has {len(files)} files", hint=f"use $({function}s)")
        # A bare name would be looked up on PATH if it stood first in a command.
        paths = sorted({path if "/" in path else f"./{path}" for path in map(path_of, files)})
        return " ".join(shlex.quote(path) if re.search(r"""[\s'"$]""", path) else path for path in paths)

    def _files_of(self, label: Label) -> list[File] | None:
        context = self._context
        if label in context.outputs:
            return [context.outputs[label]]
        target = context.dependencies.get(label) or self._targets.get(label)
        if target is None:
            return None
        if target.program and ("srcs", label) not in context.all_labels():
            return [target.program.executable]
        return target.files.to_list()


def split_words(text: str, place: str = "") -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BuildError(f"{place}cannot split {text!r}: {str(error).lower()}") from None
