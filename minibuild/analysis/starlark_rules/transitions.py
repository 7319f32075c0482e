"""`transition()`: calls its function with the settings that it reads, and checks what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from minibuild.analysis.configuration import ChangedSettings
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.starlark_rules.views import Fields
from minibuild.analysis.transitions import EXEC, UNCHANGED, Branches, Transition
from minibuild.errors import BuildError
from minibuild.loading.attributes import Resolve, thawed
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import method, to_repr, type_name


class _Composable(Transition):
    @method
    def and_then(self, transition: Transition) -> Transition:
        return _Composed(self, transition)


@dataclass(frozen=True, eq=False, repr=False)
class _Composed(_Composable):
    first: Transition
    second: Transition

    def branches(self, rule: Rule, environment: AnalysisEnvironment) -> Branches:
        return {
            ",".join(key for key in (outer, inner) if key is not None) or None: changed
            for outer, between in self.first.branches(rule, environment).items()
            for inner, changed in self.second.branches(rule, environment.derive(between)).items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class StarlarkTransition(_Composable):
    function: Callable[..., object]
    inputs: Mapping[str, Label]
    outputs: Mapping[str, Label]
    """Both by the texts that the definition wrote."""
    resolve: Resolve
    """Reads a label as the file of the definition means it."""

    def branches(self, rule: Rule, environment: AnalysisEnvironment) -> Branches:
        given = {text: environment.setting(label) for text, label in self.inputs.items()}
        attr = Fields(rule.rule_class.attributes, lambda name: thawed(environment.decided(rule, name)))
        try:
            result = environment.loader.thread(None).call(self.function, dict(given), attr)
            return {key: self._changed(each, given, environment) for key, each in _split(result).items()}
        except BuildError as error:
            if not isinstance(error, Unsupported):
                about = f" of {rule.label}" if error.location else ""  # The analyser names it in the others.
                error.message = f"in a transition{about}: {error.message}"
            raise

    def _changed(
        self, returned: object, given: Mapping[str, object], environment: AnalysisEnvironment
    ) -> ChangedSettings:
        if isinstance(returned, Opaque):
            raise returned.as_unsupported()
        if not isinstance(returned, dict):
            hint = "return a dictionary of the settings in its outputs, or a list or a dictionary of those"
            raise BuildError(f"it returned a value of type {type_name(returned)}", hint=hint)
        for text in returned:
            if text not in self.outputs:
                raise BuildError(f"it sets {to_repr(text)}, which is not among its outputs", hint="add it to them")
        if returned and (unset := [text for text in self.outputs if text not in returned]):
            raise BuildError(f"it does not set its output {unset[0]}", hint="return a value for each of its outputs")
        # A value that is only handed on may be one that minibuild does not know.
        new = {text: v for text, v in returned.items() if not (isinstance(v, Opaque) and v is given.get(text))}
        return environment.changed_by({self.outputs[text]: value for text, value in new.items()}, self.resolve)


def _split(result: object) -> Mapping[str | None, object]:
    if result is None or (isinstance(result, list) and not result):
        return {None: {}}
    if isinstance(result, list):
        return {str(index): each for index, each in enumerate(result)}
    if isinstance(result, dict) and result and all(isinstance(each, dict) for each in result.values()):
        return {str(key): each for key, each in result.items()}
    return {None: result}


def checked_transition(cfg: object) -> Transition | Opaque | None:
    if isinstance(cfg, Opaque) or (isinstance(cfg, Transition) and cfg is not UNCHANGED):
        return cfg
    if cfg in ("exec", "host"):
        return EXEC
    if cfg in (None, "target", UNCHANGED):
        return None
    raise BuildError(f'cfg is {to_repr(cfg)[:80]}, and must be "exec", "target" or a transition')


def incoming(transition: Transition | Opaque, rule: Rule, environment: AnalysisEnvironment) -> ChangedSettings:
    """Applies the `cfg` of a rule."""
    if isinstance(transition, Opaque):
        raise transition.as_unsupported()
    changed, *others = transition.branches(rule, environment).values()
    if others:
        raise BuildError("the transition of a rule cannot split", hint="make it the cfg of an attribute")
    return changed
