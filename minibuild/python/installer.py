"""Has uv install one pinned distribution into the cache, or resolve one that no lock pins."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
import subprocess
import threading
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from urllib.parse import urlsplit

from uv import find_uv_bin

from minibuild.cache import files, integrity
from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.cache.disk_space import is_full
from minibuild.errors import BuildError, MachineError
from minibuild.python.distributions import SITE, Dependency, Distribution, find_intact, write_receipt
from minibuild.python.edits import Edits, WheelEditor, header_values, rewrite_record
from minibuild.python.indexes import uv_settings
from minibuild.python.interpreter import Interpreter
from minibuild.python.locks import ONLY_INDEX, Option, Pin, local_path
from minibuild.python.scripts import python_body

Item = TypeVar("Item")

_AT_ONCE = 8
_INSTALLER_NOTES = ("REQUESTED", "direct_url.json", "uv_build.json", "uv_cache.json")
"""These files record where and when it was installed, which must not affect a cache key."""
_MAX_LINES_SHOWN = 25


def uv_program() -> str:
    try:
        return find_uv_bin()
    except FileNotFoundError:
        raise MachineError("the program of the package uv is missing", hint="install minibuild again") from None


def shortened(complaint: str) -> str:
    lines = [line for line in complaint.splitlines() if line.strip()]
    if len(lines) > _MAX_LINES_SHOWN:
        lines[5 : 6 - _MAX_LINES_SHOWN] = ["..."]
    return "\n".join(lines)


class Installer:
    def __init__(self, environ: Mapping[str, str], editor: WheelEditor) -> None:
        self._program = uv_program()
        self._environ = environ
        self._editor = editor
        self._running: set[subprocess.Popen[str]] = set()
        self._starting = threading.Lock()
        self._stopped = False

    def for_each(self, work: Callable[[Item], None], items: Iterable[Item]) -> None:
        """Works on several at once. If that is interrupted, no process is left running."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                list(pool.map(work, items))
            except BaseException:
                with self._starting:
                    self._stopped = True
                    for process in list(self._running):
                        process.kill()
                raise

    def install(
        self, pin: Pin, options: Sequence[Option], edits: Edits, interpreter: Interpreter, folder: str, is_local: bool
    ) -> Distribution:
        """Installs atomically. If another command is installing the same distribution, waits for it.

        `is_local` says that it may come from a file on this machine, of which uv could have cached an older build.
        """
        try:
            with files.locked(folder + ".lock"):
                if found := find_intact(folder, interpreter):
                    return found
                with integrity.building(folder) as draft:
                    made = self._fill(draft, pin, options, edits, interpreter, is_local)
                return made._replace(folder=folder)
        except OSError as error:
            if is_full(error):  # That is no fault of the distribution, and its tests have not failed to build.
                raise
            raise _failure("install", pin, interpreter, str(error)) from None

    def resolve(self, pins: Sequence[Pin], options: Sequence[Option], interpreter: Interpreter) -> str:
        """Returns the text of a lock for some requirements and all that they need."""
        lines = (
            re.sub(r"^[\w.-]+", rf"\g<0>[{','.join(pin.extras)}]" if pin.extras else r"\g<0>", pin.requirement)
            for pin in pins
        )
        command = ["compile", "-", "--no-header", "--no-annotate", "--no-strip-extras"]
        return self._uv(command, "\n".join(lines), pins[0], options, interpreter)

    def _fill(
        self, draft: str, pin: Pin, options: Sequence[Option], edits: Edits, interpreter: Interpreter, is_local: bool
    ) -> Distribution:
        # Links to uv's own cache would let damage to one copy spread to the others.
        command = ["install", "--no-deps", "--link-mode=copy", f"--prefix={draft}/data"]
        command += ["--no-cache"] if is_local else []
        if pin.files:
            files.write_atomically(listing := f"{draft}/pylock.toml", _pylock(pin).encode())
            self._uv([*command, "-r", listing], "", pin, options, interpreter)
            os.unlink(listing)
        else:
            command += ["--require-hashes"] if pin.hashes else []
            line = " ".join([pin.requirement, *(f"--hash={value}" for value in pin.hashes)])
            self._uv([*command, "-r", "-"], line, pin, options, interpreter)
        _arrange(draft)
        metadata = _metadata_folder(draft)
        if metadata is None:
            raise _failure("install", pin, interpreter, "it has no metadata")
        _drop_notes(metadata)
        try:
            for patch in [patch for patch in edits.patches if patch.fits(metadata)]:
                self._editor.patch(patch, f"{draft}/{SITE}")
            # A patch may change what it requires, and an exclusion may remove the file that says so.
            requires = _dependencies(metadata, pin, interpreter)
            if any(edits):
                rewrite_record(metadata, self._prune(draft, edits))
        except BuildError as error:
            if error.location:
                raise
            raise _failure("install", pin, interpreter, f"{error.message}\n{error.hint or ''}") from None
        made = Distribution(draft, _digest(draft), requires)
        integrity.backdate(draft)  # Before compiling too, since bytecode records the time of its source.
        # Many distributions hold templates and samples that do not compile, so the status means nothing.
        compile_all = ["-I", "-S", "-W", "ignore", "-m", "compileall", "-qq", f"{draft}/{SITE}"]
        self._run([interpreter.base_executable, *compile_all], "", {})
        integrity.backdate(draft)
        write_receipt(draft, interpreter, made.digest, made.requires)
        return made

    def _prune(self, draft: str, edits: Edits) -> list[str]:
        """Removes the excluded files of site-packages, and returns the others."""
        kept = []
        for path, entry in files.walk(f"{draft}/{SITE}"):
            if any(self._editor.matches(f"{SITE}/{path}", pattern) for pattern in edits.excludes_for(path)):
                os.unlink(entry.path)
            else:
                kept.append(path)
        # An emptied folder would still import, as a namespace package.
        for folder, _, _ in os.walk(f"{draft}/{SITE}", topdown=False):
            if folder != f"{draft}/{SITE}" and not os.listdir(folder):
                os.rmdir(folder)
        return kept

    def _uv(self, command: list[str], line: str, pin: Pin, options: Sequence[Option], interpreter: Interpreter) -> str:
        arguments, env = uv_settings(options, self._environ)
        for name in ("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE", "UV_COMPILE_BYTECODE"):
            env.pop(name, None)  # The lock alone says what is installed.
        if ONLY_INDEX in dict(options) and not pin.hashes:  # An index in uv.toml could supply a stranger's package.
            env["UV_CONFIG_FILE"] = os.devnull
        common = ["--quiet", "--color=never", "--no-python-downloads", f"--python={interpreter.base_executable}"]
        status, out, err = self._run([self._program, "pip", *command, *common, *arguments], line + "\n", env)
        if status:
            raise _failure(command[0].replace("compile", "resolve"), pin, interpreter, err)
        return out

    def _run(self, argv: list[str], text: str, env: Mapping[str, str]) -> tuple[int, str, str]:
        pipe = subprocess.PIPE
        with self._starting:
            if self._stopped:
                raise InterruptedError
            # In a project's folder uv would apply that project's overrides.
            process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env=env, text=True, errors="replace"
            )
            self._running.add(process)
        with process:
            out, err = process.communicate(text)
        self._running.discard(process)
        if self._stopped:
            raise InterruptedError
        return process.returncode, out, err


def repack(distribution: Distribution) -> str:
    """Returns a wheel of a distribution's modules and metadata. uv does not keep the one that it downloaded."""
    metadata = _metadata_folder(distribution.folder)
    assert metadata
    tags = [tag.split("-") for tag in header_values(f"{metadata}/WHEEL", "Tag") or ["py3-none-any"]]
    tag = "-".join(".".join(dict.fromkeys(part)) for part in zip(*tags, strict=False))
    path = f"{distribution.folder}.wheel/{os.path.basename(metadata).removesuffix('.dist-info')}-{tag}.whl"
    temporary = files.temporary_beside(path)
    with open(files.create(temporary), "wb") as output, zipfile.ZipFile(output, "w") as wheel:
        for name, entry in sorted(files.walk(f"{distribution.folder}/{SITE}")):
            if "__pycache__/" not in name:
                wheel.write(entry.path, name)
    os.replace(temporary, path)
    return path


def _pylock(pin: Pin) -> str:
    """Returns a lock of one package, from which uv chooses the file that fits the interpreter."""
    name, _, version = pin.requirement.partition("==")
    lines = [
        'lock-version = "1.0"',
        'created-by = "minibuild"',
        "[[packages]]",
        f'name = "{name}"',
        f'version = "{version}"',
    ]
    for url, digest in pin.files:
        kind, _, value = digest.partition(":")
        lines.append("[[packages.wheels]]" if urlsplit(url).path.endswith(".whl") else "[packages.sdist]")
        path = local_path(url)
        lines.append(f"path = {json.dumps(path, ensure_ascii=False)}" if path else f"url = {json.dumps(url)}")
        lines.append(f"hashes = {{ {json.dumps(kind)} = {json.dumps(value)} }}" if digest else "hashes = {}")
    return "\n".join(lines)


def _failure(verb: str, pin: Pin, interpreter: Interpreter, detail: str) -> BuildError:
    version = "{}.{}".format(*interpreter.version)
    return BuildError(f"cannot {verb} {pin.requirement} for Python {version}", pin.location, shortened(detail))


def _arrange(draft: str) -> None:
    """Turns the prefix in `data` into rules_python's layout."""
    os.mkdir(f"{draft}/{SITE}")
    for site in {os.path.realpath(path) for path in glob.glob(f"{glob.escape(draft)}/data/lib*/*/{SITE}")}:
        for name in os.listdir(site):
            shutil.move(f"{site}/{name}", f"{draft}/{SITE}")
    files.remove(f"{draft}/data/.lock")
    if os.path.isdir(f"{draft}/data/bin"):
        os.rename(f"{draft}/data/bin", f"{draft}/bin")
        for _, entry in files.walk(f"{draft}/bin"):
            if (body := python_body(entry.path)) is not None:
                with open(entry.path, "wb") as script:
                    script.write(b"#!/usr/bin/env python3\n" + body)


def _metadata_folder(folder: str) -> str | None:
    return next(iter(glob.glob(f"{glob.escape(folder)}/{SITE}/*.dist-info")), None)


def _drop_notes(metadata: str) -> None:
    """Also drops what lies outside site-packages from RECORD, whose paths to it no longer hold."""
    for name in _INSTALLER_NOTES:
        files.remove(f"{metadata}/{name}")
    gone = (b"../", *(os.fsencode(f"{os.path.basename(metadata)}/{name},") for name in _INSTALLER_NOTES))
    with open(f"{metadata}/RECORD", "rb") as record:
        kept = [line for line in record if not line.startswith(gone)]
    files.write_atomically(f"{metadata}/RECORD", b"".join(kept))


def _dependencies(metadata: str, pin: Pin, interpreter: Interpreter) -> list[Dependency]:
    try:
        return [Dependency.parse(line) for line in header_values(f"{metadata}/METADATA", "Requires-Dist")]
    except ValueError as error:
        raise _failure("install", pin, interpreter, str(error)) from None


def _digest(folder: str) -> Digest:
    found = []
    for path, entry in files.walk(folder):
        with open(entry.path, "rb") as file:
            pieces = [hash_bytes(piece) for piece in iter(lambda: file.read(1 << 22), b"")]
        found.append((path, pieces, bool(entry.stat().st_mode & 0o100)))
    return hash_value(sorted(found))
