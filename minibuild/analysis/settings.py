"""Build settings: the flags that a workspace defines as targets, and the values that a command gives them."""

from __future__ import annotations

from collections.abc import Iterable

from minibuild.errors import BuildError, UsageError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import AttrType
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.repository import Repository
from minibuild.loading.rule_class import SETTING_DEFAULT
from minibuild.loading.targets import Package, Rule
from minibuild.loading.unsupported import Unsupported

_TRUTHS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes"), True),
    **dict.fromkeys(("0", "f", "false", "n", "no"), False),
}


class BuildSettings:
    def __init__(self, loader: Loader, flags: Iterable[tuple[str, str | None]]) -> None:
        self._loader = loader
        self._main = loader.workspace.main
        self.given: dict[Label, object] = {}
        for name, text in flags:
            try:
                self._set(name, text)
            except Unsupported:
                continue  # Whatever reads a setting that we lack is unsupported for the same reason.
            except BuildError as error:
                raise UsageError(f"in --{name}: {error.message}", error.location, error.hint) from None

    def rule(self, label: Label) -> Rule:
        """Returns the setting that a label names, through any aliases."""
        target = self._loader.actual(label)
        if isinstance(target, Rule) and target.unsupported:
            raise target.unsupported.copy()
        if not isinstance(target, Rule) or not target.rule_class.build_setting:
            raise BuildError(f"{label} is a {target.kind}, not a build setting")
        return target

    def value(self, rule: Rule) -> object:
        default, setting = rule.get(SETTING_DEFAULT), rule.rule_class.build_setting
        assert setting
        return self.given.get(rule.label, (default,) if setting.repeatable and isinstance(default, str) else default)

    def has_value(self, rule: Rule, text: str, written_in: Package) -> bool:
        """Answers `config_setting(flag_values = ...)`. A list has each of its elements."""
        assert rule.rule_class.build_setting
        value, wanted = self.value(rule), self._parse(text, rule.rule_class.build_setting.type, written_in)
        if not isinstance(value, tuple):
            return value == wanted
        if isinstance(wanted, tuple) and len(wanted) != 1:
            raise BuildError(f"'{text}' must be a single element of the list {rule.label}")
        return text in value

    def _set(self, name: str, text: str | None) -> None:
        rule = self.rule(self._main.label(name))
        setting = rule.rule_class.build_setting
        assert setting
        if not setting.flag:
            raise BuildError(f"{rule.label} is not a flag, so the command line cannot set it")
        if text is None and setting.type is not types.BOOL:
            raise BuildError("it needs a value", hint=f"write --{name}=VALUE")
        if setting.repeatable:
            earlier = self.given.get(rule.label)
            self.given[rule.label] = (*earlier, text) if isinstance(earlier, tuple) else (text,)
        else:
            self.given[rule.label] = True if text is None else self._parse(text, setting.type, self._main)

    def _parse(self, text: str, kind: AttrType, written_in: Package | Repository) -> object:
        try:
            if kind is types.BOOL:
                return _TRUTHS[text.lower()]
            if kind is types.INT:
                return int(text)
        except (KeyError, ValueError):
            raise BuildError(f"expected {kind.name}, but got '{text}'") from None
        if kind is types.STRING_LIST:
            return tuple(text.split(",")) if text else ()
        return written_in.label(text) if kind is types.LABEL else text
