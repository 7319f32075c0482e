"""The reports that a command's flags and surroundings ask for."""

from __future__ import annotations

from minibuild.cli.session import Session
from minibuild.errors import MinibuildError
from minibuild.execution.results import Summary


class Reports:
    def __init__(self, session: Session) -> None:
        self.need_details = False

    def write(self, summary: Summary, exit_code: int, error: MinibuildError | None = None) -> None:
        pass
