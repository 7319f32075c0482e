"""Build settings: the flags that a workspace defines as targets, and the values that a command gives them."""

from __future__ import annotations

from contextlib import suppress

from minibuild.analysis.configuration import OPTION, Configuration, SettingValue
from minibuild.errors import BuildError, UsageError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import AttrType, Resolve
from minibuild.loading.labels import Label, parse_package
from minibuild.loading.loader import Loader
from minibuild.loading.rule_class import SETTING_DEFAULT
from minibuild.loading.targets import Package, Rule
from minibuild.loading.unsupported import Unsupported

_TRUTHS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes"), True),
    **dict.fromkeys(("0", "f", "false", "n", "no"), False),
}


class BuildSettings:
    def __init__(self, loader: Loader, configuration: Configuration) -> None:
        self._loader = loader
        self._main = loader.workspace.main
        self.given: dict[Label, object] = {}
        for name, text in configuration.build_settings:
            try:
                self._set(name, text)
            except Unsupported:
                continue  # Whatever reads a setting that we lack is unsupported for the same reason.
            except BuildError as error:
                raise UsageError(f"in --{name}: {error.message}", error.location, error.hint) from None
        self._of_command = dict(self.given)
        for name, spelled in configuration.changed_settings:
            if not name.startswith(OPTION):
                with suppress(Unsupported):
                    self._restore(self.rule(_canonical(name)), spelled)

    def rule(self, label: Label) -> Rule:
        """Returns the setting that a label names, through any aliases."""
        target = self._loader.actual(label)
        if isinstance(target, Rule) and target.unsupported:
            raise target.unsupported.copy()
        if not isinstance(target, Rule) or not target.rule_class.build_setting:
            raise BuildError(f"{label} is a {target.kind}, not a build setting")
        return target

    def value(self, rule: Rule) -> object:
        return self.given.get(rule.label, _default(rule))

    def spelled(self, rule: Rule, value: object, resolve: Resolve) -> SettingValue | None:
        """Checks a value that a transition gives a setting. Returns None if it is the command line's own."""
        setting = rule.rule_class.build_setting
        assert setting
        if isinstance(value, str) and setting.type in (types.BOOL, types.INT):
            value = self._parse(value, setting.type, resolve)
        value = (types.STRING_LIST if setting.repeatable else setting.type).convert(value, resolve)
        if value == self._of_command.get(rule.label, _default(rule)):
            return None
        return value if isinstance(value, tuple) else str(value)

    def kept_from_tools(self) -> dict[Label, object]:
        """Returns the defaults of the settings that have a value, and whose `scope` ends where a tool begins."""
        rules = (self.rule(label) for label in self.given)
        return {rule.label: _default(rule) for rule in rules if rule.values.get("scope") == "target"}

    def has_value(self, rule: Rule, text: str, written_in: Package) -> bool:
        """Answers `config_setting(flag_values = ...)`. A list has each of its elements."""
        assert rule.rule_class.build_setting
        value, wanted = self.value(rule), self._parse(text, rule.rule_class.build_setting.type, written_in.label)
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
            self.given[rule.label] = True if text is None else self._parse(text, setting.type, self._main.label)

    def _restore(self, rule: Rule, spelled: SettingValue) -> None:
        assert rule.rule_class.build_setting
        kind = rule.rule_class.build_setting.type
        self.given[rule.label] = spelled if isinstance(spelled, tuple) else self._parse(spelled, kind, _canonical)

    def _parse(self, text: str, kind: AttrType, resolve: Resolve) -> object:
        try:
            if kind is types.BOOL:
                return _TRUTHS[text.lower()]
            if kind is types.INT:
                return int(text)
        except (KeyError, ValueError):
            raise BuildError(f"expected {kind.name}, but got '{text}'") from None
        if kind is types.STRING_LIST:
            return tuple(text.split(",")) if text else ()
        return resolve(text) if kind is types.LABEL else text


def _default(rule: Rule) -> object:
    default, setting = rule.get(SETTING_DEFAULT), rule.rule_class.build_setting
    assert setting
    return (default,) if setting.repeatable and isinstance(default, str) else default


def _canonical(text: str) -> Label:
    """Undoes `str` of a label."""
    package, _, name = text.partition(":")
    return Label(parse_package(package), name)
