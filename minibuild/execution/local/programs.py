"""Finds the Python programs among a command's inputs, by the links to their virtual environments."""

from __future__ import annotations

from typing import NamedTuple

from minibuild.actions.installations import Venv
from minibuild.execution.commands import ROOT, Command


class ProgramEnvironment(NamedTuple):
    venv: str
    """The path of its link in the command's tree."""
    wanted: Venv


def environments_of(command: Command) -> list[ProgramEnvironment]:
    links = {
        f"{prefix}/{entry.path}" if prefix else entry.path: entry.target_file.origin
        for prefix, runfiles in command.inputs.runfiles
        for entry in runfiles.root_symlinks.to_list()
    }
    return [ProgramEnvironment(path, origin) for path, origin in links.items() if isinstance(origin, Venv)]


def main_environment(command: Command) -> ProgramEnvironment | None:
    """Returns that of the program which the command starts. The others are tools or data."""
    return next((each for each in environments_of(command) if command.venv == f"{ROOT}/{each.venv}"), None)
