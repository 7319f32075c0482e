"""`_repo_mapping`: how a runfiles library turns the name that a module gives a repository into a folder."""

from __future__ import annotations

from minibuild.actions.artifacts import NO_RUNFILES, File, Placement, Runfiles, Text
from minibuild.actions.depsets import gather
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.starlark import Depset

_NAME = "_repo_mapping"


class RepoMappings:
    def __init__(self, environment: AnalysisEnvironment) -> None:
        self.repositories_in = gather(_repository_of)
        """Gives the repositories, other than the main one, that have files in a depset."""
        self._workspace = environment.loader.workspace
        self._known: dict[frozenset[str], Runfiles] = {}

    def for_program(self, runfiles: Runfiles) -> Runfiles:
        """Names only the repositories that the program has files of, so that declaring another changes no key."""
        if not self._workspace.uses_modules:
            return NO_RUNFILES
        present = self.repositories_in(runfiles.files) | {MAIN}
        if present not in self._known:
            main = self._workspace.name
            lines = sorted(
                f"{source},{apparent},{target or main}\n"
                for source in present
                for apparent, target in self._workspace.repository(source).mapping.items()
                if apparent and target in present
            )
            file = File(Label(PackageId(MAIN, ""), _NAME), _NAME, "", main, Text("".join(lines)))
            self._known[present] = Runfiles(root_symlinks=Depset([Placement(_NAME, file)]))
        return self._known[present]


def _repository_of(file: File) -> tuple[str, ...]:
    return (file.owner.repo_name,) if file.short_path[0] == "." and file.owner.repo_name else ()
