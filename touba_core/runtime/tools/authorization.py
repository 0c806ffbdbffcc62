"""Checks a tool call against the manifest: its payload constraints, its grants, and its memory metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationError

from touba_core.air import model as air
from touba_core.air.digest import compact
from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of
from touba_core.manifest.base_models import Closed, NonBlank
from touba_core.manifest.consistency import instant
from touba_core.manifest.model import Binding, PayloadConstraints, PayloadRule
from touba_core.runtime.errors import Authority, Business, FailureCode, Handler, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.secrets import REFUSALS
from touba_core.runtime.values import Object, Value, is_number, number, to_value, utf16, without_none

# What JavaScript's `trim` removes.
BLANKS = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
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
    """Checks a payload against a binding's `payload_constraints`. `root` is `arguments` or `value`."""
    for path, rule in rules.items():
        for name, facts in _violations(payload, path, rule):
            place = root if path == "$" else f"{root}.{path}"
            value = facts.get("payload_constraint_limit_value")
            limit = "" if value is None else f" of {value}"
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
            if not value.strip(BLANKS):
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
        operators: Object = to_value(rule.model_dump(exclude_none=True, exclude={"allowed_values"}))
        return operators | ({"allowed_values_count": len(rule.allowed_values)} if rule.allowed_values else {})

    return {side: {path: traced(rule) for path, rule in rules.items()} for side, rules in constraints}


Access = tuple[str, str]


def accesses_of(listed: list[air.MemoryAccess]) -> list[Access]:
    return list(dict.fromkeys((access.memory_ref, access.access) for access in listed))


def _as_objects(accesses: list[Access]) -> list[Object]:
    return [{"memory_ref": memory, "access": access} for memory, access in accesses]


def _in_words(accesses: list[Access]) -> str:
    return listing(f"{name_of(memory)} {access}" for memory, access in accesses)


class Authorization:
    """Checks a tool's grants, memories and secrets against the manifest, in the order that the contract
    fixes.
    """

    def __init__(self, frame: Frame, tool: air.Tool) -> None:
        self._frame = frame
        self._tool = tool
        self._manifest = frame.run.host.manifest
        self.binding = self._manifest.bindings.get(tool.id) if self._manifest else None
        self.accesses = accesses_of(tool.memory_accesses)
        self.handles = list(dict.fromkeys(tool.required_secrets))
        caller = frame.caller.definition if frame.caller else None
        self.owner = frame.agent or (caller if isinstance(caller, air.Skill | air.Strategy) else None)

    @property
    def access_objects(self) -> list[Object]:
        """The tool's memory accesses, as a request and a trace give them."""
        return _as_objects(self.accesses)

    def check(self) -> None:
        """Raises unless the tool may run. With no binding, only one that needs nothing passes, or a
        rehearsal.
        """
        if any(access not in ("read", "write") for _, access in self.accesses):
            raise RunError(Authority.MemoryAccessUnsupported, "A memory can only be read or written.")
        if self.binding is None:
            self._check_unbound()
            self._check_owner()
        else:
            self._check_grants(self.binding)
            self._check_memories(self.binding)
            self._check_owner()
            self._check_capabilities(self.binding)
            self._check_secrets(self.binding)
        source = "agent_memory_scope" if self._frame.agent else "memory_scope"
        self._memory_events("authorized", self.accesses, authority_source=source)
        source = "binding_and_agent_secret_scope" if self._frame.agent else "binding_secret_scope"
        self._secret_events("authorized", self.handles if self.binding else [], authority_source=source)

    def _memory_events(self, verdict: str, accesses: list[Access], **facts: str) -> None:
        owner = without_none(owner_ref=self.owner and self.owner.id)
        for access in _as_objects(accesses):
            payload = {**owner, **self._frame.callee_facts, "tool_ref": self._tool.id, **access, **facts}
            self._frame.emit(f"memory_access_{verdict}", payload)

    def _secret_events(self, verdict: str, handles: list[str], **facts: str) -> None:
        for handle in handles:
            payload = self._frame.callee_facts | {"tool_ref": self._tool.id, "secret_handle": handle, **facts}
            self._frame.emit(f"secret_handle_{verdict}", payload)

    def _memory_error(
        self, code: FailureCode, message: str, missing: list[Access], **details: object
    ) -> RunError:
        return RunError(
            code,
            message,
            memory_ref=missing[0][0],
            memory_access=missing[0][1],
            missing_memory_accesses=_as_objects(missing),
            required_memory_accesses=self.access_objects,
            **details,
        )

    def _check_unbound(self) -> None:
        tool, has_manifest = self._tool, self._manifest is not None
        needs_nothing = not (tool.required_capabilities or self.handles or self.accesses)
        if not has_manifest and (needs_nothing or self._frame.run.options.rehearse):
            return
        reason = "binding_missing" if has_manifest else "manifest_missing"
        self._secret_events("refused", self.handles, reason=reason)
        self._memory_events("refused", self.accesses, reason=reason)
        message = f"The manifest has no binding for `{tool.id}`." if has_manifest else no_manifest(tool)
        if self.accesses:
            raise self._memory_error(Business.MemoryBindingMissing, message, self.accesses)
        raise RunError(
            Handler.ToolBindingMissing if has_manifest else Handler.ToolBindingManifestMissing, message
        )

    def _check_grants(self, binding: Binding) -> None:
        ungranted = [access for access in self.accesses if f"memory_{access[1]}" not in binding.grants]
        lacks_secrets = bool(self.handles) and "secret_read" not in binding.grants
        self._secret_events("refused", self.handles if lacks_secrets else [], reason="grant_missing")
        self._memory_events("refused", ungranted, reason="grant_missing")
        if ungranted or lacks_secrets:
            grant = f"memory_{ungranted[0][1]}" if ungranted else "secret_read"
            message = f"The binding of `{self._tool.name}` does not grant `{grant}`."
            facts = {"missing_capability": grant, "granted_capabilities": binding.grants}
            if ungranted:
                raise self._memory_error(Authority.MemoryGrantMissing, message, ungranted, **facts)
            raise RunError(
                Authority.SecretReadGrantMissing, message, secret_handles_required=self.handles, **facts
            )

    def _check_memories(self, binding: Binding) -> None:
        granted: list[Access] = [(grant.ref, grant.access) for grant in binding.memories]
        if missing := [access for access in self.accesses if access not in granted]:
            self._memory_events("refused", missing, reason="binding_memory_missing")
            message = f"The binding of `{self._tool.name}` lacks {_in_words(missing)} in `memories`."
            held = _as_objects([access for access in self.accesses if access in granted])
            raise self._memory_error(
                Authority.MemoryNotGrantedToBinding, message, missing, granted_memory_accesses=held
            )

    def _check_owner(self) -> None:
        scopes = accesses_of(self.owner.memory_scopes) if self.owner else []
        if missing := [access for access in self.accesses if access not in scopes]:
            self._memory_events("refused", missing, reason="owner_scope_missing")
            owner = self.owner
            who = f"`{owner.name}` has no such scope" if owner else "an entry has no caller to hold it"
            message = f"`{self._tool.name}` needs the memory scope {_in_words(missing)}, and {who}."
            raise self._memory_error(
                Authority.MemoryNotGrantedToOwner, message, missing, owner_memory_scopes=_as_objects(scopes)
            )

    def _check_capabilities(self, binding: Binding) -> None:
        required = self._tool.required_capabilities
        if missing := [capability for capability in required if capability not in binding.grants]:
            raise RunError(
                Authority.ToolCapabilityNotGranted,
                f"The binding of `{self._tool.name}` does not grant {listing(missing)}.",
                missing_capability=missing[0],
                missing_capabilities=missing,
                required_capabilities=required,
                granted_capabilities=binding.grants,
            )

    def _check_secrets(self, binding: Binding) -> None:
        frame, name, handles = self._frame, self._tool.name, self.handles
        if missing := [handle for handle in handles if handle not in binding.secrets]:
            message = f"The binding of `{name}` lacks {listing(missing)} in `secrets`."
            raise self._secret_error(
                Authority.SecretRequiredButNotBound, message, dict.fromkeys(missing, "binding_secret_missing")
            )
        if reasons := {
            handle: reason for handle in handles if (reason := frame.run.host.secrets.refusal(handle))
        }:
            handle, reason = next(iter(reasons.items()))
            code, state = REFUSALS[reason][0], frame.run.host.secrets.refusal_text(handle)
            raise self._secret_error(code, f"`{name}` needs the secret `{handle}`, which {state}.", reasons)
        if frame.agent and self._manifest:
            scope = self._manifest.agent_secret_scopes.get(frame.agent.id, [])
            if missing := [handle for handle in handles if handle not in scope]:
                message = f"The secret scope of `{frame.agent.name}` lacks {listing(missing)}, for `{name}`."
                raise self._secret_error(
                    Authority.SecretNotGrantedToAgent, message, dict.fromkeys(missing, "agent_scope_missing")
                )

    def _secret_error(self, code: FailureCode, message: str, reasons: dict[str, str]) -> RunError:
        for handle, reason in reasons.items():
            self._secret_events("refused", [handle], reason=reason)
        return RunError(
            code,
            message,
            missing_secret_handles=list(reasons),
            secret_handles_required=self.handles,
            secret_handles_granted=[handle for handle in self.handles if handle not in reasons],
            secret_handles_refused=list(reasons),
            secret_refusal_reasons=reasons,
        )

    def resources(self) -> list[Object]:
        """The active resource bindings of the tool's memories, cut down to what the tool declares."""
        bound = self._frame.run.host.resources
        found = []
        for memory in dict.fromkeys(memory for memory, _ in self.accesses):
            resource = bound.resources.get(memory) if bound else None
            if resource is None or not resource.active:
                continue
            grants = [f"memory.{access}" for other, access in self.accesses if other == memory]
            subject = f"The resource binding of `{name_of(memory)}`"
            if missing := [grant for grant in grants if grant not in resource.grants]:
                message = f"{subject} does not grant {listing(missing)}."
                raise RunError(
                    Authority.ResourceBindingGrantMissing,
                    message,
                    memory_ref=memory,
                    missing_capabilities=missing,
                )
            available = [handle for handle in resource.secrets if handle in self.handles]
            if missing := [handle for handle in resource.required_secrets if handle not in available]:
                message = f"{subject} requires {listing(missing)}, which it and the tool must both list."
                raise RunError(
                    Authority.ResourceBindingSecretMissing,
                    message,
                    memory_ref=memory,
                    missing_secret_handles=missing,
                )
            found.append(
                without_none(
                    resource_ref=memory,
                    kind=resource.kind,
                    provider=resource.provider,
                    grants=grants,
                    secret_handles=available,
                    required_secret_handles=resource.required_secrets,
                    config=resource.config,
                    limits=resource.limits and resource.limits.model_dump(exclude_none=True),
                )
            )
        return found

    def announce_binding(self, binding: Binding, resources: list[Object]) -> None:
        accesses, rules = self.access_objects, binding.payload_constraints
        named = [
            {key: resource[key] for key in ("resource_ref", "kind", "provider")} for resource in resources
        ]
        payload = without_none(
            tool_ref=self._tool.id,
            **self._frame.callee_facts,
            required_capabilities=self._tool.required_capabilities,
            granted_capabilities=binding.grants,
            memory_accesses_required=accesses,
            memory_accesses_granted=accesses,
            **dict.fromkeys(
                ("secret_handles_required", "secret_handles_granted", "secret_handles_used"), self.handles
            ),
            handler_kind=binding.handler.kind,
            effect_contract_kind=binding.effect_contract.kind,
            effect_retry_mode=binding.effect_contract.retry_mode,
            timeout_ms=binding.timeout_ms,
            max_payload_bytes=binding.max_payload_bytes,
            payload_constraints=rules and traced_constraints(rules),
            resource_bindings=named or None,
            scope="binding_only",
        )
        self._frame.emit("tool_binding_authorized", payload)


def no_manifest(tool: air.Tool) -> str:
    return f"The run has no manifest to bind `{tool.name}` to a handler."


_LEAKING_KEYS = frozenset({"content", "raw", "document", "prompt", "secret", "connection_string"})
_REFUSALS: dict[str, tuple[FailureCode, str]] = {
    "invalid_metadata": (Business.MemoryMetadataInvalid, "is not well formed"),
    "metadata_leak_detected": (Business.MemoryMetadataLeakDetected, "holds a secret, or a key for content"),
    "unauthorized_memory_metadata": (
        Authority.MemoryMetadataUnauthorized,
        "names an access that the tool lacks",
    ),
}
_PROVENANCE = {
    "memory_ref",
    "operation",
    "source_kind",
    "source_ref",
    "writer_ref",
    "written_at",
    "integrity_evidence",
}


def _an_instant(text: str) -> str:
    if instant(text) is None:
        raise ValueError
    return text


class _Item(Closed):
    memory_ref: str
    operation: str
    source_kind: Literal[
        "touba_run", "human_input", "external_content", "tool_result", "backend_import", "unknown"
    ]
    source_ref: NonBlank
    integrity_evidence: Literal[
        "none", "handler_reported", "digest_reported", "digest_matched", "digest_mismatch", "stale_by_policy"
    ]
    digest_kind: Literal["sha256"] | None = None
    digest: NonBlank | None = None
    writer_ref: str | None = None
    written_at: Annotated[str, AfterValidator(_an_instant)] | None = None
    schema_ref: str | None = None
    version_ref: str | None = None


def observe_metadata(frame: Frame, authorization: Authorization, listed: Value) -> None:
    """Checks and traces what a handler says of the memories that it touched. It is never enforced."""
    owner = authorization.owner
    parties = without_none(tool_ref=frame.ref, owner_ref=owner and owner.id) | frame.callee_facts

    def refused(reason: str, path: str) -> RunError:
        code, problem = _REFUSALS[reason]
        facts = {"reason": reason, "runtime_error_code": code, "schema_path": path}
        frame.emit("memory_metadata_refused", parties | facts)
        return RunError(code, f"The handler's `{path}` {problem}.", schema_path=path)

    if not isinstance(listed, list):
        raise refused("invalid_metadata", "memory_metadata")
    items = []
    for index, given in enumerate(listed):
        path = f"memory_metadata[{index}]"
        has_leaking_key = isinstance(given, dict) and _LEAKING_KEYS & given.keys()
        if has_leaking_key or frame.run.host.secrets.found_in(given):
            raise refused("metadata_leak_detected", path)
        try:
            items.append(item := _Item.model_validate(given))
        except ValidationError:
            raise refused("invalid_metadata", path) from None
        if (item.digest is None) != (item.digest_kind is None):
            raise refused("invalid_metadata", path)
        if (item.memory_ref, item.operation) not in authorization.accesses:
            raise refused("unauthorized_memory_metadata", path)
    for item in items:
        frame.emit(
            "memory_provenance_observed", parties | item.model_dump(include=_PROVENANCE, exclude_none=True)
        )
        integrity = item.model_dump(exclude=_PROVENANCE, exclude_none=True)
        if integrity or item.integrity_evidence != "none":
            common = item.model_dump(include={"memory_ref", "operation", "integrity_evidence"})
            frame.emit("memory_integrity_observed", parties | common | integrity)
