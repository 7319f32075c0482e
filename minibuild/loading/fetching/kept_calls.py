"""The repositories that a module extension has declared, as JSON, so that its programs need not run again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from minibuild.errors import Location
from minibuild.loading.calls import Call, Declarations
from minibuild.loading.fetching.rule import RepositoryRule
from minibuild.loading.labels import Label, PackageId

Rules = Mapping[Any, RepositoryRule]
"""By their identity."""


class _NotPlain(Exception):
    """A value that exists only in this command, such as an opaque one."""


def encode_calls(declarations: Declarations) -> list[Any] | None:
    try:
        rows = [(each.kind, _encode(each.attrs), each.location, _identity(each.rule)) for each in declarations.calls]
    except _NotPlain:
        return None
    return rows if declarations.complete else None


def can_restore(rows: list[Any] | None, rules: Rules) -> bool:
    return rows is not None and all(identity is None or identity in rules for *_, identity in rows)


def restore_calls(rows: list[Any], rules: Rules, declarations: Declarations) -> None:
    for kind, attrs, location, identity in rows:
        call = Call(kind, _decode(attrs), declarations.repository, Location(*location), identity and rules[identity])
        declarations.calls.append(call)
        if isinstance(name := call.attrs.get("name"), str):
            declarations.repositories[name] = call


def _identity(rule: object) -> str | None:
    if rule is None:
        return None
    if not isinstance(rule, RepositoryRule) or not rule.identity:
        raise _NotPlain
    return rule.identity


def _encode(value: object) -> object:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (list, tuple)):
        return list(map(_encode, value))
    if isinstance(value, dict):
        return {"dict": [[_encode(key), _encode(each)] for key, each in value.items()]}
    if isinstance(value, Label):
        return {"label": [*value.package_id, value.name]}
    raise _NotPlain


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if "dict" in value:
        return {_decode(key): _decode(each) for key, each in value["dict"]}
    repository, package, name = value["label"]
    return Label(PackageId(repository, package), name)
