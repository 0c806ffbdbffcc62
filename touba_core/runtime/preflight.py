"""Finds what a real run can be seen to lack before it starts, so that it does not fail halfway."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from touba_core.air import model as air
from touba_core.base.diagnostic import listing
from touba_core.runtime.options import Options
from touba_core.runtime.program import Callable, Program
from touba_core.runtime.run import Host

_SIGNER_RULES = ("role", "distinct_from", "exclude_signers")


class Lack(NamedTuple):
    kind: Literal["binding", "secret", "approval_host"]
    # A sentence for the person who starts the run.
    message: str


def lacks(program: Program, entry_ref: str, options: Options, host: Host) -> list[Lack]:
    """The missing bindings, grants, secrets and approval host that the entry may come to need."""
    reached = _reachable(program, entry_ref)
    tools = [one for one in reached if isinstance(one, air.Tool)]
    found = [Lack("binding", message) for message in _missing_bindings(tools, host)]
    found += (Lack("secret", message) for message in _missing_secrets(tools, host))
    if not options.approval_host and (names := _needing_a_signer(program, reached, host)):
        message = f"The run has no approval host. It needs one to check who approves for {listing(names)}."
        found.append(Lack("approval_host", message))
    return found


def _reachable(program: Program, entry_ref: str) -> list[Callable]:
    targets: dict[str, list[str]] = {agent.id: agent.uses for agent in program.document.definitions.agents}
    for graph, node in program.nodes():
        if node.target_ref:
            targets.setdefault(graph.owner_ref, []).append(node.target_ref)
    trigger = program.triggers.get(entry_ref)
    seen, pending = set(), [trigger.target_ref if trigger else entry_ref]
    while pending:
        if (ref := pending.pop()) not in seen:
            seen.add(ref)
            pending += targets.get(ref, ())
    return [definition for ref, definition in program.callables.items() if ref in seen]


def _missing_bindings(tools: list[air.Tool], host: Host) -> Iterator[str]:
    if host.manifest is None:
        if tools:
            yield f"The run has no manifest, so it cannot call {listing(tool.name for tool in tools)}."
        return
    if unbound := [tool.name for tool in tools if tool.id not in host.manifest.bindings]:
        yield f"The manifest has no binding for {listing(unbound)}."
    for tool in tools:
        if binding := host.manifest.bindings.get(tool.id):
            if grants := [name for name in tool.required_capabilities if name not in binding.grants]:
                yield f"The binding of `{tool.name}` does not grant {listing(grants)}."
            if handles := [name for name in tool.required_secrets if name not in binding.secrets]:
                yield f"The binding of `{tool.name}` lacks {listing(handles)} in `secrets`."


def _missing_secrets(tools: list[air.Tool], host: Host) -> Iterator[str]:
    for handle in dict.fromkeys(handle for tool in tools for handle in tool.required_secrets):
        if host.secrets.refusal(handle):
            users = listing(tool.name for tool in tools if handle in tool.required_secrets)
            yield f"The secret `{handle}`, for {users}, {host.secrets.complaint(handle)}."


def _needing_a_signer(program: Program, reached: list[Callable], host: Host) -> list[str]:
    """The names of the declarations with an approval whose policy says who may sign."""
    bindings = host.manifest.bindings if host.manifest else {}
    policies: list[tuple[str, object]] = [
        *((graph.owner_ref, node.approval_policy) for graph, node in program.nodes()),
        *((tool.id, tool.approval_policy) for tool in program.document.definitions.tools),
        *((ref, binding.approval_policy) for ref, binding in bindings.items()),
    ]
    owners = {ref for ref, policy in policies if any(getattr(policy, rule, None) for rule in _SIGNER_RULES)}
    return [one.name for one in reached if one.id in owners]
