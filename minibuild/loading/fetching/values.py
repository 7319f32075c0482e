"""The values through which a repository rule looks at the machine. Each look is noted as an input."""

from __future__ import annotations

import os
from collections.abc import Iterator

from minibuild.errors import BuildError
from minibuild.loading import probes
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.starlark import Value, method, to_repr
from minibuild.starlark.values import DictView


class Path(Value):
    type_name = "path"
    fields = ("basename", "dirname", "exists", "is_dir", "realpath")

    def __init__(self, text: str, own_folder: str, inputs: RuleInputs) -> None:
        if "\0" in text:
            raise BuildError(f"{text!r} is not a file's name")
        self.text = os.path.normpath(text)
        self._own_folder = own_folder
        self._inputs = inputs

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Path) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def is_own(self) -> bool:
        """Whether it is named as a part of the folder that is being filled."""
        return f"{self.text}/".startswith(f"{self._own_folder}/")

    @property
    def outside(self) -> str | None:
        """A name for it that outlasts the rule's folder. None for what the rule has made itself, which is no input."""
        if not self.is_own:
            return self.text
        real = os.path.realpath(self.text)
        return None if f"{real}/".startswith(f"{os.path.realpath(self._own_folder)}/") else real

    @property
    def basename(self) -> str:
        return os.path.basename(self.text)

    @property
    def dirname(self) -> Path | None:
        return None if self.text == "/" else self._at(os.path.dirname(self.text))

    @property
    def exists(self) -> bool:
        return self._probe("kind") != probes.ABSENT

    @property
    def is_dir(self) -> bool:
        return self._probe("kind") == probes.FOLDER

    @property
    def realpath(self) -> Path:
        return self._at(self._probe("realpath"))

    @method
    def get_child(self, *relative_paths: str) -> Path:
        return self._at(os.path.join(self.text, *relative_paths))

    @method
    def readdir(self, *, watch: str = "auto") -> list[Path]:
        if is_watched(watch):
            self._probe("names")
        try:
            return [self.get_child(name) for name in probes.names_of(self.text)]
        except OSError as error:
            raise BuildError(f"cannot list {self}: {error.strerror}") from None

    def _at(self, text: str) -> Path:
        return Path(text, self._own_folder, self._inputs)

    def _probe(self, question: str) -> str:
        outside = self.outside
        return self._inputs.ask(question, outside) if outside else probes.PROBES[question](self.text)


class EnvironView(DictView):
    """`os.environ`. A rule that looks up one variable depends on that one, and a rule that lists them on all."""

    def __init__(self, inputs: RuleInputs) -> None:
        self._inputs = inputs

    def as_dict(self) -> dict[str, str]:
        self._inputs.ask("variables")
        return dict(self._inputs.environ.items())

    def __getitem__(self, name: object) -> object:
        if (value := self.get(name)) is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_dict())

    def __len__(self) -> int:
        return len(self.as_dict())

    def __repr__(self) -> str:
        return to_repr(self.as_dict())

    @method
    def get(self, key: object, default: object = None) -> object:
        value = self._inputs.variable(key) if isinstance(key, str) else None
        return default if value is None else value


def is_watched(watch: str) -> bool:
    if watch not in ("auto", "yes", "no"):
        raise BuildError(f"watch must be 'auto', 'yes' or 'no', not '{watch}'")
    return watch != "no"
