"""`_repo_mapping`: how a runfiles library turns the name that a module gives a repository into a folder.

Release 0.1.0 gave each folder the repository's plain name, so that name links to it.
"""

from __future__ import annotations

from minibuild.actions.artifacts import NO_RUNFILES, REPO_MAPPING, File, Origin, Placement, Runfiles, Symlink, Text
from minibuild.actions.depsets import gather
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.loading.repo_names import plain_links
from minibuild.starlark import Depset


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
            links = plain_links(present | {main})
            lines = {
                f"{folders.get(source, source)},{apparent},{folders.get(target, target) or main}\n"
                for source in present
                for apparent, target in self._workspace.repository(source).mapping.items()
                if apparent and target in present
                # Code that was imported through a link finds itself in a repository of the link's name.
                for folders in ({}, {to: link for link, to in links.items()} if source in links.values() else {})
            }
            origins: dict[str, Origin] = {link: Symlink(to) for link, to in links.items()}
            origins[REPO_MAPPING] = Text("".join(sorted(lines)))
            owner = Label(PackageId(MAIN, ""), REPO_MAPPING)
            placements = [Placement(path, File(owner, path, "", main, origin)) for path, origin in origins.items()]
            self._known[present] = Runfiles(root_symlinks=Depset(placements))
        return self._known[present]


def _repository_of(file: File) -> tuple[str, ...]:
    return (file.owner.repo_name,) if file.short_path[0] == "." and file.owner.repo_name else ()
