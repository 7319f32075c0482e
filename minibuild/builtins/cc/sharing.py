"""Lets programs with different versions of Python share the C++ libraries that have nothing to do with Python.

Each version is a configuration with its own output folder, so the same source would be compiled once for each.
"""

from __future__ import annotations

from contextlib import suppress

from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget
from minibuild.builtins.pip.rules import VERSION_FLAG
from minibuild.errors import BuildError
from minibuild.loading.labels import Label


def for_any_python(context: RuleContext) -> AnalysedTarget | None:
    """Returns the same target without a program's version, if its attributes and dependencies are the same there."""
    changed = context.configuration.changed_settings
    kept = tuple(setting for setting in changed if not setting[0].startswith(VERSION_FLAG))
    if kept == changed:
        return None
    rule, plain = context.rule, context.environment.derive(kept)
    labels = (label for name, label in context.all_labels() if name != "target_compatible_with")
    # What fails only for the default version is no concern of this program.
    with plain.loader.dependencies.scope(rule.label), suppress(BuildError):
        has_same_attributes = all(plain.decided(rule, name) == context.attr(name) for name in rule.values)
        if has_same_attributes and all(_is_same(label, context.dependencies[label], plain) for label in labels):
            return plain.analyse(rule.label)
    return None


def _is_same(label: Label, dependency: AnalysedTarget, plain: AnalysisEnvironment) -> bool:
    if dependency.target.kind == "filegroup":
        other, name = plain.analyse(label), plain.workspace_name
        has_same_files = dependency.files.to_list() == other.files.to_list()
        return has_same_files and dependency.runfiles.layout(name) == other.runfiles.layout(name)
    made_for = dependency.context.environment if isinstance(dependency.context, RuleContext) else plain
    return made_for is plain and plain.analyse(label) is dependency
