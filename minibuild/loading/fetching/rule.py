"""`repository_rule`: repositories that Starlark code writes.

A result is kept under the rule's code and attributes, with all that the rule read on its way. It is used for as long as
each of those inputs is the same.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from minibuild.cache.digest import Digest, hash_value
from minibuild.errors import BuildError
from minibuild.loading.attributes import Attribute, thawed
from minibuild.loading.calls import Call, Host, Unreachable, declare
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.keeping import kept_or_made
from minibuild.loading.fetching.recipes import COMMON_ATTRIBUTES, unknown_attribute
from minibuild.loading.opaque import Opaque
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Struct, Thread, Value, builtin, to_repr, type_name


class RepositoryRule(Value):
    type_name = "repository_rule"

    def __init__(
        self,
        implementation: object,
        attributes: Mapping[str, object],
        variables: Sequence[str],
        is_local: bool,
        configures: bool,
    ) -> None:
        self.code: Digest | None = None
        """Covers the file that was being loaded when the rule was defined."""
        self.is_foreign = False
        """Whether that file was itself fetched."""
        self._implementation = implementation
        self._attributes = attributes
        self._variables = variables
        self._is_local = is_local
        self._configures = configures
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

    @property
    def identity(self) -> Digest | None:
        """The same in every command. None unless a global holds the rule, since only then does its file decide all."""
        return hash_value((self.code, self._name)) if self.code and self._name else None

    def run(self, call: Call, host: Host) -> str:
        name, sources, attr = str(call.attrs["name"]), call.repository.sources, self._values(call)
        author = hash_value((host.workspace, name))
        if host.fetching.only_configure and not self._configures:
            host = host._replace(fetching=host.fetching._replace(force=False))
        if author in _running:  # It would wait for ever for its own lock.
            raise BuildError(f"@{name} needs one of its own files in order to be made")
        _running.add(author)
        try:
            made = kept_or_made(author, (self.identity, to_repr(attr)), host, sources, partial(self._fill, name, attr))
        finally:
            _running.remove(author)
        if made.inputs.escapes_build_state:
            sources.rechecked[name] = made.root
        return made.root

    def _fill(self, name: str, attr: Struct, folder: str, inputs: RuleInputs) -> None:
        from minibuild.loading.fetching.context import RepositoryContext

        for variable in self._variables:
            inputs.variable(variable)
        thread = Thread(on_print=lambda location, text: inputs.host.inform(f"{location}: {text}"))
        try:
            thread.call(self._implementation, RepositoryContext(name, attr, folder, inputs))
        except BuildError as error:
            # Someone else's rule that probes for a compiler or an SDK must not stop the tests that need neither.
            if inputs.ran_programs and self.is_foreign and not isinstance(error, Unsupported):
                raise Unreachable(f"cannot make @{name}: {error.message}", error.location, error.hint) from None
            raise
        # `local` says that its programs look at the machine.
        inputs.is_complete &= bool(self.identity) and not (self._is_local and inputs.ran_programs)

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
    if isinstance(attrs, Opaque):
        return attrs
    if not callable(implementation):
        raise BuildError(f"the implementation must be a function, not a value of type {type_name(implementation)}")
    if not isinstance(attrs, dict | None):
        raise BuildError(f"attrs must be a dictionary, not a value of type {type_name(attrs)}")
    for name, attribute in (attrs or {}).items():
        if not isinstance(name, str) or not isinstance(attribute, (Attribute, Opaque)):
            raise BuildError("attrs must map names to attributes, such as attr.string()")
    if not isinstance(environ, (list, tuple, Opaque)):
        raise BuildError(f"environ must be a list of names, not a value of type {type_name(environ)}")
    variables = [name for name in environ if isinstance(name, str)] if not isinstance(environ, Opaque) else []
    return RepositoryRule(implementation, dict(attrs or {}), variables, local is True, configure is True)
