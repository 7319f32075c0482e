"""Has uv download a version of Python that this machine lacks."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records

_RETRY_SECONDS = 3600
_IMPATIENT = {"UV_HTTP_CONNECT_TIMEOUT": "5", "UV_HTTP_RETRIES": "0"}
"""A machine without a network must get to its fallback quickly."""


class PythonDownloads:
    def __init__(
        self, allowed: bool, workspace: str, environ: Mapping[str, str], memos: Records, inform: Callable[[str], None]
    ) -> None:
        self._allowed = allowed
        self._workspace = workspace
        self._environ = environ
        self._memos = memos
        self._inform = inform

    def fetch(self, version: str) -> str:
        """Puts it among uv's installations, unless downloads are off. Returns why that failed, if it did."""
        settings = {name: value for name, value in self._environ.items() if name.upper().startswith("UV_")}
        if not self._allowed or settings.get("UV_PYTHON_DOWNLOADS", "").lower() in ("never", "manual", "false", "0"):
            return ""
        key = hash_value(("python download", version, self._workspace, sorted(settings.items())))
        tried, problem = self._memos.read_json(key) or (0, "")
        if not (problem and 0 <= time.time() - tried < _RETRY_SECONDS):
            self._inform(f"Asking uv for Python {version}.")
            problem = self._ask_uv(version)
            self._memos.write_json(key, (time.time(), problem))
        return str(problem)

    def _ask_uv(self, version: str) -> str:
        import subprocess
        import tempfile

        from uv import find_uv_bin

        # `uv python install` would download even where uv's settings allow that only on the user's own command.
        command = ["venv", "--quiet", "--color=never", "--no-project", f"--python={version}"]
        try:
            with tempfile.TemporaryDirectory() as scratch:
                done = subprocess.run(
                    [find_uv_bin(), *command, f"{scratch}/venv"],
                    cwd=self._workspace,
                    env=_IMPATIENT | dict(self._environ.items()),
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    check=False,
                )
        except OSError as error:
            return f"uv did not start: {error}"
        said = done.stderr.rpartition("error: ")[2].strip().partition("\n")[0]
        return f"uv could not download it: {said}" if done.returncode else ""
