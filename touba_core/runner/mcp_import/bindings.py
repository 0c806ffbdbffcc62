"""Brings the manifest's bindings of imported tools up to date, and keeps what the author has set in them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of
from touba_core.manifest import json_edits
from touba_core.manifest.json_values import members_at, parse, string_at, value_at
from touba_core.manifest.mcp.binding import BridgeCall, Server
from touba_core.project.host_files import path_from
from touba_core.runner.binding.plans import CONTRACTS
from touba_core.runner.mcp_import.earlier import call_in
from touba_core.runner.mcp_import.request import is_same_host_or_program, is_same_server

# A call may have to wait for the server to start, and `npx` or `uvx` may first download it.
DEFAULT_TIMEOUT_MS = 30_000
_FRESH: dict[str, object] = {
    "grants": [],
    "secrets": [],
    "memories": [],
    "effect_contract": CONTRACTS["writes"],
    "timeout_ms": DEFAULT_TIMEOUT_MS,
    "max_payload_bytes": 1048576,
}
# What the author allowed because of what the server is. The other settings only restrict it.
_TRUST = ("grants", "secrets", "effect_contract")


class Wanted(NamedTuple):
    """A tool that must have a binding."""

    ref: str
    call: BridgeCall
    # The server said at the last import that it only reads, and now does not.
    has_lost_hint: bool


@dataclass
class ManifestUpdate:
    """A manifest's text, as the bindings of one module are changed in it."""

    text: str
    # The project's root, and the way to it from the manifest's folder.
    root: Path
    cwd: str
    # The server of the last import.
    earlier: Server | None
    # The author has said that the grants hold for whichever server is named now.
    keeps_grants: bool = False
    warnings: list[str] = field(default_factory=list)

    def bind(self, tools: Iterable[Wanted], *, is_server_named: bool) -> None:
        """Unless the author has named the server again, a server that they edited into a binding stays."""
        bindings = members_at(parse(self.text), "bindings")
        new: dict[str, object] = {}
        distrusted: list[str] = []
        carried: list[str] = []
        for tool in tools:
            handler, binding = tool.call.handler(self.root, self.cwd), members_at(bindings, tool.ref)
            if not binding:
                new[tool.ref] = {"handler": handler, **_FRESH}
                continue
            call = call_in(binding)
            is_edited = call is None or (call.server != self.earlier and not is_server_named)
            # The handler of a draft is only a placeholder.
            if self.earlier and is_edited and binding["effect_contract"] is not None:
                self._note_own_handler(tool, call)
            elif call and call.tool == tool.call.tool and is_same_server(call.server, tool.call.server):
                self._renew_handler(tool.ref, binding, handler)
            elif call and self._grants_carry_over(call, tool.call):
                self._renew_handler(tool.ref, binding, handler)
                if any(binding.get(key, _FRESH[key]) != _FRESH[key] for key in _TRUST):
                    carried.append(name_of(tool.ref))
            else:
                self._set(tool.ref, "handler", value=handler)
                if self._reset(tool.ref, binding, _TRUST) and binding["effect_contract"] is not None:
                    distrusted.append(name_of(tool.ref))
                continue
            if tool.has_lost_hint and binding.get("effect_contract") == CONTRACTS["read-only"]:
                self._reset(tool.ref, binding, ["effect_contract"])
                self.warnings.append(
                    f"The server no longer says that `{name_of(tool.ref)}` only reads, so it is bound as a "
                    "write until you confirm that again."
                )
        if new:
            self.text = json_edits.with_members(self.text, ("bindings",), new)
        if carried:
            self.warnings.append(
                "The server's address or options have changed. The grants and effects of "
                f"{listing(carried, max_shown=len(carried))} are kept, and now apply to the new ones."
            )
        if distrusted:
            self.warnings.append(
                f"The grants and effects of {listing(distrusted, max_shown=len(distrusted))} were given for "
                "another server or tool, so they are withdrawn. Approvals and limits stay."
            )

    def _grants_carry_over(self, old: BridgeCall, new: BridgeCall) -> bool:
        return old.tool == new.tool and (self.keeps_grants or is_same_host_or_program(old.server, new.server))

    def unbind(self, refs: Iterable[str]) -> None:
        bindings = members_at(parse(self.text), "bindings")
        for ref in (ref for ref in refs if ref in bindings):
            self.text = json_edits.without(self.text, ("bindings", ref))
            if own := dict(_own_settings(members_at(bindings, ref))):
                self.warnings.append(
                    f"The binding of `{name_of(ref)}` is removed with its tool. "
                    f"It had {json.dumps(own, ensure_ascii=False)}."
                )

    def confirm_read_only(self, refs: Iterable[str]) -> None:
        self._set_each(refs, "effect_contract", CONTRACTS["read-only"])

    def confirm_writes(self, refs: Iterable[str]) -> None:
        bindings = members_at(parse(self.text), "bindings")
        reading = (
            ref for ref in refs if value_at(bindings, ref, "effect_contract") == CONTRACTS["read-only"]
        )
        self._set_each(reading, "effect_contract", CONTRACTS["writes"])

    def set_timeout(self, refs: Iterable[str], milliseconds: int) -> None:
        self._set_each(refs, "timeout_ms", milliseconds)

    def _set_each(self, refs: Iterable[str], key: str, value: object) -> None:
        bindings = members_at(parse(self.text), "bindings")
        for ref in refs:
            if value_at(bindings, ref, key) != value:
                self._set(ref, key, value=value)

    def _note_own_handler(self, tool: Wanted, call: BridgeCall | None) -> None:
        if tool.call.server != (call.server if call else self.earlier):
            self.warnings.append(
                f"You have changed the handler of `{name_of(tool.ref)}`, so it is left as it is. It may not "
                "reach the server that was listed."
            )

    def _renew_handler(self, ref: str, binding: dict[str, object], handler: dict[str, object]) -> None:
        if value_at(binding, "handler", "args") != handler["args"]:
            self._set(ref, "handler", "args", value=handler["args"])
        # The Python stays while it can work, so that an import on another machine changes nothing.
        python = string_at(binding, "handler", "command") or ""
        if "/" in python and not path_from(self.root, python).exists():
            self._set(ref, "handler", "command", value=handler["command"])

    def _reset(self, ref: str, binding: dict[str, object], keys: Iterable[str]) -> bool:
        """Gives these settings the values of a new binding. Returns whether that changed any."""
        wanted = {key: _FRESH[key] for key in keys}
        if "effect_contract" in wanted and (undo := value_at(binding, "effect_contract", "compensation")):
            wanted["effect_contract"] = {**CONTRACTS["writes"], "compensation": undo}
        differing = {key: value for key, value in wanted.items() if binding.get(key, value) != value}
        for key, value in differing.items():
            self._set(ref, key, value=value)
        return bool(differing)

    def _set(self, *path: str, value: object) -> None:
        self.text = json_edits.with_value(self.text, ("bindings", *path), value)


def _own_settings(binding: dict[str, object]) -> Iterator[tuple[str, object]]:
    for key, value in binding.items():
        if value != _FRESH.get(key) and not (key == "handler" and call_in(binding)):
            yield key, value
