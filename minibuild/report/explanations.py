"""The file of --explain=FILE, with every reason on a line of its own."""

from __future__ import annotations

from minibuild.execution.events import Event, Explained


class ExplanationFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._write("w", "")

    def __call__(self, event: Event) -> None:
        if isinstance(event, Explained):
            self._write("a", "".join(f"{event.what}: {reason}\n" for reason in event.reasons))

    def _write(self, mode: str, text: str) -> None:
        with open(self._path, mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
