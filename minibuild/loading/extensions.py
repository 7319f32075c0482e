"""Module extensions that a workspace defines itself. They are run to learn which repositories they declare."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minibuild.loading.attributes import Attribute, Role
from minibuild.loading.calls import Call
from minibuild.loading.labels import Label
from minibuild.loading.module_file import ModuleFile, Symbol
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import MISSING, Struct, Value, builtin, method


class TagClass(Value):
    type_name = "tag_class"

    def __init__(self, attributes: Mapping[str, object]) -> None:
        self._attributes = {name: a for name, a in attributes.items() if isinstance(a, Attribute)}

    def instance(self, call: Call) -> Struct:
        values = {name: attribute.fallback for name, attribute in self._attributes.items()} | call.attrs
        for name, attribute in self._attributes.items():
            if name in call.attrs and attribute.type.role is not Role.NONE:
                values[name] = attribute.convert(values[name], call.label)
        return Struct({name: list(value) if isinstance(value, tuple) else value for name, value in values.items()})


class ModuleExtension(Value):
    type_name = "ModuleExtension"

    def __init__(self, implementation: Any, tag_classes: Mapping[str, object]) -> None:
        self.implementation = implementation
        self._tag_classes = {name: tag for name, tag in tag_classes.items() if isinstance(tag, TagClass)}

    def context(self, symbol: Symbol, modules: Sequence[ModuleFile], read: Callable[[Label], str]) -> _Context:
        users = [module for module in modules if symbol in module.extension_of.values()]
        return _Context([self._describe(module, symbol) for module in users], read)

    def _describe(self, module: ModuleFile, symbol: Symbol) -> Struct:
        calls = [call for call in module.declarations.calls if call.rule == symbol]
        tags: dict[str, object] = {
            name: [tag_class.instance(call) for call in calls if call.kind == f"{symbol.name}.{name}"]
            for name, tag_class in self._tag_classes.items()
        }
        is_root = not module.declarations.repository.name
        return Struct({"name": module.name, "version": module.version, "is_root": is_root, "tags": Struct(tags)})


class _Context(Value):
    type_name = "module_ctx"
    fields = ("modules", "root_module_has_non_dev_dependency")
    root_module_has_non_dev_dependency = True

    def __init__(self, modules: list[Struct], read: Callable[[Label], str]) -> None:
        self.modules = modules
        self._read = read

    def attribute(self, name: str) -> object:
        found = super().attribute(name)
        if found is MISSING:
            hint = "minibuild.toml can supply the repository"
            raise Unsupported(f"a module extension needs module_ctx.{name}, which minibuild lacks", hint=hint)
        return found

    @method
    def read(self, path: Label, watch: str = "auto") -> str:
        return self._read(path)

    @method
    def path(self, path: Label) -> Label:
        return path

    @method
    def is_dev_dependency(self, tag: object) -> bool:
        return False

    @method
    def extension_metadata(self, **advice_for_tidying: object) -> None:
        pass


@builtin
def module_extension(
    implementation: object, *, tag_classes: dict[str, object] | None = None, **others: object
) -> object:
    return ModuleExtension(implementation, tag_classes or {})


@builtin
def tag_class(attrs: dict[str, object] | None = None, *, doc: str | None = None) -> TagClass:
    return TagClass(attrs or {})
