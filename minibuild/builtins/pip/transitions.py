"""Analyses a program that names its own Python, and all beneath it, as if the command had asked for that version."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from minibuild.builtins.pip.attributes import checked_version
from minibuild.builtins.pip.rules import VERSION_FLAG, requested_version
from minibuild.loading.targets import Rule

if TYPE_CHECKING:
    from minibuild.analysis.analyser import Analyser


class Transitions:
    """The analysers of one command: one for each version of Python that its programs name."""

    def __init__(self, first: Analyser) -> None:
        self._first = first
        self._others: dict[str, Analyser] = {}

    def analyser_for(self, rule: Rule, current: Analyser) -> Analyser:
        written = None if rule.rule_class.home else rule.values.get("python_version")
        if not isinstance(written, str) or not written[:1].isdigit():
            return current
        version, first = checked_version(written, rule.location), self._first
        if version == requested_version(first):
            return first
        if version not in self._others:
            minor = ".".join(version.split(".")[:2])
            flags = (
                *first.configuration.build_settings,
                (VERSION_FLAG, version),
                (f"{VERSION_FLAG}_major_minor", minor),
            )
            self._others[version] = first.under(replace(first.configuration, build_settings=flags))
        return self._others[version]
