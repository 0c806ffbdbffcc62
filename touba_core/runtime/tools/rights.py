"""Whether this tool may run here at all: the checks of the manifest, in the contract's order."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.base.diagnostic import listing
from touba_core.manifest.model import Binding
from touba_core.manifest.needs import name_of
from touba_core.runtime.codes import Authority, Business, FailureCode, Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.secrets import REFUSALS
from touba_core.runtime.tools.constraints import traced_constraints
from touba_core.runtime.values import Object, without_none

Access = tuple[str, str]


def accesses_of(listed: list[air.MemoryAccess]) -> list[Access]:
    return list(dict.fromkeys((access.memory_ref, access.access) for access in listed))


def as_objects(accesses: list[Access]) -> list[Object]:
    return [{"memory_ref": memory, "access": access} for memory, access in accesses]


def _in_words(accesses: list[Access]) -> str:
    return listing(f"{name_of(memory)} {access}" for memory, access in accesses)


class Rights:
    def __init__(self, frame: Frame, tool: air.Tool) -> None:
        self._frame = frame
        self._tool = tool
        self._manifest = frame.run.host.manifest
        self.binding = self._manifest.bindings.get(tool.id) if self._manifest else None
        self.accesses = accesses_of(tool.memory_accesses)
        self.handles = list(dict.fromkeys(tool.required_secrets))
        caller = frame.caller.definition if frame.caller else None
        self.owner = frame.agent or (caller if isinstance(caller, air.Skill | air.Strategy) else None)

    def check(self) -> None:
        """Without a binding, it passes only a tool that needs nothing, or a rehearsal with no manifest."""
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
        for access in as_objects(accesses):
            payload = {**owner, **self._frame.behind, "tool_ref": self._tool.id, **access, **facts}
            self._frame.emit(f"memory_access_{verdict}", payload)

    def _secret_events(self, verdict: str, handles: list[str], **facts: str) -> None:
        for handle in handles:
            payload = {**self._frame.behind, "tool_ref": self._tool.id, "secret_handle": handle, **facts}
            self._frame.emit(f"secret_handle_{verdict}", payload)

    def _memory_error(
        self, code: FailureCode, message: str, missing: list[Access], **details: object
    ) -> RunError:
        return RunError(
            code,
            message,
            memory_ref=missing[0][0],
            memory_access=missing[0][1],
            missing_memory_accesses=as_objects(missing),
            required_memory_accesses=as_objects(self.accesses),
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
            held = as_objects([access for access in self.accesses if access in granted])
            raise self._memory_error(
                Authority.MemoryNotGrantedToBinding, message, missing, granted_memory_accesses=held
            )

    def _check_owner(self) -> None:
        scopes = accesses_of(self.owner.memory_scopes) if self.owner else []
        if missing := [access for access in self.accesses if access not in scopes]:
            self._memory_events("refused", missing, reason="owner_scope_missing")
            who = (
                f"`{self.owner.name}` has no such scope"
                if self.owner
                else "an entry has no caller to hold it"
            )
            message = f"`{self._tool.name}` needs the memory scope {_in_words(missing)}, and {who}."
            raise self._memory_error(
                Authority.MemoryNotGrantedToOwner, message, missing, owner_memory_scopes=as_objects(scopes)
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
            code, state = REFUSALS[reason][0], frame.run.host.secrets.complaint(handle)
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
        accesses, rules = as_objects(self.accesses), binding.payload_constraints
        named = [
            {key: resource[key] for key in ("resource_ref", "kind", "provider")} for resource in resources
        ]
        payload = without_none(
            tool_ref=self._tool.id,
            **self._frame.behind,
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
