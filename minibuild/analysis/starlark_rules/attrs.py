"""The `attr` module, which describes the attributes of rules, aspects and macros."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minibuild.analysis.providers import Provider
from minibuild.analysis.starlark_rules.aspects import Aspect
from minibuild.analysis.starlark_rules.transitions import checked_transition
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute, AttrType, Role
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import Opaque, opaque_in
from minibuild.starlark import Function, Namespace, Value, builtin, type_name

_DEPENDENCY = ("allow_files", "allow_rules", "aspects", "cfg", "flags", "providers", "skip_validations")
_KINDS: dict[str, tuple[AttrType, tuple[str, ...]]] = {
    "bool": (types.BOOL, ()),
    "int": (types.INT, ("values",)),
    "int_list": (types.INT_LIST, ("allow_empty",)),
    "label": (types.LABEL, (*_DEPENDENCY, "allow_single_file", "executable")),
    "label_keyed_string_dict": (types.LABEL_KEYED_STRING_DICT, (*_DEPENDENCY, "allow_empty")),
    "label_list": (types.LABEL_LIST, (*_DEPENDENCY, "allow_empty")),
    "label_list_dict": (types.LABEL_LIST_DICT, (*_DEPENDENCY, "allow_empty")),
    "license": (types.ANY, ()),
    "output": (types.OUTPUT, ()),
    "output_list": (types.OUTPUT_LIST, ("allow_empty",)),
    "string": (types.STRING, ("values",)),
    "string_dict": (types.STRING_DICT, ("allow_empty",)),
    "string_keyed_label_dict": (types.STRING_KEYED_LABEL_DICT, (*_DEPENDENCY, "allow_empty")),
    "string_list": (types.STRING_LIST, ("allow_empty",)),
    "string_list_dict": (types.STRING_LIST_DICT, ("allow_empty",)),
}
"""For each function, the type that it describes and the parameters that it has beyond `_EVERYWHERE`."""
_EVERYWHERE = ("configurable", "default", "doc", "mandatory")
_OBSOLETE = ("_allowlist_function_transition", "_whitelist_function_transition")


def attr_module(loader: Loader) -> Namespace:
    return Namespace("attr", {name: _AttrFunction(name, loader) for name in _KINDS})


class _AttrFunction(Value):
    type_name = "builtin_function_or_method"

    def __init__(self, name: str, loader: Loader) -> None:
        self._name = name
        self._loader = loader

    def __call__(self, /, *positional: object, **options: object) -> Attribute:
        attr_type, own = _KINDS[self._name]
        if positional:
            raise BuildError(f"attr.{self._name}() takes only named arguments")
        for option in options.keys() - {*own, *_EVERYWHERE}:
            hint = did_you_mean(option, (*own, *_EVERYWHERE))
            raise BuildError(f"attr.{self._name}() has no parameter '{option}'", hint=hint)
        default = options.pop("default", None)
        attribute: Attribute = _attr(attr_type, **options)
        if (unknown := opaque_in(default)) is not None:
            default = unknown
        elif default is not None and not isinstance(default, Function):
            default = attr_type.convert(default, self._loader.label_in_caller)
        return replace(attribute, default=default)


@builtin
def _attr(
    attr_type: object,
    /,
    *,
    mandatory: bool = False,
    configurable: bool = True,
    values: Sequence[object] = (),
    allow_empty: bool = True,
    allow_files: bool | Sequence[str] | Opaque | None = None,
    allow_single_file: bool | Sequence[str] | Opaque | None = None,
    executable: bool = False,
    providers: Sequence[object] | Opaque = (),
    aspects: Sequence[Aspect | Opaque] | Opaque = (),
    cfg: object = None,
    skip_validations: bool = False,
    allow_rules: Sequence[str] | None = None,
    **without_effect: object,
) -> Attribute:
    assert isinstance(attr_type, AttrType)
    if allow_files is not None and allow_single_file is not None:
        raise BuildError("allow_files and allow_single_file cannot both be set")
    if executable and cfg is None:
        raise BuildError("executable = True needs a cfg", hint='write cfg = "exec" for a tool, or else cfg = "target"')
    files = allow_files if allow_single_file is None else allow_single_file
    return Attribute(
        attr_type,
        mandatory=mandatory,
        configurable=configurable,
        values=tuple(values),
        allow_empty=allow_empty,
        allow_files=tuple(files) if isinstance(files, Sequence) else isinstance(files, Opaque) or bool(files),
        single_file=allow_single_file is not None and allow_single_file is not False,
        executable=executable,
        providers=provider_groups(providers),
        aspects=(aspects,) if isinstance(aspects, Opaque) else tuple(aspects),
        transition=checked_transition(cfg),
        skip_validations=skip_validations,
        allow_rules=tuple(allow_rules or ()),
    )


def provider_groups(providers: Sequence[Any] | Opaque) -> tuple[tuple[object, ...], ...]:
    """Reads a list of providers, or a list of such lists of which any one will do."""
    if isinstance(providers, Opaque) or not providers:
        return ()
    groups = providers if all(isinstance(group, (list, tuple)) for group in providers) else [providers]
    for member in (member for group in groups for member in group):
        if not isinstance(member, (Provider, Opaque, str)):
            raise BuildError(f"expected a provider, but got a value of type {type_name(member)}")
    return tuple(map(tuple, groups))


def checked_attributes(attrs: Mapping[str, object] | Opaque | None) -> dict[str, Attribute]:
    """Reads the `attrs` of a definition. One whose description is opaque takes any value, and reads as opaque."""
    checked = {}
    for name, attribute in attrs.items() if isinstance(attrs, Mapping) else ():
        if not name.isidentifier():
            raise BuildError(f"'{name}' cannot be the name of an attribute")
        if isinstance(attribute, Opaque):
            attribute = Attribute(types.ANY, attribute)
        if not isinstance(attribute, Attribute):
            problem = f"the attribute '{name}' is described by a value of type {type_name(attribute)}"
            raise BuildError(problem, hint="call a function of attr, such as attr.string()")
        if name not in _OBSOLETE:
            checked[name] = attribute
    return checked


def implicit_attributes(attrs: Mapping[str, object] | Opaque | None) -> dict[str, Attribute]:
    """Reads the `attrs` of an aspect or a subrule, which no BUILD file sets."""
    checked = checked_attributes(attrs)
    for name, attribute in checked.items():
        if isinstance(attribute.default, Function):
            raise BuildError(f"the default of '{name}' cannot be computed, since it is not an attribute of a rule")
        if attribute.type.role is not Role.NONE and name[0] != "_":
            raise BuildError(f"the attribute '{name}' holds labels, so it must be private", hint=f"name it '_{name}'")
    return checked
