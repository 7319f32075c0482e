"""`repository_ctx`, and what `module_ctx` shares with it. They read anywhere, and write in their own folder."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence

from minibuild.errors import BuildError
from minibuild.loading import probes
from minibuild.loading.calls import Unreachable
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.recipes import Patch
from minibuild.loading.fetching.tree import ConfinedFolder
from minibuild.loading.fetching.urls import Credentials, checked_download, file_name
from minibuild.loading.fetching.values import EnvironView, Path, is_watched
from minibuild.loading.labels import Label
from minibuild.loading.opaque import require_known
from minibuild.starlark import Struct, Value, method, type_name
from minibuild.starlark.values import plain
from minibuild.text_files import open_regular

_LONGEST_TIMEOUT = 10**6


class ExternalContext(Value):
    """The methods of both contexts. All that they look at outside `folder` goes into `inputs`."""

    fields: tuple[str, ...] = ("os",)

    def __init__(self, name: str, folder: str, inputs: RuleInputs) -> None:
        self.name = name
        system, machine = "mac os x" if sys.platform == "darwin" else sys.platform, os.uname().machine
        architecture = "amd64" if (system, machine) == ("linux", "x86_64") else machine.replace("arm64", "aarch64")
        self.os = Struct({"name": system, "arch": architecture, "environ": EnvironView(inputs)})
        self._tree = ConfinedFolder(folder)
        self._inputs = inputs
        self._host = inputs.host

    @method
    def getenv(self, name: str, default: str | None = None) -> str | None:
        value = self._inputs.variable(name)
        return default if value is None else value

    @method
    def path(self, path: object) -> Path:
        found = self._locate(path)
        if isinstance(path, Label):  # As in Bazel 7. Most rules count on it when they hand a file to a program.
            self._inputs.watch(found.text)
        return found

    @method
    def which(self, program: str) -> Path | None:
        if not program or re.search(r"[/\\\0]", program):
            raise BuildError(f"which() takes the bare name of a program, not {program!r}")
        found = self._inputs.which(program.strip())
        return self._locate(found) if found else None

    @method
    def execute(
        self,
        arguments: Sequence[object],
        timeout: int = 600,
        environment: object = None,
        quiet: bool = True,
        working_directory: str = "",
    ) -> Struct:
        from minibuild.loading.fetching.executing import execute

        overrides = plain(environment) or {}
        require_known([arguments, overrides])
        if not isinstance(overrides, dict) or not all(
            isinstance(name, str) and isinstance(value, str | None) for name, value in overrides.items()
        ):
            raise BuildError("environment must map names to strings, or to None")
        fetching = self._host.fetching
        if not fetching.runs_programs:
            raise Unreachable(f"@{self.name} has to run a program, and --nofetch is set")
        words = [each if isinstance(each, str) else self.path(each).text for each in arguments]
        if not self._inputs.ran_programs:
            self._host.inform(f"Running programs for @{self.name}")
        seconds = min(timeout * fetching.timeout_scale, _LONGEST_TIMEOUT)
        result = execute(words, seconds, overrides, self._locate(working_directory), self._inputs)
        if not quiet and (output := f"{result.values['stdout']}{result.values['stderr']}".rstrip()):
            self._host.inform(f"@{self.name}: {output}")
        return result

    @method
    def read(self, path: object, *, watch: str = "auto") -> str:
        return self._bytes(path, watch).decode(errors="surrogateescape")

    @method
    def file(self, path: object, content: str = "", executable: bool = True, legacy_utf8: bool = False) -> None:
        require_known(content)
        self._tree.write(self._own(path), content.encode(errors="surrogateescape"), executable)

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
        headers: dict[str, object] | None = None,
        *,
        integrity: str = "",
        block: bool = True,
    ) -> Value:
        path = self._own(output)
        file, result = self._obtain(url, sha256, integrity, _credentials(auth, headers), allow_fail)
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
        headers: dict[str, object] | None = None,
        *,
        integrity: str = "",
        rename_files: dict[str, str] | None = None,
        stripPrefix: str = "",
    ) -> Struct:
        file, result = self._obtain(url, sha256, integrity, _credentials(auth, headers), allow_fail)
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
        file = self._locate(archive)
        self._bytes(file, watch_archive)  # It reports a missing archive, and makes one of the user's an input.
        self._unpack(file.text, type, [file.basename], output, strip_prefix or stripPrefix, rename_files)

    @method
    def report_progress(self, status: str = "") -> None:
        """Bazel shows it only for a moment. Downloads and programs are announced anyway."""

    @method
    def watch(self, path: object) -> None:
        self._inputs.watch(self._watchable(path))

    def _locate(self, path: object) -> Path:
        require_known(path)
        if not isinstance(path, (str, Label, Path)):
            raise BuildError(f"expected a string, a label or a path, but got a value of type {type_name(path)}")
        text = self._host.path_of(path) if isinstance(path, Label) else os.path.join(self._tree.root, str(path))
        return Path(text, self._tree.root, self._inputs)

    def _watchable(self, path: object) -> str:
        if (outside := self._locate(path).outside) is None:
            raise BuildError(f"cannot watch '{path}', which lies in the repository that is being made")
        return outside

    def _own(self, path: object) -> str:
        """Returns a path to write to, relative to the repository's folder."""
        place = self._locate(path)
        if not place.is_own:
            raise BuildError(f"cannot write to '{path}', which lies outside the repository")
        return place.text[len(self._tree.root) + 1 :]

    def _bytes(self, path: object, watch: str) -> bytes:
        place = self._locate(path)
        try:
            if is_watched(watch) and (outside := place.outside):
                return self._host.read(outside)
            with open_regular(place.text) as file:
                return file.read()
        except OSError as error:
            raise BuildError(f"{path}: cannot read this file: {error.strerror}") from None
        except BuildError as error:
            raise BuildError(f"{path}: {error.message}") from None

    def _obtain(
        self, url: str | Sequence[str], sha256: str, integrity: str, credentials: Credentials, allow_fail: bool
    ) -> tuple[str | None, Struct]:
        from minibuild.loading.fetching.downloads import checksum_of, obtain

        require_known([url, sha256, integrity])
        download = checked_download(_listed(url), sha256, integrity)
        try:
            file, checksum = obtain(download, credentials, self.name, self._host)
        except BuildError:
            if allow_fail:
                self._inputs.is_complete = False  # It may work next time.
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


class RepositoryContext(ExternalContext):
    type_name = "repository_ctx"
    fields = ("attr", "name", "original_name", "os", "workspace_root")

    def __init__(self, name: str, attr: Struct, folder: str, inputs: RuleInputs) -> None:
        super().__init__(name, folder, inputs)
        self.original_name = re.split("[+~]", name)[-1] or name
        self.attr = attr
        self.workspace_root = self._locate(inputs.host.workspace)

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
        text = self.read(template, watch=watch_template)
        for old, new in (substitutions or {}).items():
            text = text.replace(old, new)
        self.file(path, text, executable)

    @method
    def symlink(self, target: object, link_name: object) -> None:
        place, link = self._locate(target), self._own(link_name)
        destination = place.text
        if place.is_own:  # The folder is about to get another name.
            destination = os.path.relpath(destination, os.path.dirname(f"{self._tree.root}/{link}"))
        else:  # What is read through the link is noted under its real path.
            self._inputs.ask("realpath", destination)
        self._tree.link(link, destination)

    @method
    def delete(self, path: object) -> bool:
        return self._tree.delete(self._own(path))

    @method
    def patch(self, patch_file: object, strip: int = 0, *, watch_patch: str = "auto") -> None:
        from minibuild.loading.fetching.patches import apply_patch

        patch = Patch(str(patch_file), self._bytes(patch_file, watch_patch))
        apply_patch(patch, self._tree.root, [f"-p{strip}"], self._host.environ)

    @method
    def rename(self, src: object, dst: object) -> None:
        self._tree.rename(self._own(src), self._own(dst))

    @method
    def watch_tree(self, path: object, *, exclude: Sequence[str] = ()) -> None:
        """What is to be excluded is watched too, which only makes the rule run more often."""
        if self._inputs.ask("kind", folder := self._watchable(path)) != probes.FOLDER:
            raise BuildError(f"cannot watch the tree '{path}', which is not a folder")
        self._inputs.ask("tree", folder)

    @method
    def repo_metadata(
        self, *, reproducible: bool = False, attrs_for_reproducibility: dict[str, object] | None = None
    ) -> Struct:
        """Bazel shares a reproducible repository between workspaces. Here all are stored by their content."""
        if reproducible and attrs_for_reproducibility:
            raise BuildError("attrs_for_reproducibility can only be given if reproducible is False")
        return Struct({})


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


def _credentials(auth: dict[str, dict[str, str]] | None, headers: dict[str, object] | None) -> Credentials:
    if not auth and not headers:
        return Credentials()
    from minibuild.loading.fetching.transfer import authorization

    logins = [
        (url, authorization(login.get("login", ""), login.get("password", ""), login.get("pattern", "")))
        for url, login in (auth or {}).items()
        if login
    ]
    others = [
        (name, ", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value))
        for name, value in (headers or {}).items()
    ]
    for name, value in others:
        if not re.fullmatch(r"[\w.-]+:[ -~]*", f"{name}:{value}", re.ASCII):
            raise BuildError(f"the header {name!r} has a character that no header can have")
    return Credentials(headers=tuple(logins), other_headers=tuple(others))
