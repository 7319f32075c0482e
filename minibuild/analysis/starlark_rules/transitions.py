"""Transitions in Starlark. The only ones that are honoured are those that change nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from minibuild.analysis.context import RuleContext
from minibuild.analysis.starlark_rules.views import Fields
from minibuild.errors import BuildError
from minibuild.loading.attributes import thawed
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Value, equal, to_repr

_BAZEL_FLAGS = "command_line_option"


class Unchanged(Value):
    """`config.exec()` and its kin: tools are built like everything else."""

    type_name = "transition"


@dataclass(frozen=True, eq=False, repr=False)
class Transition(Value):
    type_name = "transition"

    function: Callable[..., object]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    settings: Mapping[str, Label]
    """What each of the inputs and outputs names."""


def checked_transition(cfg: object) -> Transition | Opaque | None:
    if isinstance(cfg, Transition | Opaque):
        return cfg
    if isinstance(cfg, Unchanged) or cfg in (None, "exec", "host", "target"):
        return None
    raise BuildError(f'cfg is {to_repr(cfg)[:80]}, and must be "exec", "target" or a transition')


def check_changes_nothing(transition: object, context: RuleContext) -> None:
    if isinstance(transition, Opaque):
        raise transition.as_unsupported()
    if not isinstance(transition, Transition):
        return
    current = {text: _current_value(label, context) for text, label in transition.settings.items()}
    attr = Fields(context.rule.rule_class.attributes, lambda name: thawed(context.attr(name)))
    thread = context.environment.loader.thread(None)
    result = thread.call(transition.function, {text: current[text] for text in transition.inputs}, attr)
    if isinstance(result, list) or (isinstance(result, dict) and any(isinstance(v, dict) for v in result.values())):
        branches = list(result.values()) if isinstance(result, dict) else result
        if len(branches) > 1:
            raise Unsupported("minibuild lacks transitions that split the configuration")
        result = branches[0] if branches else None
    if not isinstance(result, dict | None) or (result and result.keys() != set(transition.outputs)):
        raise BuildError("its transition must return a dictionary of exactly the settings in its outputs")
    for text, value in (result or {}).items():
        if not _is_same(value, current[text]):
            raise Unsupported(
                f"minibuild lacks transitions, and one changes {text}",
                hint="a transition that changes nothing is honoured: set the same value on the command line",
            )


def _current_value(label: Label, context: RuleContext) -> object:
    if label.package != _BAZEL_FLAGS:
        settings = context.environment.settings
        return thawed(settings.value(settings.rule(label)))
    configuration = context.configuration
    known = {
        "compilation_mode": configuration.compilation_mode,
        "cpu": configuration.cpu,
        "define": [f"{name}={value}" for name, value in configuration.defines.items()],
    }
    return known.get(label.name, Opaque(f"the flag --{label.name}"))


def _is_same(new: object, old: object) -> bool:
    if isinstance(new, Opaque) or isinstance(old, Opaque):
        return new is old
    return str(new) == str(old) if isinstance(old, Label) else equal(new, old)
