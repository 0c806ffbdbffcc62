"""Finds what an import leaves pointing at nothing: in the sources, payload constraints and rules."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from touba_core.base.refs import Ref, name_of
from touba_core.manifest.json_values import members_at, parse_or_none, string_at, strings_at, value_at
from touba_core.project.host_files import RULES_FILE
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.semantics.types import Type

_MAX_ERRORS = 10
_PATH_OR_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"|[\w.]+')

_Side = Literal["input", "output"]
_SIDES: tuple[_Side, ...] = ("input", "output")


def newly_broken(
    before: ProjectBindings, after: ProjectBindings, source: Path, refs: Collection[str]
) -> list[str]:
    """A sentence for each thing that the import breaks. `refs` are the tools of `source`, gone ones too.

    None of them is repaired: a constraint or a rule that names nothing fails, and so still guards.
    """
    known = {message for message, _ in _errors(before)}
    errors = [
        f"{place} now has an error: {message}" for message, place in _errors(after) if message not in known
    ]
    if len(errors) > _MAX_ERRORS:
        errors[_MAX_ERRORS:] = [f"There are {len(errors) - _MAX_ERRORS} more errors. See `touba check`."]
    return [*errors, *_constraints(after, source, refs), *_rules(before, after, source, refs)]


def _errors(project: ProjectBindings) -> list[tuple[str, str]]:
    found: dict[tuple[str, str], None] = {}
    for error in (error for program in project.programs for error in program.errors):
        path, start, _ = error.span
        line = project.snapshot.source(path).line_at(start)[0] + 1
        found[error.message, f"{project.shown(path)}:{line}"] = None
    return list(found)


def _constraints(project: ProjectBindings, source: Path, refs: Collection[str]) -> Iterator[str]:
    for ref in refs:
        for side in _SIDES:
            for path in members_at(project.bindings, ref, "payload_constraints", side):
                if path != "$" and not _exists(project, source, ref, path, side):
                    yield (
                        f"The {side} constraint on `{path}` of `{name_of(ref)}` names no field. It is kept, "
                        f"so every call fails until you change it in `{project.shown(project.manifest)}`."
                    )


def _rules(
    before: ProjectBindings, after: ProjectBindings, source: Path, refs: Collection[str]
) -> Iterator[str]:
    text = after.snapshot.files.text(after.root / RULES_FILE)
    rules = value_at(parse_or_none(text if isinstance(text, str) else None), "rules")
    for rule in rules if isinstance(rules, list) else ():
        if (ref := string_at(rule, "tool") or "") not in refs:
            continue
        paths = [path for key in ("shown", "not_from_model") for _, path in strings_at(rule, key)]
        words = _PATH_OR_STRING.findall(string_at(rule, "when") or "")
        paths += (word for word in words if _exists(before, source, ref, word))
        gone = [path for path in dict.fromkeys(paths) if not _exists(after, source, ref, path)]
        for name in gone if ref in after.gaps else [name_of(ref)]:
            yield (
                f"The rule `{string_at(rule, 'name')}` names `{name}`, which does not exist. `touba verify` "
                f"fails until you change it in `{RULES_FILE}`."
            )


def _exists(project: ProjectBindings, source: Path, tool: str, path: str, side: _Side = "input") -> bool:
    """Whether a tool's arguments or result have a value at a path of field names."""
    if not ((ref := Ref.parse(tool)) and project.snapshot.outline(source)):
        return False
    environment = project.snapshot.environment(source)

    def fields_of(holder: Type | None) -> dict[str, Type]:
        record = environment.symbol(holder.innermost) if holder and holder.innermost else None
        return {name: field.type for name, field in record.fields.items()} if record else {}

    if (symbol := environment.symbol(ref)) is None:
        return False
    fields = dict(symbol.parameters) if side == "input" else fields_of(symbol.type)
    for step in path.split("."):
        if step not in fields:
            return False
        fields = fields_of(fields[step])
    return True
