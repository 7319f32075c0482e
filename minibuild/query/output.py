"""The forms in which an answer is printed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from minibuild.loading import attributes as types
from minibuild.loading.attributes import Role
from minibuild.loading.labels import Label
from minibuild.loading.project.repository import ProjectRepository
from minibuild.loading.targets import OutputFile, PackageGroup, PackageSpec, Rule, SourceFile
from minibuild.query.attributes import as_json, possible_values, value_of
from minibuild.query.graph import Node, QueryGraph, UndeclaredNode, kind_of
from minibuild.query.walks import in_order

_PROTO_TYPES = {
    types.BOOL: ("BOOLEAN", "booleanValue"),
    types.INT: ("INTEGER", "intValue"),
    types.INT_LIST: ("INTEGER_LIST", "intListValue"),
    types.LABEL: ("LABEL", "stringValue"),
    types.LABEL_KEYED_STRING_DICT: ("LABEL_KEYED_STRING_DICT", "labelKeyedStringDictValue"),
    types.LABEL_LIST: ("LABEL_LIST", "stringListValue"),
    types.OUTPUT: ("OUTPUT", "stringValue"),
    types.OUTPUT_LIST: ("OUTPUT_LIST", "stringListValue"),
    types.REFERENCE: ("LABEL", "stringValue"),
    types.VISIBILITY: ("STRING_LIST", "stringListValue"),
    types.REFERENCE_LIST: ("STRING_LIST", "stringListValue"),
    types.STRING: ("STRING", "stringValue"),
    types.STRING_DICT: ("STRING_DICT", "stringDictValue"),
    types.STRING_KEYED_LABEL_DICT: ("LABEL_DICT_UNARY", "labelDictUnaryValue"),
    types.STRING_LIST: ("STRING_LIST", "stringListValue"),
    types.STRING_LIST_DICT: ("STRING_LIST_DICT", "stringListDictValue"),
    types.TRISTATE: ("TRISTATE", "intValue"),
}
"""The name of each type in Bazel's build.proto, and the field that holds its value."""


def _location(label: Label, node: Node) -> str:
    if isinstance(node, UndeclaredNode):
        return f"{node.path or label.package_id}:1:1"
    absolute = node.package.repository.absolute
    if isinstance(node, SourceFile):
        return f"{absolute(label.path)}:1:1"
    is_written = not isinstance(node.package.repository, ProjectRepository)
    file = node.package.build_label.path if is_written else node.location.file
    return str(node.location._replace(file=absolute(file)))


def _packages(labels: Sequence[Label], graph: QueryGraph) -> Iterable[str]:
    return sorted({str(label.package_id).removeprefix("//") for label in labels})


def _digraph(labels: Sequence[Label], graph: QueryGraph) -> Iterator[str]:
    quoted = {label: json.dumps(str(label), ensure_ascii=False) for label in labels}
    yield "digraph mygraph {\n  node [shape=box];"
    for label in labels:
        yield f"  {quoted[label]}"
        edges = in_order(edge for edge in graph.edges(graph[label]) if edge in quoted)
        yield from (f"  {quoted[label]} -> {quoted[edge]}" for edge in edges)
    yield "}"


def _plain(label: Label, graph: QueryGraph) -> dict[str, object]:
    node = graph[label]
    return {
        "label": str(label),
        "kind": node.kind,
        "location": _location(label, node),
        "attributes": as_json(node.values) if isinstance(node, Rule) else {},
        "dependencies": _texts(graph.edges(node)),
    }


def _proto(label: Label, graph: QueryGraph) -> dict[str, object]:
    node = graph[label]
    fields: dict[str, object] = {"name": str(label), "location": _location(label, node)}
    if isinstance(node, Rule):
        kind, key = "RULE", "rule"
        fields["ruleClass"] = node.kind
        fields["attribute"] = list(_proto_attributes(node))
        fields["ruleInput"] = _texts(graph.inputs(node))
        fields["ruleOutput"] = _texts(node.labels(Role.OUTPUT))
    elif isinstance(node, OutputFile):
        kind, key = "GENERATED_FILE", "generatedFile"
        fields["generatingRule"] = str(node.rule.label)
    elif isinstance(node, PackageGroup):
        kind, key = "PACKAGE_GROUP", "packageGroup"
        fields["containedPackage"] = list(map(_spec, node.specs))
        fields["includedPackageGroup"] = _texts(node.includes)
    else:
        kind, key = "SOURCE_FILE", "sourceFile"
        fields["visibilityLabel"] = [] if isinstance(node, UndeclaredNode) else _texts(node.visibility)
    return {"type": kind, key: {name: value for name, value in fields.items() if value}}


def _proto_attributes(rule: Rule) -> Iterator[dict[str, object]]:
    for name, attribute in sorted(rule.rule_class.attributes.items()):
        if attribute.type in _PROTO_TYPES:
            type_name, field = _PROTO_TYPES[attribute.type]
            value = _flattened([as_json(value) for value in possible_values(value_of(rule, name))])
            held = {} if value in (None, []) else {field: value}
            yield {"name": name, "type": type_name, **held, "explicitlySpecified": name in rule.values}


def _flattened(values: list[Any]) -> object:
    """As in Bazel, the branches of a select are merged if they are collections, and left out if they are not."""
    if values and isinstance(values[0], dict):
        return [{"key": key, "value": value} for branch in values for key, value in branch.items()]
    if len(values) > 1 and isinstance(values[0], list):
        return list(dict.fromkeys(element for branch in values for element in branch))
    return values[0] if len(values) == 1 else None


def _spec(spec: PackageSpec) -> str:
    if spec.package is None:
        return "public"
    beneath = ("/..." if spec.package.path else "...") if spec.recursive else ""
    return f"{'-' if spec.negated else ''}{spec.package}{beneath}"


def _texts(labels: Iterable[Label]) -> list[str]:
    return [str(label) for label in in_order(set(labels))]


FORMS: dict[str, Callable[[Sequence[Label], QueryGraph], Iterable[str]]] = {
    "label": lambda labels, graph: map(str, labels),
    "label_kind": lambda labels, graph: (f"{kind_of(graph[label])} {label}" for label in labels),
    "package": _packages,
    "location": lambda labels, graph: (
        f"{_location(label, graph[label])}: {kind_of(graph[label])} {label}" for label in labels
    ),
    "graph": _digraph,
    "json": lambda labels, graph: [json.dumps([_plain(label, graph) for label in labels], indent=2)],
    "jsonproto": lambda labels, graph: [json.dumps({"target": [_proto(label, graph) for label in labels]}, indent=2)],
    "streamed_jsonproto": lambda labels, graph: (json.dumps(_proto(label, graph)) for label in labels),
}
