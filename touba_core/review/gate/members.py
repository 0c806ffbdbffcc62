"""Finds renamed parameters, fields and enum members, and follows them in a manifest."""

from __future__ import annotations

from collections.abc import Container, Mapping
from pathlib import Path

from touba_core.air import model as air
from touba_core.authority.renames import Declared, renamed_members
from touba_core.authority.shapes import parameters_of
from touba_core.manifest.model import Activation, Binding, Manifest, PayloadRule
from touba_core.review.gate.versions import Versions


def members_of(definition: air.Definition | None) -> dict[str, str | None]:
    """The parameters or fields of a declaration with their types, or the members of an enum."""
    if isinstance(definition, air.TypeDefinition):
        variants = dict.fromkeys(one.name for one in definition.variants)
        return {one.name: one.type_ref for one in definition.fields} | variants
    return {one.name: one.type_ref for one in parameters_of(definition)}


class MemberRenames:
    """The members that have been renamed between two versions."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._declared: dict[Path, dict[str, Declared]] = {}

    def of(self, old_ref: str) -> dict[str, str]:
        """The new names of the renamed members of a declaration."""
        versions = self._versions
        before, after = versions.declared
        old, new = before.get(old_ref), after.get(versions.renames.get(old_ref, old_ref))
        if not (old and new):
            return {}
        return renamed_members(list(members_of(old.definition)), list(members_of(new.definition)))

    def followed(self, old: Manifest, new: Manifest) -> Manifest:
        """The old manifest with those renames that the new one follows. Both must have the new refs."""
        if not any(map(self.of, self._versions.declared[0])):
            return old
        bindings = {ref: self._binding(ref, one, new.bindings.get(ref)) for ref, one in old.bindings.items()}
        triggers = {ref: self._trigger(ref, one, new.triggers.get(ref)) for ref, one in old.triggers.items()}
        return old.model_copy(update={"bindings": bindings, "triggers": triggers})

    def _old_definition(self, ref: str | None) -> air.Definition | None:
        old = self._versions.old
        homes = old.project.declarations.get(ref or "")
        if not (ref and homes):
            return None
        if homes[0] not in self._declared:
            self._declared[homes[0]] = old.declared_in(homes[:1])
        declared = self._declared[homes[0]].get(ref)
        return declared.definition if declared else None

    def _trigger(self, ref: str, old: Activation, new: Activation | None) -> Activation:
        trigger = self._old_definition(self._versions.old_refs.get(ref, ref))
        if not (old.payload and new and new.payload and isinstance(trigger, air.Trigger)):
            return old
        names = _followed_keys(self.of(trigger.target_ref), old.payload.map, new.payload.map)
        paths = {names.get(name, name): path for name, path in old.payload.map.items()}
        return old.model_copy(update={"payload": old.payload.model_copy(update={"map": paths})})

    def _binding(self, ref: str, old: Binding, new: Binding | None) -> Binding:
        was, now = old.payload_constraints, new.payload_constraints if new else None
        tool = self._old_definition(self._versions.old_refs.get(ref, ref)) if was and now else None
        if not (was and now and isinstance(tool, air.Tool)):
            return old
        sides = {
            "input": self._rules(tool.id, was.input, now.input),
            "output": self._rules(tool.signature.output_type, was.output, now.output),
        }
        return old.model_copy(update={"payload_constraints": was.model_copy(update=sides)})

    def _rules(
        self, owner: str | None, old: Mapping[str, PayloadRule], new: Mapping[str, PayloadRule]
    ) -> dict[str, PayloadRule]:
        """Rewrites the constraints whose paths start at a tool's parameters, or at a type."""
        ends = {path: self._path(owner, path) for path in old}
        paths = _followed_keys({path: renamed for path, (renamed, _) in ends.items()}, old, new)
        found = {}
        for old_path, rule in old.items():
            path, type_ref = paths.get(old_path, old_path), ends[old_path][1]
            allowed = new[path].allowed_values if path in new else None
            if type_ref and rule.allowed_values and allowed:
                names = _followed_keys(self.of(type_ref), rule.allowed_values, allowed)
                values = [names.get(value, value) for value in rule.allowed_values]
                found[path] = rule.model_copy(update={"allowed_values": values})
            else:
                found[path] = rule
        return found

    def _path(self, owner: str | None, path: str) -> tuple[str, str | None]:
        """A path in the new names, and the old type of the value there."""
        steps = []
        for step in path.split(".") if path != "$" else ():
            steps.append(self.of(owner or "").get(step, step))
            owner = members_of(self._old_definition(owner)).get(step)
        return ".".join(steps) or path, owner


def _followed_keys(renames: Mapping[str, str], old: Container[str], new: Container[str]) -> dict[str, str]:
    """The renames whose new name only the new side has, so that no two old entries become one."""
    return {was: now for was, now in renames.items() if now in new and now not in old}
