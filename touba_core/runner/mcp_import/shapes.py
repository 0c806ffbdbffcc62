"""Chooses the Touba type for each part of a tool's schemas, and names the records and enums that it needs."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.manifest.mcp.record import Field, Kind, NamedType, Scalar, Shape
from touba_core.runner.mcp_import.constraints import constrained, remarks
from touba_core.runner.mcp_import.names import (
    assign_names,
    is_spelled_like,
    lower_name,
    member_spelling,
    numbered,
    upper_name,
)
from touba_core.runner.mcp_import.schemas import (
    ANY,
    AllOf,
    Case,
    SchemaReader,
    UntypableError,
    escaped,
    scalar_key,
)
from touba_core.runner.mcp_import.unions import (
    branches,
    is_number_or_text,
    list_for_both,
    number_as_text_note,
)

Side = Literal["inputSchema", "outputSchema"]

# A longer list of values is typed as plain values, so that it does not use up the module's size.
MAX_MEMBERS = 1000

_SCALARS: dict[str, Kind] = {"string": "Text", "integer": "Int", "number": "Float", "boolean": "Boolean"}
_ONLY_TEXT = "The server takes any JSON value {where}. Touba can send only text."


class Place(NamedTuple):
    """Where a value is in a tool's arguments or result."""

    # The tool and the keys that lead to the value. It stays the same when the server rearranges its schema.
    path: str
    # The name for a type that the schema does not name.
    type_name: str

    def below(self, key: str) -> Place:
        return Place(f"{self.path}/{escaped(key)}", upper_name(f"{self.type_name} {upper_name(key)}"))


class LeftOut(NamedTuple):
    """A part of a schema that has no place in the type."""

    what: str
    cause: UntypableError


class TypeTable:
    """The records and enums of a module. Places share one if they want the same name and body."""

    def __init__(self, earlier: Mapping[str, NamedType], taken: Collection[str]) -> None:
        self.types: dict[str, NamedType] = {}
        self._earlier = earlier
        self._earlier_names = {place: name for name, named in earlier.items() for place in named.places}
        self._taken = taken
        self._by_wish: dict[tuple[str, object], str] = {}

    def earlier_at(self, place: Place) -> NamedType:
        return self._earlier.get(self._earlier_names.get(place.path, ""), NamedType())

    def declare(self, place: Place, named: NamedType) -> Shape:
        wish = (place.type_name, _body(named))
        name = self._earlier_names.get(place.path)
        is_usable = name and name not in self._taken and is_spelled_like(name, place.type_name)
        if not name or not is_usable or _body(self.types.get(name, named)) != _body(named):
            name = self._by_wish.get(wish) or next(filter(self._is_free, numbered(place.type_name)))
        self._by_wish.setdefault(wish, name)
        first = self.types.get(name, named)
        self.types[name] = replace(first, places=(*first.places, place.path))
        return Shape("named", name=name)

    def _is_free(self, name: str) -> bool:
        return name not in self.types and name not in self._earlier and name not in self._taken

    def used_by(self, shapes: Sequence[Shape]) -> list[str]:
        """The names of the types that the shapes hold at any depth, each after those that it holds."""
        found: dict[str, None] = {}

        def visit(shape: Shape) -> None:
            if shape.item:
                visit(shape.item)
            elif shape.name and shape.name not in found:
                for field in self.types[shape.name].fields:
                    visit(field.shape)
                found[shape.name] = None

        for shape in shapes:
            visit(shape)
        return list(found)


class Typer:
    """Types a tool's input schema or its output schema.

    The two differ in what may be left out. An argument must be one that the server accepts, so only an
    optional part may go, but its type may allow less than the server does. Of a result, any field may go, but
    the type of one that stays must hold all that the server may give.
    """

    def __init__(self, schema: object, side: Side, table: TypeTable) -> None:
        self.left_out: list[LeftOut] = []
        self._reader = SchemaReader(schema)
        self._is_result = side == "outputSchema"
        self._table = table
        # What a reader must know about the type of the field that is being typed.
        self._notes: list[str] = []

    def parameters(self, place: Place, earlier: Sequence[Field]) -> tuple[Field, ...]:
        cases = [case for case in self._reader.cases((self._reader.root,), "object") if case.type == "object"]
        if not cases:
            raise UntypableError("#", "it does not describe an object")
        # One list of parameters for all of them would allow a call that mixes them.
        if len(branches(cases)) > 1:
            raise UntypableError("#", "it is a choice of different objects, and Touba has no union types")
        return self._fields(cases, place, earlier)

    def result(self, place: Place) -> Shape:
        return self._shape(self._reader.cases((self._reader.root,)), "#", place)

    def _cases(self, options: Sequence[AllOf]) -> list[Case]:
        implied_type = None if self._is_result else ANY
        return [case for nodes in options for case in self._reader.cases(nodes, implied_type)]

    def _shape(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        present = [case for case in cases if case.type != "null"]
        if not present:
            raise UntypableError(pointer, "it allows only `null`" if cases else "it allows no value")
        shape = self._present_shape(present, pointer, place)
        return Shape("optional", shape) if len(present) < len(cases) else shape

    def _present_shape(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        definitions = {next((n.definition for n in case.nodes if n.definition), None) for case in cases}
        if len(definitions) == 1 and (definition := definitions.pop()):
            place = Place(place.path, upper_name(definition, "Type"))
        if any(case.type == ANY for case in cases):
            self._notes.append(_ONLY_TEXT.format(where="here"))
            cases = [replace(case, type="string") if case.type == ANY else case for case in cases]
        types = {case.type for case in cases}
        if all(case.values is not None for case in cases):
            values = {scalar_key(value): value for case in cases for value in case.values or ()}
            if len(values) <= MAX_MEMBERS and (types != {"boolean"} or len(values) == 1):
                return self._enum(list(values.values()), cases, place)
        if is_number_or_text(cases):
            # A `Float` would round an amount of money.
            self._notes.append(number_as_text_note(cases, is_result=self._is_result))
            texts = [case for case in cases if case.type == "string"]
            shape = Shape("Text", may_be_number=True)
            return shape if self._is_result else constrained(shape, texts)
        if not self._is_result and len(by_label := branches(cases)) > 1:
            return self._union(by_label, cases, pointer, place)
        if types == {"integer", "number"}:
            types = {"number"}
        if len(types) > 1:
            kinds = listing(sorted(types), "or")
            raise UntypableError(pointer, f"it may be {kinds}, and Touba has no union types")
        json_type = types.pop()
        if json_type == "object":
            return self._object(cases, pointer, place)
        if json_type == "array":
            return self._list(cases, pointer, place)
        if json_type == "string" and all("date" in case.all("format") for case in cases):
            return Shape("Date")
        shape = Shape(_SCALARS[json_type])
        return shape if json_type == "boolean" else constrained(shape, cases)

    def _union(
        self, by_label: Mapping[str, Sequence[Case]], cases: Sequence[Case], pointer: str, place: Place
    ) -> Shape:
        """Types a union that is sent, as a choice among those of its branches that have a type."""
        earlier = {field.wire_name: field.name for field in self._table.earlier_at(place).fields}
        names = assign_names(by_label, lower_name, earlier)
        fields, causes = [], []
        for label, branch in by_label.items():
            try:
                fields.append(self._field(names[label], label, branch, pointer, place.below(label)))
            except UntypableError as cause:
                causes.append(cause)
                self.left_out.append(LeftOut(f"the form `{label}` of a union", cause))
        if not fields:
            raise causes[0]
        if only := fields[0].shape if len(fields) == 1 else list_for_both([one.shape for one in fields]):
            self._notes += (note for field in fields for note in field.notes)
            self._notes.append(
                "The server also takes other forms, which Touba cannot send."
                if causes
                else "The server takes one value or a list. It is always sent as a list."
            )
            return only
        options = tuple(
            Field(one.name, one.wire_name, Shape("optional", one.shape), True, notes=one.notes)
            for one in fields
        )
        description = f"{_type_description(cases)}\nSet exactly one field. Only its value is sent.".strip()
        shape = self._table.declare(place, NamedType(options, form="choice", description=description))
        self._notes.append(f"Set exactly one field of `{shape.name}`.")
        return shape

    def _enum(self, values: Sequence[Scalar], cases: Sequence[Case], place: Place) -> Shape:
        by_key = {_member_key(value): value for value in values}
        earlier = {_member_key(value): name for name, value in self._table.earlier_at(place).members.items()}
        names = assign_names(by_key, lambda key: lower_name(member_spelling(by_key[key])), earlier)
        members = {names[key]: value for key, value in by_key.items()}
        # A server describes the members one by one with a `oneOf` of constants.
        lines = [_type_description(cases)]
        for case in cases if len(cases) > 1 else ():
            text = case.nodes[-1].schema.get("description")
            if isinstance(text, str) and case.values and len(case.values) == 1:
                lines.append(f"{names[_member_key(case.values[0])]}: {text}")
        return self._table.declare(place, NamedType(members=members, description="\n".join(lines).strip()))

    def _list(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        if any(case.tuple_items() for case in cases):
            return self._tuple(cases, pointer, place)
        options = [case.schemas_at("items") for case in cases]
        if all(options):
            item = self._shape(self._cases(options), options[0][0].pointer, place)
        elif self._is_result or any(items is False for case in cases for items in case.all("items")):
            raise UntypableError(pointer, "it is an array whose items have no type")
        else:
            item = Shape("Text")
            self._notes.append(_ONLY_TEXT.format(where="as an item"))
        return constrained(Shape("list", item), cases)

    def _tuple(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        case, items = cases[0], cases[0].tuple_items()
        if len(cases) > 1:
            raise UntypableError(pointer, "it is a choice of different arrays, and Touba has no union types")
        lengths = {*case.numbers("minItems"), *case.numbers("maxItems")}
        if lengths - {len(items)} or case.schemas_at("items") or case.schemas_at("additionalItems"):
            raise UntypableError(pointer, "it is a tuple whose length varies")
        fields = []
        for index, item in enumerate(items):
            name, of_item = f"item_{index + 1}", self._cases([(item,)])
            fields.append(self._field(name, str(index), of_item, item.pointer, place.below(name)))
        description = f"{_type_description(cases)}\nThe server has these fields as an array.".strip()
        return self._table.declare(place, NamedType(tuple(fields), form="tuple", description=description))

    def _object(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        if not any(case.properties() for case in cases):
            return self._map(cases, pointer, place)
        known = len(self.left_out)
        fields = self._fields(cases, place, self._table.earlier_at(place).fields)
        if not fields:
            # Touba has no empty record. The reason why a field is missing says more than that.
            raise self.left_out[known].cause
        return self._table.declare(place, NamedType(fields, description=_type_description(cases)))

    def _map(self, cases: Sequence[Case], pointer: str, place: Place) -> Shape:
        options = [case.schemas_at("additionalProperties") for case in cases]
        is_typed = all(options) or (not self._is_result and all(map(_takes_any_key, cases)))
        if not is_typed or any(case.all("patternProperties") for case in cases):
            raise UntypableError(pointer, "it is an object that lists no properties")
        entry = Place(place.path, f"{place.type_name}Entry")
        if all(options):
            value = self._shape(self._cases(options), options[0][0].pointer, place.below("value"))
        else:
            value = Shape("Text")
            self._notes.append(_ONLY_TEXT.format(where="under each key"))
        fields = (Field("key", "key", Shape("Text")), Field("value", "value", value))
        return constrained(Shape("map", self._table.declare(entry, NamedType(fields))), cases)

    def _fields(self, cases: Sequence[Case], place: Place, earlier: Sequence[Field]) -> tuple[Field, ...]:
        pointer = cases[0].nodes[0].pointer
        properties = [case.properties() for case in cases]
        keys = dict.fromkeys(key for one in properties for key in one)
        required = set.intersection(*(case.required() for case in cases))
        for key in sorted(required - keys.keys()):
            self._leave_out(
                key, True, UntypableError(pointer, f"it requires `{key}` but does not describe it")
            )
        if any(case.schemas_at("additionalProperties") or case.all("patternProperties") for case in cases):
            cause = UntypableError(pointer, "it allows keys that it does not list")
            self.left_out.append(LeftOut("any further key", cause))
        names = assign_names(keys, lower_name, {field.wire_name: field.name for field in earlier})
        fields = {}
        # In the order of the names, so that the order of the server's properties decides no type's name.
        for key in sorted(keys):
            options = [one[key] for one in properties if key in one]
            is_required = key in required and len(options) == len(cases)
            try:
                fields[key] = self._field(
                    names[key],
                    key,
                    self._cases(options),
                    options[0][0].pointer,
                    place.below(key),
                    is_required=is_required,
                )
            except UntypableError as cause:
                self._leave_out(key, is_required, cause)
        return tuple(fields[key] for key in keys if key in fields)

    def _leave_out(self, key: str, is_required: bool, cause: UntypableError) -> None:
        if is_required and not self._is_result:
            raise cause
        self.left_out.append(LeftOut(f"`{key}`", cause))

    def _field(
        self,
        name: str,
        key: str,
        cases: Sequence[Case],
        pointer: str,
        place: Place,
        *,
        is_required: bool = True,
    ) -> Field:
        known, outer_notes = len(self.left_out), self._notes
        notes = self._notes = []
        try:
            shape = self._shape(cases, pointer, place)
        except UntypableError:
            del self.left_out[known:]
            raise
        finally:
            self._notes = outer_notes
        # Leaving out a nullable argument means `null`, unless the server has another default for it.
        has_default = any(default is not None for case in cases for default in case.all("default"))
        if not is_required and (shape.kind != "optional" or (has_default and not self._is_result)):
            shape = Shape("optional", shape)
        present = [case for case in cases if case.type != "null"]
        description = _field_description(present, shape)
        said = remarks(present, shape), tuple(dict.fromkeys(notes))
        return Field(name, key, shape, not is_required, description, *said)


def _takes_any_key(case: Case) -> bool:
    """Whether an object with no properties is free-form. One that lists none in so many words is empty."""
    rules = case.all("additionalProperties")
    is_open = all(rule is not False for rule in rules) if rules else not case.all("properties")
    return is_open and not case.required()


def _body(named: NamedType) -> object:
    members = frozenset((name, scalar_key(one)) for name, one in named.members.items())
    return named.form, frozenset(named.fields), members


def _member_key(value: Scalar) -> str:
    """A text for each JSON value. Most are texts, and sort before the others."""
    if isinstance(value, str):
        return value.replace("~", "~0")
    return "~:" + json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def _descriptions(nodes: AllOf) -> Iterator[str]:
    texts = (node.schema.get("description") for node in nodes)
    return (text for text in texts if isinstance(text, str) and text.strip())


def _field_description(cases: Sequence[Case], shape: Shape) -> str:
    """The first description that all the cases have, unless it already stands above the field's type."""
    while shape.kind == "optional":
        shape = shape.inner
    shared = set.intersection(*(set(_descriptions(case.nodes)) for case in cases))
    shared -= {_type_description(cases)} if shape.kind == "named" else set()
    return next((text for text in _descriptions(cases[0].nodes) if text in shared), "")


def _type_description(cases: Sequence[Case]) -> str:
    """The description of the definition that all the cases come from. Any other belongs to a field."""
    texts = {next(_descriptions(tuple(n for n in case.nodes if n.definition)), "") for case in cases}
    return texts.pop() if len(texts) == 1 else ""
