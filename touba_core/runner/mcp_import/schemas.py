"""Reads a JSON Schema as a list of plain cases, each of one JSON type.

Servers spell the same thing in many ways. Here `$ref`, `allOf`, `anyOf`, `oneOf`, lists of types and
`nullable` are multiplied out, so that the choice of a Touba type has only one form to look at.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from touba_core.manifest.mcp.record import Scalar

MAX_DEPTH = 48
# The most parts of one schema that are read. A definition counts each time that it is used.
MAX_STEPS = 20_000

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array"}
# Not a type of JSON Schema's. It stands for a schema that sets no rule for a value.
ANY = "any"
# The keywords that only describe a value, or that `SchemaReader` has multiplied out.
_NO_RULES = {
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"),
    *("$ref", "allOf", "anyOf", "oneOf", "nullable"),
}


class UntypableError(Exception):
    """Touba has no type for a part of a schema. The reason is a clause with the subject "it"."""

    def __init__(self, pointer: str, reason: str) -> None:
        super().__init__(reason)
        self.pointer = pointer
        self.reason = reason


class TooLargeError(Exception):
    """A schema has more than `MAX_STEPS` parts, so leaving one part out would not help."""


@dataclass(frozen=True)
class Node:
    """A schema within a tool's input or output schema."""

    schema: Any
    # Its JSON pointer, from `#`.
    pointer: str = "#"
    # The pointers of the schemas that were passed on the way here.
    trail: tuple[str, ...] = ()
    # The name of the definition, if a `$ref` led here.
    definition: str | None = None

    def below(self, *steps: str | int) -> Node:
        schema = self.schema
        for step in steps:
            schema = schema[step]
        pointer = "/".join((self.pointer, *(escaped(str(step)) for step in steps)))
        return Node(schema, pointer, (*self.trail, self.pointer))

    def get(self, keyword: str, wanted: type) -> Any:
        """A keyword's value, or None if it is missing. Go's servers write `null` for an empty list."""
        value = self.schema.get(keyword)
        if value is not None and not isinstance(value, wanted):
            raise UntypableError(self.pointer, f"its `{keyword}` is not valid JSON Schema")
        return value


# Schemas that a value must all fit.
AllOf = tuple[Node, ...]


@dataclass(frozen=True)
class Case:
    """One way to fit a schema: to have this JSON type, and to fit the keywords of all these nodes."""

    type: str
    nodes: AllOf
    # The only values allowed, if `enum` or `const` lists them.
    values: tuple[Scalar, ...] | None = None

    def all(self, keyword: str) -> list[Any]:
        return [node.schema[keyword] for node in self.nodes if keyword in node.schema]

    def numbers(self, keyword: str) -> list[int | float]:
        return [value for value in self.all(keyword) if _type_of(value) in ("integer", "number")]

    def properties(self) -> dict[str, AllOf]:
        found: dict[str, AllOf] = {}
        for node in self.nodes:
            for name in node.get("properties", dict) or ():
                found[name] = (*found.get(name, ()), node.below("properties", name))
        return found

    def required(self) -> set[str]:
        # Hand-written schemas also have `"required": true` on the property itself, as draft 3 did.
        lists = (names for names in self.all("required") if isinstance(names, list))
        return {name for names in lists for name in names if isinstance(name, str)} | {
            name
            for name, nodes in self.properties().items()
            if any(isinstance(node.schema, dict) and node.schema.get("required") is True for node in nodes)
        }

    def schemas_at(self, keyword: str) -> AllOf:
        """The schemas under a keyword, apart from `true`, `false` and `{}`."""
        holders = (node for node in self.nodes if isinstance(node.schema.get(keyword), dict))
        return tuple(node.below(keyword) for node in holders if node.schema[keyword])

    def tuple_items(self) -> list[Node]:
        """The schema of each position of a tuple. Before draft 2020-12, those were a list under `items`."""
        for node in self.nodes:
            for keyword in ("prefixItems", "items"):
                if isinstance(node.schema.get(keyword), list):
                    return _elements(node, keyword)
        return []


def escaped(step: str) -> str:
    """A key as one step of a JSON pointer."""
    return step.replace("~", "~0").replace("/", "~1")


def scalar_key(value: object) -> tuple[bool, object]:
    """Tells scalars apart as JSON does, where 1 is 1.0 but is not `true`."""
    return isinstance(value, bool), value


class SchemaReader:
    """Reads the parts of one input or output schema, within one budget."""

    def __init__(self, schema: object) -> None:
        self.root = Node(schema)
        self._steps = 0

    def cases(self, nodes: AllOf, implied_type: str | None = None) -> list[Case]:
        """Each way to fit all the nodes. `implied_type` is taken where they name none."""
        return [case for plain in self._product(nodes) for case in self._by_type(plain, implied_type)]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooLargeError

    def _product(self, nodes: Sequence[Node]) -> list[AllOf]:
        found: list[AllOf] = [()]
        for node in nodes:
            found = self._combined(found, self._alternatives(node))
        return found

    def _combined(self, left: list[AllOf], right: list[AllOf]) -> list[AllOf]:
        self._spend(max(len(left) * len(right) - 1, 0))
        return [(*one, *other) for one in left for other in right]

    def _alternatives(self, node: Node) -> list[AllOf]:
        self._spend(1)
        if len(node.trail) > MAX_DEPTH:
            raise UntypableError(node.pointer, f"it is nested more than {MAX_DEPTH} levels deep")
        if isinstance(node.schema, bool):
            return [(replace(node, schema={}),)] if node.schema else []
        if not isinstance(node.schema, dict):
            raise UntypableError(node.pointer, "it is not a JSON Schema")
        if node.schema.get("not") in ({}, True):
            return []
        parts = [self._target(node, ref)] if (ref := node.get("$ref", str)) is not None else []
        parts += _elements(node, "allOf")
        found = self._combined([(node,)], self._product(parts))
        for keyword in ("anyOf", "oneOf"):
            if options := _elements(node, keyword):
                found = self._combined(found, [one for at in options for one in self._alternatives(at)])
        return found

    def _target(self, node: Node, ref: str) -> Node:
        if ref != "#" and not ref.startswith("#/"):
            raise UntypableError(node.pointer, "its `$ref` is not a path within this schema")
        steps = [step.replace("~1", "/").replace("~0", "~") for step in unquote(ref).split("/")[1:]]
        target = self.root
        for step in steps:
            if isinstance(target.schema, dict) and step in target.schema:
                target = target.below(step)
            elif isinstance(target.schema, list) and step in map(str, range(len(target.schema))):
                target = target.below(int(step))
            else:
                raise UntypableError(node.pointer, "its `$ref` leads to nothing")
        trail = (*node.trail, node.pointer)
        if target.pointer in trail:
            # Linking refuses a cycle outside the entry module, and an imported module is never the entry.
            raise UntypableError(node.pointer, "it is recursive, which an imported type cannot be")
        is_definition = len(steps) > 1 and steps[-2] in ("$defs", "definitions", "schemas")
        return Node(target.schema, target.pointer, trail, steps[-1] if is_definition else None)

    def _by_type(self, nodes: AllOf, implied_type: str | None) -> Iterator[Case]:
        types, values = _types(nodes), _values(nodes)
        listed = len(values or ()) + sum(len(node.get("properties", dict) or ()) for node in nodes)
        self._spend(len(nodes) + listed // 10)
        if any(node.schema.get("nullable") is True for node in nodes):
            yield Case("null", nodes)
        if values is not None:
            for kind in _JSON_TYPES if types is None else types:
                fitting = {kind, "integer"} if kind == "number" and types is not None else {kind}
                if of_kind := tuple(value for value in values if _type_of(value) in fitting):
                    yield Case(kind, nodes, of_kind)
            return
        if types is None:
            implied = (kind for key, kind in _IMPLIED_TYPES.items() if any(key in n.schema for n in nodes))
            only = next(implied, implied_type)
            if only is None or (only == ANY and not all(_NO_RULES.issuperset(n.schema) for n in nodes)):
                raise UntypableError(nodes[-1].pointer, "it allows any JSON value")
            types = [only]
        yield from (Case(kind, nodes) for kind in types)


def _elements(node: Node, keyword: str) -> list[Node]:
    return [node.below(keyword, index) for index in range(len(node.get(keyword, list) or ()))]


def _types(nodes: AllOf) -> list[str] | None:
    """The JSON types that all the nodes allow, or None if none of them has a `type`."""
    allowed: set[str] | None = None
    for node in nodes:
        if (written := node.schema.get("type")) is None:
            continue
        names = written if isinstance(written, list) else [written]
        if not all(name in _JSON_TYPES for name in names):
            raise UntypableError(node.pointer, "its `type` is not one of JSON Schema's")
        own = {*names, "integer"} if "number" in names else set(names)
        allowed = own if allowed is None else allowed & own
    if allowed is None:
        return None
    return [
        kind for kind in _JSON_TYPES if kind in allowed and (kind != "integer" or "number" not in allowed)
    ]


def _values(nodes: AllOf) -> list[Any] | None:
    """The values that every `enum` and `const` of the nodes allows, or None if they have neither."""
    allowed: dict[tuple[bool, object], Any] | None = None
    for node in nodes:
        lists = [node.get("enum", list), [node.schema["const"]] if "const" in node.schema else None]
        for values in (values for values in lists if values is not None):
            if not all(map(_type_of, values)):
                raise UntypableError(node.pointer, "one of its fixed values is not a text, number or boolean")
            own = {scalar_key(value): value for value in values}
            allowed = own if allowed is None else {key: allowed[key] for key in allowed if key in own}
    return None if allowed is None else list(allowed.values())


def _type_of(value: object) -> str | None:
    """The JSON type of a scalar."""
    if isinstance(value, float):
        return None if not math.isfinite(value) else "integer" if value.is_integer() else "number"
    names: Mapping[type, str] = {str: "string", int: "integer", bool: "boolean", type(None): "null"}
    return names.get(type(value))
