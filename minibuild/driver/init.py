"""Runs `init`: drafts BUILD files, writes them, and amends them until `check` has nothing to add."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from minibuild.cache import files
from minibuild.check.checker import Finding
from minibuild.check.provided_modules import folders_above
from minibuild.driver.check import examine
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import ExitCode, MachineError
from minibuild.init.drafter import Drafter
from minibuild.init.drafts import Draft, DraftRule
from minibuild.init.existing import ExistingPackages
from minibuild.init.survey import Surveyor
from minibuild.loading.labels import join
from minibuild.loading.overrides import TestOptions
from minibuild.loading.project.snapshot import take_snapshot
from minibuild.loading.root import BUILD_FILES, WORKSPACE_FILES
from minibuild.report.summary import counted

_MODULE_FILE = "MODULE.bazel"
_MODULE = """\
module(name = "{name}")

bazel_dep(name = "rules_python", version = "1.4.1")

# minibuild gives tests the packages of the project's environment. To take them from a lock, add a pip.parse here.
"""
_MOST_NAMED = 8


def init(command: CommandEnvironment, options: Sequence[TestOptions]) -> ExitCode:
    """Leaves all its files or none."""
    main, notices = command.loader.workspace.main, command.notices
    snapshot = take_snapshot(main.root, command.sources, command.environ)
    existing = ExistingPackages(command.loader, {folder for file in snapshot.files for folder in folders_above(file)})
    project = Surveyor(main, snapshot, command.machine, options, notices.warn).project(existing)
    drafts = [draft for draft in Drafter(project, existing).run() if draft.rules or draft.exported]

    written = _NewFiles(main.root)
    try:
        if not any(map(main.is_file, (_MODULE_FILE, "REPO.bazel", *WORKSPACE_FILES))):
            written.put(_MODULE_FILE, _MODULE.format(name=_module_name(os.path.basename(main.root))))
        remaining = _write_and_amend(command, drafts, written) if drafts else []
    except BaseException:
        written.remove()
        raise

    rules = [rule for draft in drafts for rule in draft.rules]
    for finding in remaining:
        notices.warn(None, str(finding))
    if lacking := sorted({module for rule in rules for module in rule.ignored_modules}):
        named = ", ".join(lacking[:_MOST_NAMED]) + (" and more" if len(lacking) > _MOST_NAMED else "")
        fix = "comments above the rules have `check` ignore them. Install those that tests need"
        notices.warn(None, f"No target or installed package supplies these imports: {named}\n  {fix}")
    if options and drafts:
        notices.warn(options[0].location, "the BUILD files now hold these settings of tests\n  remove them here")
    if existing.folders:
        notices.inform(f"Kept {counted(len(existing.folders), 'BUILD file')}. Update deps with: minibuild check --fix")
    module = f"{_MODULE_FILE} and " if _MODULE_FILE in written.texts else ""
    tests = counted(sum(rule.kind == "py_test" for rule in rules), "test")
    notices.inform(f"Wrote {module}{counted(len(drafts), 'BUILD file')}, with {tests}.")
    return ExitCode.SUCCESS


def _write_and_amend(command: CommandEnvironment, drafts: Sequence[Draft], written: _NewFiles) -> list[Finding]:
    """The checker knows what drafting does not, such as a hub's packages. Returns what is still wrong."""
    rules = {rule.label: rule for draft in drafts for rule in draft.rules}
    request = command.settings.request._replace(patterns=tuple(f"{draft.id}:all" for draft in drafts))
    while True:
        for draft in drafts:
            written.put(join(draft.id.path, BUILD_FILES[0]), str(draft))
        command = command.afresh()
        command.settings = command.settings._replace(request=request)
        findings = examine(command, everything=True).findings
        before = list(map(str, drafts))
        for finding in findings:
            if finding.target in rules:
                _amend(rules[finding.target], finding, is_new=bool(finding.edit and finding.edit.dep in rules))
        if before == list(map(str, drafts)):
            return findings


def _amend(rule: DraftRule, finding: Finding, is_new: bool) -> None:
    """`is_new` says that the checker's dep is a draft, which drafting has found not to be on this rule's path."""
    edit = finding.edit
    dep = edit.written.strip('"') if edit else ""
    if edit and not edit.adds:
        rule.deps[dep] = True
    elif edit and not is_new and dep not in rule.deps:
        rule.deps[dep] = False
    else:
        rule.ignored_modules.add(finding.module if finding.module[0] == "." else finding.module.partition(".")[0])


def _module_name(folder: str) -> str:
    """Leaves out the version that an unpacked archive has in its name."""
    name = re.sub(r"[^a-z0-9]+", "_", re.sub(r"-\d.*", "", folder.lower())).strip("_")
    return name if name[:1].isalpha() and name != "rules_python" else f"project_{name}".rstrip("_")


class _NewFiles:
    def __init__(self, root: str) -> None:
        self.texts: dict[str, str] = {}
        self._root = root

    def put(self, path: str, text: str) -> None:
        if self.texts.get(path) == text:
            return
        try:
            with open(f"{self._root}/{path}", "w" if path in self.texts else "x", encoding="utf-8") as file:
                self.texts[path] = text
                file.write(text)
        except OSError as error:
            raise MachineError(f"cannot write {path}: {error.strerror}", hint="init has left no file") from error

    def remove(self) -> None:
        for path in self.texts:
            files.remove(f"{self._root}/{path}")
