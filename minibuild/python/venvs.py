"""Builds the virtual environment for one set of packages, laid out as pip would. All programs with that set share it.

    bin/                            the interpreter, and the packages' scripts
    lib/pythonX.Y/site-packages/    the files of every distribution, with minibuild's own
    share/, ...                     the distributions' data
    packages.json                   how to add the interpreter's own packages
    seal                            the stamps of all that is not a hard link

Files of distributions are hard links, so a library that looks beside its real path finds its neighbours. The rest are
symbolic links to the runtime, and to the user's own environment.

A program is a link to this folder with a file beside the link. Python does not resolve links when it starts, so the
link that it was started through tells it which program it is.
"""

from __future__ import annotations

import json
import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files, integrity
from minibuild.cache.digest import hash_bytes, hash_value
from minibuild.cache.signatures import stamp
from minibuild.python.distributions import SITE, Distribution, renew_receipt
from minibuild.python.installed import InstalledPackages
from minibuild.python.interpreter import Interpreter
from minibuild.python.runtime import startup_file
from minibuild.python.scripts import python_body, with_launcher

_SEAL = "seal"


class VenvRecipe(NamedTuple):
    interpreter: Interpreter
    runtime: str
    distributions: Sequence[Distribution]
    """Where two have the same file, the first one's is kept."""
    own: InstalledPackages
    fallback_pytest: str | None
    """The folder that supplies pytest to a test that has none."""

    @property
    def site(self) -> str:
        return f"lib/{self.interpreter.library_name}/{SITE}"

    def name(self) -> str:
        own = (self.own.description(), self.own.links, [(name, hash_bytes(body)) for name, body in self.own.scripts])
        return hash_value((self.runtime, [each.folder for each in self.distributions], own, self.fallback_pytest))

    def sources(self) -> list[str]:
        """Differs once a distribution has been installed again, which leaves the hard links on its old files."""
        return [stamp(f"{each.folder}/{SITE}") for each in self.distributions]


def ensure_venv(recipe: VenvRecipe, path: str) -> None:
    """Builds it if it is absent or damaged."""
    if not _is_intact(recipe, path):
        with files.locked(path + ".lock"):
            if not _is_intact(recipe, path):  # Another command may have built it while this one waited.
                with integrity.building(path) as draft:
                    _VenvBuilder(recipe, draft).build()
                for distribution in recipe.distributions:
                    renew_receipt(distribution.folder, recipe.interpreter)


def _is_intact(recipe: VenvRecipe, path: str) -> bool:
    """A hard-linked file is its distribution's to verify. Replacing, adding or removing one changes its folder."""
    try:
        sources, top, stamps = marshal.loads(files.read(f"{path}/{_SEAL}"))
        unchanged = all(stamp(f"{path}/{name}") == known for name, known in stamps.items())
        return unchanged and sources == recipe.sources() and top == sorted(os.listdir(path))
    except (OSError, ValueError, EOFError, TypeError, AttributeError):
        return False


class _VenvBuilder:
    def __init__(self, recipe: VenvRecipe, root: str) -> None:
        self._recipe = recipe
        self._root = root
        self._taken = {"", _SEAL}
        self._folders = {""}
        self._written: list[str] = []

    def build(self) -> None:
        recipe, site = self._recipe, self._recipe.site
        sources = recipe.sources()
        startup, _ = startup_file(recipe.interpreter)
        for name in ("pyvenv.cfg", "start.py", "bytecode", f"{site}/_minibuild", f"{site}/{startup}"):
            self._symlink(name, f"{recipe.runtime}/{name}")
        for name in ("python", "python3", "python{}.{}".format(*recipe.interpreter.version)):
            self._symlink(f"bin/{name}", recipe.interpreter.base_executable)
        if recipe.fallback_pytest:
            self._symlink("lent", recipe.fallback_pytest)
        self._write("packages.json", json.dumps(recipe.own.description()).encode())
        for distribution in recipe.distributions:
            self._add(distribution.folder)
        for name, body in recipe.own.scripts:
            self._write(f"bin/{name}", with_launcher(body), 0o755)
        for name, target in recipe.own.links:
            self._symlink(name, target)

        # Outside a sandbox, Python may add bytecode, which it checks itself.
        sealed = [name for name in (*self._folders, *self._written) if name and not name.endswith("__pycache__")]
        for name in sealed:
            os.utime(f"{self._root}/{name}", ns=(integrity.LONG_AGO_NS,) * 2)
        stamps = {name: stamp(f"{self._root}/{name}") for name in sealed}
        seal = marshal.dumps((sources, sorted([_SEAL, *os.listdir(self._root)]), stamps))
        files.write_atomically(f"{self._root}/{_SEAL}", seal)

    def _add(self, distribution: str) -> None:
        """Adds one distribution, and lists its scripts and data in its RECORD."""
        site, outside, record = self._recipe.site, [], None
        for name, path in _files_in(f"{distribution}/bin"):
            if (body := python_body(path)) is None:
                self._hard_link(f"bin/{name}", path)
            else:
                self._write(f"bin/{name}", with_launcher(body), 0o755)
            outside.append(f"bin/{name}")
        for name, path in _files_in(f"{distribution}/data"):
            self._hard_link(name, path)
            outside.append(name)
        for name, path in _files_in(f"{distribution}/{SITE}"):
            if outside and name.partition(".dist-info/")[2] == "RECORD" and name.count("/") == 1:
                record = name
            else:
                self._hard_link(f"{site}/{name}", path)
        if record:
            self._write(f"{site}/{record}", files.read(f"{distribution}/{SITE}/{record}") + self._rows(outside))

    def _rows(self, names: list[str]) -> bytes:
        import base64
        import csv
        import hashlib
        import io

        rows = csv.writer(text := io.StringIO(), lineterminator="\n")
        for name in names:
            with suppress(OSError), open(f"{self._root}/{name}", "rb") as file:
                checksum = hashlib.sha256()
                while chunk := file.read(1 << 22):
                    checksum.update(chunk)
                encoded = base64.urlsafe_b64encode(checksum.digest()).rstrip(b"=").decode()
                rows.writerow([f"../../../{name}", f"sha256={encoded}", file.tell()])
        return os.fsencode(text.getvalue())

    def _hard_link(self, name: str, source: str) -> None:
        if self._claim(name):
            try:
                os.link(source, f"{self._root}/{name}")
            except OSError:  # The file system has no hard links, or the file has too many.
                import shutil

                shutil.copy2(source, f"{self._root}/{name}")
                self._written.append(name)

    def _symlink(self, name: str, target: str) -> None:
        if self._claim(name):
            os.symlink(target, f"{self._root}/{name}")

    def _write(self, name: str, content: bytes, mode: int = 0o644) -> None:
        if self._claim(name):
            with open(files.create(f"{self._root}/{name}", mode), "wb") as file:
                file.write(content)
            self._written.append(name)

    def _claim(self, name: str) -> bool:
        """Makes the folders above a path. Returns False if the path is taken, or if a file stands in its way."""
        folder = name.rpartition("/")[0]
        if name in self._taken:
            return False
        if folder not in self._folders:
            if not self._claim(folder):
                return False
            os.mkdir(f"{self._root}/{folder}")
            self._folders.add(folder)
        self._taken.add(name)
        return True


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    if os.path.isdir(folder):
        yield from sorted((name, entry.path) for name, entry in files.walk(folder))
