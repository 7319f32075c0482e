"""What a repository rule or a module extension has read, and whether all of that is still the same.

Each input is a question with its answer. Asking goes through `Sources` and the watched environment, so the build state
rests on the same answers, whether the rule has just run or its kept result was only checked.
"""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator, Mapping, Sequence

from minibuild.cache.digest import hash_bytes, hash_value
from minibuild.errors import BuildError
from minibuild.loading import probes
from minibuild.loading.calls import Host
from minibuild.loading.dependencies import text_of
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.sources import FileKind, Sources

_SET_BY_SHELLS = ("_", "OLDPWD", "PWD", "SHLVL")


class RuleInputs:
    def __init__(self, host: Host, sources: Sources) -> None:
        self.environ = _RuleEnviron(host)
        self.host = host._replace(environ=self.environ, read=self.read, path_of=self.path_of)
        """What is read through this counts as an input."""
        self.answers: dict[tuple[str, ...], str] = {}
        """In the order of asking, since a later question may arise only from an earlier answer."""
        self.roots = {host.workspace}
        """The folders of the user's own repositories that have been reached."""
        self.ran_programs = False
        self.is_complete = True
        """False if the result rests on something that cannot be asked again, such as a download that failed."""
        self._plain = host
        self._sources = sources

    @property
    def escapes_build_state(self) -> bool:
        """The build state knows variables only by name, and so would miss a new one."""
        return not self.is_complete or ("variables",) in self.answers

    def ask(self, *question: str) -> str:
        return self._note(question, self._answer(*question))

    def still_hold(self, answers: Sequence[tuple[Sequence[str], str]]) -> bool:
        """Stops at the first difference, so that it makes no repository that the rule may no longer need."""
        try:
            return all(self.ask(*question) == answer for question, answer in answers)
        except BuildError:
            return False  # If the rule still asks this, it reports the error in its place.

    def variable(self, name: str) -> str | None:
        self.ask("variable", name)
        return self.environ.get(name)

    def path_of(self, label: Label) -> str:
        path = self.ask("label", label.repo_name, label.package, label.name)
        if not path.startswith(f"{self.host.folder}/"):
            self.roots.add(path.removesuffix(f"/{label.path}"))
        return path

    def read(self, path: str) -> bytes:
        self.watch(path)
        data = self._plain.read(path)
        self.is_complete &= self.answers.get(("content", path)) == hash_bytes(data)
        return data

    def watch(self, path: str) -> None:
        if self.ask("kind", path) in (probes.FILE, probes.EXECUTABLE):
            self.ask("content", path)

    def which(self, program: str, search_path: str | None = None) -> str | None:
        """Relative folders of the path are passed over, as in Bazel."""
        folders = (self.variable("PATH") or "" if search_path is None else search_path).split(os.pathsep)
        candidates = (os.path.join(folder, program) for folder in folders if os.path.isabs(folder))
        return next((path for path in candidates if self.ask("kind", path) == probes.EXECUTABLE), None)

    def _note(self, question: tuple[str, ...], answer: str) -> str:
        self.answers.setdefault(question, answer)  # After a change in mid-run, the first answer makes it run again.
        return answer

    def _answer(self, kind: str, *about: str) -> str:
        if kind == "variable":
            return hash_value(self.environ.get(about[0]))  # It may be a secret.
        if kind == "variables":
            return hash_value(sorted(pair for pair in self.environ.items() if pair[0] not in _SET_BY_SHELLS))
        if kind == "repo_env":
            return hash_value((sorted(self.host.fetching.repo_env.items()), self.host.fetching.inherits_environ))
        if kind == "label":
            return self._plain.path_of(Label(PackageId(about[0], about[1]), about[2]))
        if kind == "content":
            return self._content(about[0])
        if kind == "entries":
            return hash_value(sorted((name, each.value) for name, each in self._sources.listing(about[0]).items()))
        if kind == "tree":
            return hash_value(list(self._tree(about[0])))
        return self._sources.probe(kind, about[0])

    def _content(self, path: str) -> str:
        self._sources.dependencies.add(text_of(path))
        try:
            return self._sources.blob(path).digest
        except OSError:
            self._sources.probe("stamp", path)
            return "unreadable"

    def _tree(self, root: str) -> Iterator[tuple[str, str]]:
        """Follows links, but into each folder only once."""
        pending, entered = [root], set()
        while pending:
            folder = pending.pop()
            yield folder, ""
            if (real := os.path.realpath(folder)) not in entered:
                entered.add(real)
                for name, kind in sorted(self._sources.listing(folder).items()):
                    if kind is FileKind.FILE:
                        yield f"{folder}/{name}", self._content(f"{folder}/{name}")
                    else:
                        pending.append(f"{folder}/{name}")


class _RuleEnviron(Mapping[str, str]):
    """The caller's environment, beneath --repo_env."""

    def __init__(self, host: Host) -> None:
        self._caller = host.environ
        self._fetching = host.fetching

    def __getitem__(self, name: str) -> str:
        if name in self._fetching.repo_env:
            value = self._fetching.repo_env[name]
        else:
            value = self._caller.get(name) if self._inherits(name) else None
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.items())

    def __len__(self) -> int:
        return len(self.items())

    def items(self) -> ItemsView[str, str]:
        """Asks the caller's environment for no variable by name, so that the build state does not rest on all."""
        inherited = {name: value for name, value in self._caller.items() if self._inherits(name)}
        merged = {**inherited, **self._fetching.repo_env}
        return {name: value for name, value in merged.items() if value is not None}.items()

    def _inherits(self, name: str) -> bool:
        return self._fetching.inherits_environ or name == "PATH"
