"""Why a sound target cannot be built here. A wildcard skips such a target, and naming it is an error."""

from __future__ import annotations

from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label
from minibuild.loading.repo_names import plain_name

LEAVE_TO_BAZEL = 'leave it to Bazel: add tags = ["bazel-only"], and pass --test_tag_filters=-bazel-only'


def how_to_supply(repository: str) -> str:
    return f'supply it under [repositories] in minibuild.toml: {plain_name(repository)} = {{ path = "FOLDER" }}'


class UnreadablePackage(BuildError):
    """A BUILD file needs what minibuild lacks. Nobody knows which tests it has, so no wildcard can skip them."""


class Unsupported(BuildError):
    unknown: object = None
    """The opaque value that was needed. A builtin that only computes a value returns it in place of failing."""

    def __init__(self, reason: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(reason, location, hint)
        self.path: tuple[Label, ...] = ()
        """From the target that was asked for to the one that is unsupported."""

    @property
    def advice(self) -> str:
        """The last line of the hint. It says what to do, and is the same for all whom one obstacle keeps out."""
        return self.hint.splitlines()[-1] if self.hint else LEAVE_TO_BAZEL

    @property
    def skip_reason(self) -> str:
        return f"{self.message}; {self.advice}"

    def copy(self) -> Unsupported:
        return Unsupported(self.message, self.location, self.hint)

    def reached_from(self, label: Label) -> Unsupported:
        further = self.copy()
        further.path = (label, *self.path)
        return further

    def as_error(self) -> BuildError:
        if not self.path:
            return self
        lines = ["it needs " + " -> ".join(map(str, self.path[1:]))] if len(self.path) > 1 else []
        hint = "\n".join([*lines, self.hint] if self.hint else lines)
        return BuildError(f"{self.path[0]} cannot be built: {self.message}", self.location, hint)
