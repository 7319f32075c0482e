"""The files of a git revision, in a folder of the cache. The user's checkout, index and references are only read."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

from minibuild.cache import files
from minibuild.cache.digest import hash_value
from minibuild.errors import MachineError, UsageError
from minibuild.loading.project.snapshot import PER_REPOSITORY_VARIABLES

_SUBMODULE_MODE = "160000"
_PLAIN = ("core.sparseCheckout=false", "core.fsmonitor=false", "core.splitIndex=false", "core.hooksPath=/dev/null")


class Checkout:
    def __init__(self, folder: str, environ: Mapping[str, str]) -> None:
        self._environ = {name: value for name, value in environ.items() if name not in PER_REPOSITORY_VARIABLES}
        self.top = folder
        found = self._git("rev-parse", "--show-toplevel")
        if found.returncode:
            raise UsageError(f"--changed_since needs a git checkout: {_complaint(found)}")
        self.top = os.path.realpath(found.stdout.removesuffix("\n"))

    def commit(self, revision: str) -> str:
        """With three dots at its end, a revision stands for the commit at which HEAD left it."""
        name = revision.removesuffix("...")
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        problem = f"git has no commit '{name}' in this checkout"
        hint = "a branch of another clone needs a fetch, and the remote's name, as in origin/main"
        if not found.returncode and name != revision:
            found = self._git("merge-base", found.stdout.strip(), "HEAD")
            problem, hint = f"git finds no commit that '{name}' and HEAD share", "leave out the three dots"
        if not found.returncode:
            return found.stdout.strip()
        if self._git("rev-parse", "--is-shallow-repository").stdout.strip() == "true":
            hint = "this clone is shallow: run `git fetch --unshallow`, or have CI clone all of the history"
            hint += "\n(`fetch-depth: 0` in GitHub Actions, `GIT_DEPTH: 0` in GitLab)"
        raise UsageError(problem, hint=hint)

    def is_tracked(self, path: str) -> bool:
        return not self._git("--literal-pathspecs", "ls-files", "--error-unmatch", "--", path).returncode

    def export(self, commit: str, tree: str, indexes: str) -> None:
        """Brings `tree` to hold a commit. With an index of its own, git writes only what differs from last time."""
        for folder in (tree, indexes):
            os.makedirs(folder, exist_ok=True)
        index = f"{indexes}/{hash_value(tree)}"
        files.remove(f"{index}.lock")  # The caller holds a lock of ours, so this one was left by a killed git.
        there = {"GIT_INDEX_FILE": index, "GIT_WORK_TREE": tree}
        for attempt in ("patch", "afresh"):
            done = self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit, **there)
            if not done.returncode and not (done := self._git("clean", "-ffdxq", **there)).returncode:
                break
            if attempt == "afresh":
                raise MachineError(f"git cannot write out {commit[:12]}: {_complaint(done)}")
            files.remove(index)
        for line in self._git("ls-files", "--stage", "--full-name", "-z", **there).stdout.split("\0"):
            if line.startswith(_SUBMODULE_MODE):
                facts, _, path = line.partition("\t")
                self._export_submodule(path, facts.split()[1], f"{tree}/{path}", indexes)

    def _export_submodule(self, path: str, commit: str, tree: str, indexes: str) -> None:
        """One that lacks the commit is left empty, so that all its files count as new."""
        try:
            inner = Checkout(f"{self.top}/{path}", self._environ)
            inner.export(inner.commit(commit), tree, indexes)
        except (UsageError, MachineError):
            files.remove(tree)
            files.remove(f"{indexes}/{hash_value(tree)}")

    def _git(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command = ["git", "-C", self.top, *(word for setting in _PLAIN for word in ("-c", setting)), *arguments]
        try:
            return subprocess.run(
                command,
                env=self._environ | variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="surrogateescape",
                text=True,
            )
        except OSError as error:
            raise MachineError(f"--changed_since needs git, which cannot be run: {error.strerror}") from None


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    return done.stderr.strip().removeprefix("fatal: ").replace("\n", "\n  ")
