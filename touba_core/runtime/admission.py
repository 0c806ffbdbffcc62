"""Loads and checks what a run needs before it starts. After an `AdmissionError`, nothing has run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from touba_core.air import model as air
from touba_core.air.links import reached_from
from touba_core.air.loader import AirError, load
from touba_core.base.diagnostic import listing, shortened
from touba_core.base.refs import module_of, name_of
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.runtime.agents.decisions import host_decision
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.functions import FunctionExecutor, FunctionProvider
from touba_core.runtime.human.signers import SIGNER_RULES
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.program import CallableDefinition, LoadedProgram, output_of
from touba_core.runtime.protocols import are_initial_modes
from touba_core.runtime.retry import WriteOutcome, open_writes
from touba_core.runtime.run import Host
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.values import Value, to_value

if TYPE_CHECKING:
    from touba_core.manifest.project_files import ResourceBindings

_METADATA_KEYS = {
    *("provider_kind", "provider_name", "provider_version", "model_family", "model_id"),
    *("prompt_template_id", "decision_schema_version"),
}


def load_program(air: str) -> LoadedProgram:
    try:
        return LoadedProgram(load(air))
    except AirError as error:
        raise AdmissionError(Admission.AirInvalid, "air", error.in_full) from error


def find_entry(program: LoadedProgram, wanted: str | None, *, or_trigger: bool = False) -> str:
    """Resolves an entry's ref or name to its ref. Of several with one name, that of the main module wins."""
    if wanted is None:
        if program.default_entry is None:
            message = "The program has no strategy, skill or function."
            raise AdmissionError(Admission.MissingEntry, "entry", message)
        return program.default_entry
    names = {ref: definition.name for ref, definition in program.callables.items()}
    if or_trigger:
        names |= {ref: trigger.name for ref, trigger in program.triggers.items()}
    if wanted in names:
        return wanted
    named = [ref for ref, name in names.items() if name == wanted]
    named = [ref for ref in named if module_of(ref) == module_of(program.document.module.id)] or named
    if len(named) == 1:
        return named[0]
    shown = shortened(wanted, 200)
    if named:
        message = (
            f"The program has several entries named `{shown}`. Use one of the refs {listing(named, 'or')}."
        )
    elif wanted in program.triggers:
        message = f"The program has no entry `{shown}`. A trigger is started by an event."
    else:
        refs = {name: ref for ref, name in names.items()}
        help = did_you_mean(refs.get(nearest(name_of(wanted), refs) or ""))
        message = f"The program has no entry `{shown}`. {help or ''}".strip()
    raise AdmissionError(Admission.EntryNotFound, "entry", message)


def admitted(value: object, code: Admission, stage: str, what: str) -> Value:
    """Copies a value from the caller into plain JSON, or refuses the run."""
    try:
        return to_value(value)
    except ValueError as error:
        raise AdmissionError(code, stage, f"{what} cannot be used: {error}.") from None


def admit_answers(controls: Controls) -> None:
    """Checks the form of the caller's answers, and replaces each group with a plain JSON copy."""
    for name, code, stage in (
        ("human_decisions", Admission.HumanDecisionsInvalid, "human_decisions"),
        ("user_inputs", Admission.UserInputsInvalid, "user_inputs"),
        ("agent_decisions", Admission.AgentDecisionsInvalid, "agent_decisions"),
        ("answers", Admission.ArgumentsInvalid, "arguments"),
    ):
        what = f"The {name.replace('_', ' ')}"
        if not isinstance(given := admitted(getattr(controls, name), code, stage, what), dict):
            raise AdmissionError(code, stage, f"{what} must be an object whose keys are refs.")
        setattr(controls, name, given)
    if not all(map(host_decision, controls.agent_decisions.values())):
        message = "An agent's decision is a ref, or `{target_ref, arguments?, reason?, source?}`."
        raise AdmissionError(Admission.AgentDecisionsInvalid, "agent_decisions", message)


def check_outcomes(
    program: LoadedProgram, journal: Journal, outcomes: Mapping[str, WriteOutcome], secrets: Secrets
) -> None:
    """Refuses an outcome that contradicts the journal, or whose value the tool could not have given."""
    writes = {write.effect_id: write for write in open_writes(journal)}
    for effect_id, outcome in outcomes.items():
        if effect_id not in writes:
            raise _invalid_outcome(f"`{secrets.redacted(effect_id)}` is not a write that this run left open.")
        write = writes[effect_id]
        if not outcome.is_applied and write.is_applied and not write.is_stated:
            raise _invalid_outcome(f"The handler of `{write.tool_ref}` confirmed that it made this write.")
        if secrets.found_in(outcome.value):
            raise _invalid_outcome("A secret's value is in the value of a write.")
        output = output_of(program.callables[write.tool_ref])
        if outcome.value is None or not output:
            continue
        if wrong := program.types.mismatch(outcome.value, output, "value"):
            raise _invalid_outcome(f"The value does not fit `{write.tool_ref}`: {wrong.sentence}")


def check_values_given(
    program: LoadedProgram, journal: Journal, outcomes: Mapping[str, WriteOutcome]
) -> None:
    """Refuses to go on from an applied write without the result that the program expects of it."""
    for write in open_writes(journal):
        outcome, tool = outcomes.get(write.effect_id), program.callables[write.tool_ref]
        if outcome and outcome.is_applied and outcome.value is None and output_of(tool):
            raise _invalid_outcome(
                f"The program goes on with the result of `{tool.id}`, so give that value too."
            )


def _invalid_outcome(message: str) -> AdmissionError:
    return AdmissionError(Admission.ArgumentsInvalid, "arguments", message)


def load_files(
    program: LoadedProgram, options: Options, texts: Mapping[Path, str], *, reads_values: bool
) -> Host:
    """Loads the resource bindings, the manifest and the secrets profile. `texts` are unsaved buffers."""
    host = Host(Secrets(folder=Path() if reads_values else None))
    if not (options.resource_bindings or options.manifest or options.secrets):
        _check_resources(program, None, is_required=options.require_resource_bindings)
        return host
    from touba_core.runtime.host_files import read_manifest, read_resources, read_secrets_profile

    if path := options.resource_bindings:
        host.resources = read_resources([path, *options.more_resource_bindings], texts)
    _check_resources(program, host.resources, is_required=options.require_resource_bindings)
    if path := options.manifest:
        host.manifest = read_manifest(path, texts)
    path = options.secrets
    profile = read_secrets_profile(path, texts) if path else None
    host.secrets = Secrets(profile, (path.parent if path else Path()) if reads_values else None)
    return host


def _check_resources(program: LoadedProgram, bound: ResourceBindings | None, *, is_required: bool) -> None:
    declared = program.document.definitions
    memories = [memory.id for memory in declared.memories]
    known = {*memories, *program.triggers, *(agent.id for agent in declared.agents)}
    resources = bound.resources if bound else {}
    for ref in resources.keys() - known:
        message = f"The resource bindings name `{ref}`, which the program does not have."
        raise AdmissionError(Admission.ResourceBindingUnknownResource, "resources", message)
    for ref in (*(bound.required_resources if bound else ()), *(memories if is_required else ())):
        if ref not in resources or not resources[ref].active:
            raise AdmissionError(
                Admission.ResourceBindingMissing, "resources", f"`{ref}` has no active resource binding."
            )


def bind_functions(
    program: LoadedProgram, host: Host, options: Options, controls: Controls, lock_folder: Path
) -> Options:
    """Gives the host the application's functions, and returns the options that record them.

    A run that has used a function never falls back to the manifest's process, which may do something else.
    """
    tools = program.document.definitions.tools
    for key, function in controls.tool_functions.items():
        named = [tool for tool in tools if key in (tool.id, tool.name)]
        if len(named) == 1 and named[0].id not in host.executors:
            host.executors[named[0].id] = FunctionExecutor(named[0], function, lock_folder)
            continue
        if not named:
            help = did_you_mean(nearest(name_of(str(key)), [tool.name for tool in tools]))
            message = f"The program has no tool `{shortened(str(key), 200)}`. {help or ''}".strip()
        elif len(named) == 1:
            message = f"`{named[0].name}` is given two functions."
        else:
            refs = listing((tool.id for tool in named), "or")
            message = f"The program has several tools named `{key}`. Use one of the refs {refs}."
        raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
    bound = sorted(ref for ref, one in host.executors.items() if isinstance(one, FunctionExecutor))
    changes: dict[str, object] = {"function_tools": tuple(bound)}
    missing = [f"`{name_of(ref)}`" for ref in options.function_tools if ref not in bound]
    if controls.provider_function is not None:
        host.provider = FunctionProvider(controls.provider_function, host.tracebacks)
        changes |= {"function_provider": True, "provider": None, "model": None, "model_server": None}
        # A function that takes over a run replaces all its models. One that was there before keeps its share.
        if options.agent_model_servers and not options.function_provider:
            changes |= {"agent_models": {}, "agent_model_servers": {}}
        if not are_initial_modes(host.provider.initial_modes):
            message = "The provider's `initial_modes` must map agent refs to `summary` or `capabilities`."
            raise AdmissionError(Admission.InvalidAgentDecisionProvider, "provider", message)
    elif options.provider or options.model:
        changes["function_provider"] = False
    elif options.function_provider:
        missing.append("the provider")
    if missing:
        message = (
            f"The run uses Python functions for {', '.join(missing)}. Continue it through the Python API, "
            "and pass them again."
        )
        raise AdmissionError(Admission.HumanApprovalCheckpointIncompatible, "checkpoint", message)
    return options.model_copy(update=changes)


def bind_mcp_tools(
    program: LoadedProgram, host: Host, options: Options, controls: Controls, stack: AsyncExitStack
) -> None:
    """Has the tools whose bindings name the MCP bridge called over connections that `stack` ends."""
    if host.manifest is None:
        return
    from touba_core.manifest.mcp.binding import is_bridge, names_bridge, without_key_retries

    bindings = host.manifest.bindings
    # A tool function has taken the server's place already, and does get the idempotency key.
    bridged = {
        ref: without_key_retries(one)
        for ref, one in bindings.items()
        if names_bridge(one.handler.args) and ref not in host.executors
    }
    if bridged:
        host.manifest = host.manifest.model_copy(update={"bindings": bindings | bridged})
    if refs := [ref for ref, one in bridged.items() if is_bridge(one.handler)]:
        # Imported here because most runs have none.
        from touba_core.runtime.mcp.executor import McpExecutor

        executor = McpExecutor(options.manifest, options.folder, host.secrets, controls.on_handler, program)
        stack.push_async_callback(executor.close)
        host.executors |= dict.fromkeys(refs, executor)


async def start_modules(host: Host, options: Options, stack: AsyncExitStack) -> None:
    """Starts the approval host and the providers that the options name. `stack` ends them."""
    # Imported here because most runs have neither.
    if options.approval_host:
        from touba_core.runtime.plugins.adapters import started_approval_host

        approvals = started_approval_host(options.approval_host, host.tracebacks)
        host.approvals = await stack.enter_async_context(approvals)
    if options.provider:
        from touba_core.runtime.plugins.adapters import started_provider

        host.provider = await stack.enter_async_context(started_provider(options.provider, host.tracebacks))
    elif options.model:
        from touba_core.runtime.plugins.adapters import started_model

        starting = started_model(options.model, options.model_server)
        host.provider, host.model_server = await stack.enter_async_context(starting)
    await _start_agent_models(host, options, stack)
    providers = filter(None, [host.provider, *host.agent_providers.values()])
    for metadata in (options.provider_metadata, *(provider.metadata for provider in providers)):
        if metadata is not None and not _is_valid_metadata(metadata, host.secrets):
            keys = listing(sorted(_METADATA_KEYS))
            message = f"A provider's metadata must be texts of up to 200 characters, with keys from {keys}."
            raise AdmissionError(Admission.InvalidAgentDecisionProvider, "provider", message)


async def _start_agent_models(host: Host, options: Options, stack: AsyncExitStack) -> None:
    for model in dict.fromkeys(options.agent_models.values()):
        from touba_core.runtime.plugins.adapters import started_model

        starting = started_model(model, options.agent_model_servers.get(model))
        provider, host.agent_model_servers[model] = await stack.enter_async_context(starting)
        host.agent_providers |= {ref: provider for ref, its in options.agent_models.items() if its == model}


def _is_valid_metadata(metadata: object, secrets: Secrets) -> bool:
    return (
        isinstance(metadata, dict)
        and metadata.keys() <= _METADATA_KEYS
        and all(isinstance(text, str) and text.strip() and len(text) <= 200 for text in metadata.values())
        and not secrets.found_in(metadata)
    )


class MissingRequirement(NamedTuple):
    """Something that a real run may come to need and does not have, which is a warning at its start."""

    kind: Literal["binding", "secret", "approval_host"]
    # A sentence for the person who starts the run.
    message: str


def lacks(program: LoadedProgram, entry_ref: str, options: Options, host: Host) -> list[MissingRequirement]:
    """Finds the missing bindings, grants, secrets and approval host that the entry may come to need."""
    refs = set(reached_from(program.document, entry_ref))
    reached = [one for ref, one in program.callables.items() if ref in refs]
    tools = [one for one in reached if isinstance(one, air.Tool)]
    found = [MissingRequirement("binding", message) for message in _missing_bindings(tools, host)]
    found += (MissingRequirement("secret", message) for message in _missing_secrets(tools, host))
    if not options.approval_host and (names := _needing_a_signer(program, reached, host)):
        message = f"The run has no approval host. It needs one to check who approves for {listing(names)}."
        found.append(MissingRequirement("approval_host", message))
    return found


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
            remedy = f" Run `{command}`." if (command := host.secrets.command_to_set(handle)) else ""
            yield f"The secret `{handle}`, for {users}, {host.secrets.refusal_text(handle)}.{remedy}"


def _needing_a_signer(program: LoadedProgram, reached: list[CallableDefinition], host: Host) -> list[str]:
    """The names of the declarations with an approval whose policy says who may sign."""
    bindings = host.manifest.bindings if host.manifest else {}
    policies: list[tuple[str, object]] = [(ref, one.approval_policy) for _, ref, one in program.approvals()]
    policies += ((ref, binding.approval_policy) for ref, binding in bindings.items())
    owners = {ref for ref, policy in policies if any(getattr(policy, rule, None) for rule in SIGNER_RULES)}
    return [one.name for one in reached if one.id in owners]
