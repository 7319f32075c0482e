"""`repository_ctx`: what a repository rule can do. It reads anywhere, writes in its own folder, and runs nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from minibuild.cache import files
from minibuild.errors import BuildError
from minibuild.loading.calls import Host
from minibuild.loading.fetching.recipes import Patch
from minibuild.loading.fetching.tree import ConfinedFolder
from minibuild.loading.fetching.urls import Credentials, checked_download, file_name
from minibuild.loading.labels import Label
from minibuild.loading.opaque import require_known
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import MISSING, Struct, Value, method, type_name

_SUPPLY = "minibuild.toml can supply the repository"
_RUNNING_PROGRAMS = ("execute", "execute_wasm", "load_wasm", "which")
_LACKING = ("rename", "repo_metadata")


class Path(Value):
    type_name = "path"
    fields = ("basename", "dirname", "exists", "is_dir", "realpath")

    def __init__(self, text: str) -> None:
        if "\0" in text:
            raise BuildError(f"{text!r} is not a file's name")
        self.text = os.path.normpath(text)

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Path) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def basename(self) -> str:
        return os.path.basename(self.text)

    @property
    def dirname(self) -> Path | None:
        return None if self.text == "/" else Path(os.path.dirname(self.text))

    @property
    def exists(self) -> bool:
        return os.path.exists(self.text)

    @property
    def is_dir(self) -> bool:
        return os.path.isdir(self.text)

    @property
    def realpath(self) -> Path:
        return Path(os.path.realpath(self.text))

    @method
    def get_child(self, *relative_paths: str) -> Path:
        return Path(os.path.join(self.text, *relative_paths))

    @method
    def readdir(self, *, watch: str = "auto") -> list[Path]:
        try:
            return [self.get_child(name) for name in sorted(os.listdir(self.text))]
        except OSError as error:
            raise BuildError(f"cannot list {self}: {error.strerror}") from None


class RepositoryContext(Value):
    type_name = "repository_ctx"
    fields = ("attr", "name", "original_name", "os", "workspace_root")

    def __init__(self, name: str, attr: Struct, folder: str, host: Host) -> None:
        self.name = self.original_name = name
        self.attr = attr
        system, machine = "mac os x" if sys.platform == "darwin" else sys.platform, os.uname().machine
        architecture = "amd64" if (system, machine) == ("linux", "x86_64") else machine.replace("arm64", "aarch64")
        self.os = Struct({"name": system, "arch": architecture, "environ": dict(host.environ)})
        self.workspace_root = Path(host.workspace)
        self._tree = ConfinedFolder(folder)
        self._host = host

    def attribute(self, name: str) -> object:
        if name in _RUNNING_PROGRAMS:
            reason = (
                f"@{self.name} needs repository_ctx.{name}, and minibuild does not run programs for repository rules"
            )
            raise Unsupported(reason, hint=_SUPPLY)
        found = super().attribute(name)
        if found is MISSING and name in _LACKING:
            raise Unsupported(f"@{self.name} needs repository_ctx.{name}, which minibuild lacks", hint=_SUPPLY)
        return found

    @method
    def getenv(self, name: str, default: str | None = None) -> str | None:
        return self._host.environ.get(name, default)

    @method
    def path(self, path: object) -> Path:
        require_known(path)
        if isinstance(path, Label):
            return Path(self._host.path_of(path))
        if not isinstance(path, (str, Path)):
            raise BuildError(f"expected a string, a label or a path, but got a value of type {type_name(path)}")
        return Path(os.path.join(self._tree.root, str(path)))

    @method
    def read(self, path: object, *, watch: str = "auto") -> str:
        return self._bytes(path).decode(errors="surrogateescape")

    @method
    def file(self, path: object, content: str = "", executable: bool = True, legacy_utf8: bool = False) -> None:
        require_known(content)
        self._tree.write(self._own(path), content.encode(errors="surrogateescape"), executable)

    @method
    def template(
        self,
        path: object,
        template: object,
        substitutions: dict[str, str] | None = None,
        executable: bool = True,
        *,
        watch_template: str = "auto",
    ) -> None:
        text = self.read(template)
        for old, new in (substitutions or {}).items():
            text = text.replace(old, new)
        self.file(path, text, executable)

    @method
    def symlink(self, target: object, link_name: object) -> None:
        destination, link = self.path(target).text, self._own(link_name)
        if self._holds(destination):  # The folder is about to get another name.
            destination = os.path.relpath(destination, os.path.dirname(f"{self._tree.root}/{link}"))
        self._tree.link(link, destination)

    @method
    def delete(self, path: object) -> bool:
        return self._tree.delete(self._own(path))

    @method
    def download(
        self,
        url: str | Sequence[str],
        output: object = "",
        sha256: str = "",
        executable: bool = False,
        allow_fail: bool = False,
        canonical_id: str = "",
        auth: dict[str, dict[str, str]] | None = None,
        *,
        integrity: str = "",
        block: bool = True,
    ) -> Value:
        path = self._own(output)
        file, result = self._obtain(url, sha256, integrity, auth, allow_fail)
        if file:
            self._tree.copy_in(path, file, 0o755 if executable else 0o644)
        return result if block else _Finished(result)

    @method
    def download_and_extract(
        self,
        url: str | Sequence[str],
        output: object = "",
        sha256: str = "",
        type: str = "",
        strip_prefix: str = "",
        allow_fail: bool = False,
        canonical_id: str = "",
        auth: dict[str, dict[str, str]] | None = None,
        *,
        integrity: str = "",
        rename_files: dict[str, str] | None = None,
        stripPrefix: str = "",
    ) -> Struct:
        file, result = self._obtain(url, sha256, integrity, auth, allow_fail)
        if file:
            names = [file_name(one) for one in _listed(url)]
            self._unpack(file, type, names, output, strip_prefix or stripPrefix, rename_files)
        return result

    @method
    def extract(
        self,
        archive: object,
        output: object = "",
        strip_prefix: str = "",
        *,
        rename_files: dict[str, str] | None = None,
        watch_archive: str = "auto",
        type: str = "",
        stripPrefix: str = "",
    ) -> None:
        file = self.path(archive)
        self._bytes(file)  # It reports a missing archive, and makes the command depend on one of the user's.
        self._unpack(file.text, type, [file.basename], output, strip_prefix or stripPrefix, rename_files)

    @method
    def patch(self, patch_file: object, strip: int = 0, *, watch_patch: str = "auto") -> None:
        from minibuild.loading.fetching.patches import apply_patch

        apply_patch(
            Patch(str(patch_file), self._bytes(patch_file)), self._tree.root, [f"-p{strip}"], self._host.environ
        )

    @method
    def report_progress(self, status: str = "") -> None:
        """Prints nothing: the rule runs in every command and would repeat itself. Downloads are announced anyway."""

    @method
    def watch(self, path: object) -> None:
        """The rule runs again whatever has changed."""

    @method
    def watch_tree(self, path: object) -> None:
        """The rule runs again whatever has changed."""

    def _holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self._tree.root}/")

    def _own(self, path: object) -> str:
        """Returns a path to write to, relative to the repository's folder."""
        absolute = self.path(path).text
        if not self._holds(absolute):
            raise BuildError(f"cannot write to '{path}', which lies outside the repository")
        return absolute[len(self._tree.root) + 1 :]

    def _bytes(self, path: object) -> bytes:
        absolute = self.path(path).text
        try:
            if not self._holds(absolute):
                return self._host.read(absolute)
            if not self._holds(linked := os.path.realpath(absolute)):
                return self._host.read(linked)
            return files.read(absolute)
        except OSError as error:
            raise BuildError(f"{path}: cannot read this file: {error.strerror}") from None
        except BuildError as error:
            raise BuildError(f"{path}: {error.message}") from None

    def _obtain(
        self, url: str | Sequence[str], sha256: str, integrity: str, auth: Any, allow_fail: bool
    ) -> tuple[str | None, Struct]:
        from minibuild.loading.fetching.downloads import checksum_of, obtain

        require_known([url, sha256, integrity])
        download = checked_download(_listed(url), sha256, integrity)
        try:
            file, checksum = obtain(download, _credentials(auth or {}), self.name, self._host)
        except BuildError:
            if allow_fail:
                return None, Struct({"success": False})
            raise
        plain = checksum if checksum.algorithm == "sha256" else checksum_of(file, "sha256")
        return file, Struct({"success": True, "sha256": plain.hexadecimal, "integrity": checksum.integrity})

    def _unpack(
        self, file: str, type: str, names: list[str], output: object, prefix: str, renames: dict[str, str] | None
    ) -> None:
        from minibuild.loading.fetching.archives import Layout, archive_type, unpack

        layout = Layout(prefix, self._own(output), renames or {})
        unpack(file, archive_type(type, *names), names[0], self._tree, layout, self._host.environ)


class _Finished(Value):
    """The result of `download(block = False)`. The download has in fact finished, which no rule can tell."""

    type_name = "PendingDownload"

    def __init__(self, result: Struct) -> None:
        self._result = result

    @method
    def wait(self) -> Struct:
        return self._result


def _listed(url: str | Sequence[str]) -> Sequence[str]:
    return [url] if isinstance(url, str) else url


def _credentials(auth: dict[str, dict[str, str]]) -> Credentials:
    if not auth:
        return Credentials()
    from minibuild.loading.fetching.transfer import authorization

    headers = [
        (url, authorization(login.get("login", ""), login.get("password", ""), login.get("pattern", "")))
        for url, login in auth.items()
        if login
    ]
    return Credentials(headers=tuple(headers))
