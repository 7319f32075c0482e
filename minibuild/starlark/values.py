"""`Value`, the base of every type that Python lacks, and the kinds of function that Starlark can call.

None, bool, int, float, str, tuple, list, dict and range stand for themselves.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

from minibuild.errors import BuildError
from minibuild.starlark.errors import STARLARK_NAMES, EvalError, class_name, type_name, unknown_result
from minibuild.starlark.signature import AnyFunction, Signature, failed_to_bind
from minibuild.starlark.thread import IDLE, Thread, function_name, running

_F = TypeVar("_F", bound=AnyFunction)


MISSING: Any = object()
"""No value at all, where None would be a value. It is typed to serve as any parameter's default."""


class Value:
    """A host value. Starlark sees its `fields`, its `@method`s and the operators it defines, and nothing else."""

    __slots__ = ()
    type_name: str = "value"
    fields: tuple[str, ...] = ()
    _methods: ClassVar[dict[str, Builtin]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        STARLARK_NAMES[cls.__name__] = class_name(cls)
        names = {
            member.starlark_name: attribute
            for base in reversed(cls.__mro__)
            for attribute, member in vars(base).items()
            if hasattr(member, "starlark_name")
        }
        cls._methods = {name: Builtin(name, getattr(cls, attribute), True) for name, attribute in names.items()}

    def as_string(self) -> str:
        """The text that Starlark's `str` and formatting give. Messages to the user show Python's `str` instead."""
        return str(self)

    def attribute(self, name: str) -> object:
        """Returns the field or bound method of that name, or MISSING."""
        if name in self.fields:
            return getattr(self, name)
        found = self._methods.get(name)
        return MISSING if found is None else BoundMethod(found, self)

    def attribute_names(self) -> list[str]:
        """Returns what `dir` lists."""
        return sorted({*self.fields, *self._methods})

    def children(self) -> Iterable[object]:
        """Returns the values that freeze when this one does."""
        return ()

    def check_hashable(self) -> None:
        """Raises unless this value may be a key of a dict or an element of a depset."""
        if type(self).__hash__ is None:
            raise EvalError(f"unhashable type: '{self.type_name}'")

    def __repr__(self) -> str:
        return f"<{self.type_name}>"


class Builtin(Value):
    """A Python function whose arguments are checked against its annotations."""

    __slots__ = ("_is_method", "_signature", "function", "name", "pure")
    type_name = "builtin_function_or_method"

    def __init__(self, name: str, function: AnyFunction, is_method: bool = False) -> None:
        self.name = name
        self.function = function
        self.pure = False
        """Whether it only computes a value, so that an unknown argument gives an unknown result and no error."""
        self._is_method = is_method
        self._signature: Signature | None = None

    def read_signature(self) -> Signature:
        """Reads the annotations at the first call, when all that they name is defined. Most are never read."""
        self._signature = Signature(self.name, self.function, self._is_method)
        return self._signature

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        signature = self._signature or self.read_signature()
        try:
            signature.check_types(args, kwargs)
            return self.function(*args, **kwargs)
        except (BuildError, TypeError) as error:
            return self.recover(error, args, kwargs)

    def recover(self, error: BuildError | TypeError, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        """Returns the result of a call that failed for an unknown argument. Raises any other error."""
        if isinstance(error, BuildError) and self.pure:
            return unknown_result(error, args, kwargs)
        if isinstance(error, TypeError) and failed_to_bind(error):
            raise self.read_signature().explain(args, kwargs) from None
        raise error

    def __repr__(self) -> str:
        return f"<built-in function {self.name}>"


class BoundMethod(Value):
    """A method together with its receiver."""

    __slots__ = ("_method", "_receiver")
    type_name = "builtin_function_or_method"

    def __init__(self, method: Builtin, receiver: object) -> None:
        self._method = method
        self._receiver = receiver

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        method = self._method
        signature = method._signature or method.read_signature()
        try:
            signature.check_types(args, kwargs)
            return method.function(self._receiver, *args, **kwargs)
        except (BuildError, TypeError) as error:
            return method.recover(error, args, kwargs)

    def children(self) -> Iterable[object]:
        return (self._receiver,)

    def __repr__(self) -> str:
        return f"<built-in method {self._method.name} of {type_name(self._receiver)} value>"


class Function(Value):
    """A function written in Starlark."""

    __slots__ = ("_compiled", "_cost", "_identity")
    type_name = "function"

    def __init__(self, cost: int, compiled: Any) -> None:
        self._cost = cost
        self._compiled = compiled
        # Closures of one `def` share their code, so none of them can recurse by way of another.
        self._identity = id(compiled.__code__)

    @property
    def name(self) -> str:
        return function_name(self._compiled.__code__.co_name)

    @property
    def parameters(self) -> list[str]:
        """The names of those that can be given by position."""
        code = self._compiled.__code__
        return list(code.co_varnames[: code.co_argcount])

    @property
    def required_parameters(self) -> list[str]:
        return self.parameters[: -len(self._compiled.__defaults__ or ()) or None]

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        thread = running.get()
        if thread is IDLE:
            return Thread().call(self, *args, **kwargs)
        thread.fuel -= self._cost
        if thread.fuel < 0:
            thread.refuel()
        active = thread.active
        if self._identity in active:
            raise EvalError(
                f"function '{self.name}' called recursively",
                hint="Starlark has no recursion: loop over a list of pending work instead",
            )
        active.add(self._identity)
        try:
            return self._compiled(*args, **kwargs)
        except TypeError as error:
            if failed_to_bind(error):
                raise Signature(self.name, self._compiled).explain(args, kwargs) from None
            raise
        finally:
            active.remove(self._identity)

    def children(self) -> Iterable[object]:
        compiled = self._compiled
        reachable = [*(compiled.__defaults__ or ()), *(compiled.__kwdefaults__ or {}).values()]
        for cell in compiled.__closure__ or ():
            with suppress(ValueError):  # The variable was never assigned.
                reachable.append(cell.cell_contents)
        return reachable

    def __repr__(self) -> str:
        return f"<function {self.name} from {self._compiled.__code__.co_filename}>"


class DictView(Value):
    """A read-only dict whose owner learns which keys are looked up. Whatever needs all of it calls `as_dict`."""

    type_name = "dict"

    def as_dict(self) -> dict[Any, Any]:
        raise NotImplementedError

    def attribute(self, name: str) -> object:
        if name in ("items", "keys", "values"):
            return Builtin(name, lambda: list(getattr(self.as_dict(), name)()))
        return super().attribute(name)


def plain(value: object) -> Any:
    return value.as_dict() if isinstance(value, DictView) else value


class Namespace(Value):
    """A module such as `native` or `json`."""

    __slots__ = ("members", "type_name")

    def __init__(self, name: str, members: Mapping[str, object]) -> None:
        self.type_name = name
        self.members = members

    def attribute(self, name: str) -> object:
        return self.members.get(name, MISSING)

    def attribute_names(self) -> list[str]:
        return sorted(self.members)


def _starlark_name(function: AnyFunction) -> str:
    """A leading underscore lets it have a name that Python or its module has taken."""
    return function.__name__.lstrip("_")


def builtin(function: AnyFunction) -> Builtin:
    """Makes a Python function callable from Starlark."""
    return Builtin(_starlark_name(function), function)


def pure(function: Builtin) -> Builtin:
    """Marks a builtin that passes an unknown argument on as its result."""
    function.pure = True
    return function


def method(function: _F) -> _F:
    """Makes a method of a `Value` callable from Starlark. Calls from Python stay unchecked."""
    vars(function)["starlark_name"] = _starlark_name(function)
    return function


class MethodTable(dict[str, Builtin]):
    """The methods of a type that is Python's own, and so cannot carry `@method`s."""

    def __init__(self, pure: bool = False) -> None:
        self._pure = pure

    def add(self, function: _F, name: str | None = None) -> _F:
        """Registers a function whose first parameter is the receiver."""
        name = name or _starlark_name(function)
        self[name] = Builtin(name, function, is_method=True)
        self[name].pure = self._pure
        return function
