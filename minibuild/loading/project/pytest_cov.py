"""Reads pytest-cov's options from pytest's configuration, as the settings of coverage.py that they stand for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.project.pytest_config import PytestConfig

FAIL_UNDER = "report:fail_under"
_NUMBERS = {"--cov-fail-under": (FAIL_UNDER, float), "--cov-precision": ("report:precision", int)}


class PytestCov(NamedTuple):
    origin: str | None = None
    """pytest's configuration file, if that turns pytest-cov on."""
    settings_file: str | None = None
    overrides: Mapping[str, object] = {}


def read_pytest_cov(config: PytestConfig) -> PytestCov:
    words = config.addopts
    if "--no-cov" in words or not any(word.partition("=")[0] == "--cov" for word in words):
        return PytestCov()
    overrides: dict[str, object] = {}
    if sources := [word for word in config.values_of("--cov") if word and not word.startswith("-")]:
        overrides["run:source"] = sources
    if "--cov-branch" in words:
        overrides["run:branch"] = True
    for option, (setting, number) in _NUMBERS.items():
        for value in config.values_of(option):
            try:
                overrides[setting] = number(value)
            except ValueError:
                raise BuildError(f"{option} takes a number, not '{value}'", Location(str(config.file))) from None
    return PytestCov(config.file, next(reversed(config.values_of("--cov-config")), None), overrides)
