"""The caller's environment, with a note of which variables a command asked for."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping

from minibuild.cache.digest import hash_value


class WatchedEnviron(Mapping[str, str]):
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._asked: set[str] = set()

    def __getitem__(self, name: str) -> str:
        value = self._environ.get(name)  # First, so that a name of the wrong type, as `os` tries, is never noted.
        self._asked.add(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._environ)

    def __len__(self) -> int:
        return len(self._environ)

    def items(self) -> ItemsView[str, str]:
        """Handing all of it to a helper program is not asking. What comes of that is checked in other ways."""
        return self._environ.items()

    def answers(self) -> dict[str, str]:
        """Values may be secrets, so these are their digests."""
        return {name: hash_value(self._environ.get(name)) for name in self._asked}

    def still_gives(self, answers: Mapping[str, str]) -> bool:
        return all(hash_value(self.get(name)) == digest for name, digest in answers.items())
