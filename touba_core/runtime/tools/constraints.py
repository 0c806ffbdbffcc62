"""A binding's `payload_constraints`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from touba_core.air.digest import compact
from touba_core.manifest.model import PayloadConstraints, PayloadRule
from touba_core.runtime.codes import Authority
from touba_core.runtime.endings import RunError
from touba_core.runtime.values import Object, Value, is_number, number, taken_in, utf16

# What JavaScript's `trim` removes.
_BLANKS = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_KINDS: dict[str, Callable[[Value], bool]] = {
    "text": lambda value: isinstance(value, str),
    "number": is_number,
    "scalar": lambda value: isinstance(value, str | int | float),
    "list": lambda value: isinstance(value, list),
}
# In the order in which they are tested.
_NEEDS = {
    "non_empty": "text",
    "max_length": "text",
    "min": "number",
    "max": "number",
    "allowed_values": "scalar",
    "min_items": "list",
    "max_items": "list",
}


def check_constraints(payload: Value, rules: Mapping[str, PayloadRule], root: str, tool_name: str) -> None:
    """`root` is `arguments` or `value`."""
    for path, rule in rules.items():
        for name, facts in _violations(payload, path, rule):
            place = root if path == "$" else f"{root}.{path}"
            limit = (
                f" of {facts['payload_constraint_limit_value']}"
                if "payload_constraint_limit_value" in facts
                else ""
            )
            message = f"`{place}` of `{tool_name}` breaks the manifest's constraint `{name}`{limit}."
            facts |= {"constraint_path": path, "schema_path": place, "payload_constraint": name}
            raise RunError(Authority.ToolPayloadConstraintViolation, message, **facts)


def _violations(value: Value, path: str, rule: PayloadRule) -> Iterator[tuple[str, Object]]:
    for step in () if path == "$" else path.split("."):
        if not isinstance(value, dict) or step not in value:
            yield "path_not_found", {}
            return
        value = value[step]
    for name, kind in _NEEDS.items():
        operand = getattr(rule, name)
        if operand is None or operand is False:
            continue
        if not _KINDS[kind](value):
            yield f"expected_{kind}_for_{name}", {}
        elif name == "non_empty":
            if not value.strip(_BLANKS):
                yield name, {}
        elif name == "allowed_values":
            if compact(value) not in map(compact, operand):
                yield name, {"allowed_values_count": len(operand)}
        else:
            measured = value if kind == "number" else len(value) if kind == "list" else len(utf16(value)) // 2
            if measured < operand if name.startswith("min") else measured > operand:
                length = {} if kind == "number" else {"observed_length": measured}
                yield name, {"payload_constraint_limit_value": number(float(operand)), **length}


def traced_constraints(constraints: PayloadConstraints) -> Object:
    def traced(rule: PayloadRule) -> Object:
        operators: Object = taken_in(rule.model_dump(exclude_none=True, exclude={"allowed_values"}))
        return operators | ({"allowed_values_count": len(rule.allowed_values)} if rule.allowed_values else {})

    return {side: {path: traced(rule) for path, rule in rules.items()} for side, rules in constraints}
