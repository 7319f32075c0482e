"""`minibuild doctor`."""

from __future__ import annotations

import os
from contextlib import suppress

from minibuild.cache.temporaries import temporary_folder
from minibuild.cli import translate
from minibuild.cli.options import values
from minibuild.cli.options.config import Config, read_config
from minibuild.cli.options.parser import Arguments
from minibuild.driver.doctor import Diagnosis, Doctor, DoctorSettings, Health
from minibuild.errors import ExitCode, UsageError
from minibuild.loading.root import enclosing_root
from minibuild.report.console import Console
from minibuild.report.summary import counted

_COLOURS = {Health.OK: "green", Health.DEGRADED: "yellow", Health.BROKEN: "red"}
_INDENT = " " * 22


def main(arguments: Arguments, console: Console) -> int:
    if arguments.words:
        raise UsageError(f"'doctor' takes no targets, but was given {arguments.words[0]}")
    healths = []
    with temporary_folder() as scratch:
        for part, finding in Doctor(_settings(arguments), os.environ, scratch).findings():
            healths.append(finding.health)
            console.result(_row(part, finding, console))
    broken, degraded = healths.count(Health.BROKEN), healths.count(Health.DEGRADED)
    if broken:
        console.result(f"\n{counted(broken, 'problem')} to fix before tests can run.")
        return ExitCode.MACHINE_PROBLEM
    console.result(f"\nTests can run, with {counted(degraded, 'drawback')}." if degraded else "\nAll is well.")
    return ExitCode.SUCCESS


def _settings(arguments: Arguments) -> DoctorSettings:
    options, root, config = arguments.options, enclosing_root(), Config()
    with suppress(UsageError):
        config = read_config(root, options.profile) if root else config
    try:
        files: list[str] | UsageError = arguments.again().settings_files
    except UsageError as error:
        files = error
    size = values.host_cpus(), int(values.host_memory()) << 20
    return DoctorSettings(
        root, translate.machine(options, config), options.disk_cache, options.cache_limit, *size, files
    )


def _row(part: str, finding: Diagnosis, console: Console) -> str:
    lines = finding.text.splitlines()
    if finding.fix:
        lines += f"fix: {finding.fix}".replace("\n", "\n     ").splitlines()
    health = console.paint(f"{finding.health.value:10}", _COLOURS[finding.health])
    return f"{health}{part:12}" + f"\n{_INDENT}".join(lines)
