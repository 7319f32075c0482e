"""`repository_rule`: repositories that Starlark code writes.

Such code may read any file or variable, so no key could say when its result is stale. It runs in each command that
needs it, and what it costs, the downloads, is cached on its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from minibuild.cache.digest import hash_value
from minibuild.errors import BuildError
from minibuild.loading.attributes import Attribute, thawed
from minibuild.loading.calls import Call, Host, declare
from minibuild.loading.fetching.recipes import COMMON_ATTRIBUTES, unknown_attribute
from minibuild.loading.fetching.repository_cache import RepositoryCache
from minibuild.loading.opaque import Opaque
from minibuild.starlark import Struct, Thread, Value, builtin, type_name


class RepositoryRule(Value):
    type_name = "repository_rule"

    def __init__(self, implementation: object, attributes: Mapping[str, object]) -> None:
        self._implementation = implementation
        self._attributes = attributes
        self._name: str | None = None

    def export(self, name: str) -> None:
        """Takes the name of the first global that holds it."""
        self._name = self._name or name

    def children(self) -> Iterable[object]:
        return (self._implementation,)

    def __call__(self, /, *positional: object, **attrs: object) -> None:
        if positional:
            raise BuildError("a repository rule takes only named arguments")
        declare(self._name or self.type_name, attrs, rule=self)

    def run(self, call: Call, host: Host) -> str:
        from minibuild.loading.fetching.context import RepositoryContext

        name, attr = str(call.attrs["name"]), self._values(call)
        thread = Thread(on_print=lambda location, text: host.inform(f"{location}: {text}"))

        def fill(folder: str) -> None:
            thread.call(self._implementation, RepositoryContext(name, attr, folder, host))

        author = hash_value((host.workspace, name))
        if author in _running:  # It would wait for ever for its own lock.
            raise BuildError(f"@{name} needs one of its own files in order to be made")
        _running.add(author)
        try:
            return RepositoryCache(host.folder).by_content(author, fill)
        finally:
            _running.remove(author)

    def _values(self, call: Call) -> Struct:
        for name in call.attrs.keys() - {*self._attributes, *COMMON_ATTRIBUTES}:
            raise unknown_attribute(call, name, list(self._attributes))
        values = {"name": call.attrs["name"]}
        for name, attribute in self._attributes.items():
            try:
                values[name] = thawed(_value(attribute, call.attrs.get(name), call))
            except BuildError as error:
                error.message = f"attribute '{name}' of {call.kind}: {error.message}"
                raise
        return Struct(values)


_running: set[str] = set()


def _value(attribute: object, given: object, call: Call) -> object:
    if not isinstance(attribute, Attribute):
        return attribute if given is None else given
    if given is not None:
        return attribute.convert(given, call.label)
    if attribute.mandatory:
        raise BuildError("it is mandatory")
    return attribute.fallback


@builtin
def repository_rule(
    implementation: object,
    *,
    attrs: object = None,
    local: object = False,
    environ: object = (),
    configure: object = False,
    remotable: object = False,
    doc: object = None,
) -> RepositoryRule | Opaque:
    """The parameters that tell Bazel when to run a rule again have no effect, since it always does run again."""
    if isinstance(attrs, Opaque):
        return attrs
    if not callable(implementation):
        raise BuildError(f"the implementation must be a function, not a value of type {type_name(implementation)}")
    if not isinstance(attrs, dict | None):
        raise BuildError(f"attrs must be a dictionary, not a value of type {type_name(attrs)}")
    for name, attribute in (attrs or {}).items():
        if not isinstance(name, str) or not isinstance(attribute, (Attribute, Opaque)):
            raise BuildError("attrs must map names to attributes, such as attr.string()")
    return RepositoryRule(implementation, dict(attrs or {}))
