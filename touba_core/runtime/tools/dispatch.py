"""Calls a tool: its checks, its approval if it needs one, its executor, and the checks of its reply."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

from touba_core.air import model as air
from touba_core.air.digest import digest
from touba_core.base.refs import approval_ref, value_handle
from touba_core.manifest.model import Binding
from touba_core.manifest.samples import sample_value
from touba_core.runtime.branch import Operation
from touba_core.runtime.cancellation import POLL_SECONDS
from touba_core.runtime.errors import Authority, Business, Handler, ResumeRefusal, RunError, Stopped
from touba_core.runtime.frame import Frame
from touba_core.runtime.human import waits
from touba_core.runtime.human.approvals import Question, decided, node_question, stricter
from touba_core.runtime.outcome import CallContext, ToolWait, Write
from touba_core.runtime.program import IndexedGraph
from touba_core.runtime.protocols import ToolCall, ToolExecutor
from touba_core.runtime.tools import handler_protocol
from touba_core.runtime.tools.authorization import (
    Authorization,
    check_constraints,
    no_manifest,
    observe_metadata,
)
from touba_core.runtime.tools.effects import (
    Effect,
    check_resend,
    earlier_entry,
    entry_facts,
    still_running,
    unsettled,
)
from touba_core.runtime.tools.handler_protocol import request_line
from touba_core.runtime.tools.process import ProcessExecutor
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.value_types import TEXT, Schemas, closed, just
from touba_core.runtime.values import Object, Value, without_none


def merged_policy(tool: air.Tool, binding: Binding | None) -> Object | None:
    """Merges a tool's approval policies in the program and the manifest. None if neither has one."""
    stated = (tool.approval_policy, binding and binding.approval_policy)
    policies = [policy.model_dump(exclude_none=True) for policy in stated if policy is not None]
    if len(policies) < 2:
        return policies[0] if policies else None
    first, second = policies
    merged, reverse = stricter(first, second), stricter(second, first)
    if key := next((key for key in merged if merged[key] != reverse[key]), None):
        message = f"The program and the manifest give `{tool.name}` two different values for `{key}`."
        raise RunError(Authority.ToolApprovalPolicyConflict, message)
    return merged


class Dispatch:
    """One attempt at a tool call. In a rehearsal, the author's answer replaces the executor."""

    def __init__(self, frame: Frame, tool: air.Tool, permit: Object | None = None) -> None:
        self._frame = frame
        self._run = frame.run
        self._tool = tool
        # The approval of this one call, with the digest of the policy under which it was given.
        self._permit = permit
        self._authorization = Authorization(frame, tool)
        self._phase = "admission"
        self._effect: Effect | None = None

    def policy(self) -> Object | None:
        return merged_policy(self._tool, self._authorization.binding)

    def admit_to_approval(self) -> bool:
        """Whether the call needs approval. It checks the call first, so nobody approves a refused one."""
        with self._refusals_traced():
            if self.policy() is None:
                return False
            self._authorization.check()
            self._check_arguments()
            return True

    async def perform(self, operation: Operation) -> Value:
        frame, earlier = self._frame, earlier_entry(operation)
        binding = self._authorization.binding
        is_write = binding is not None and binding.effect_contract.kind == "external_write"
        self._frame.is_silent = bool(operation.begun and operation.begun.get("is_played"))
        with self._refusals_traced():
            if earlier and (stated := (operation.begun or {}).get("stated")):
                return self._stated_result(operation, earlier, stated["value"])
            if earlier:
                check_resend(earlier, binding)
            resources = self._admit()
            if self._run.options.rehearse:
                return await self._rehearse(operation, is_write=is_write)
            async with frame.branch.turn_to_dispatch(self._authorization.accesses):
                await self._wait_for_earlier_attempt(operation)
                frame.check_time(self._tool.id)
                assert binding is not None
                return await self._start(operation, binding, resources)

    async def _wait_for_earlier_attempt(self, operation: Operation) -> None:
        """Waits for an earlier attempt at this write to end, so that it is never in flight twice."""
        if (handler := (operation.begun or {}).get("handler")) is None:
            return
        with self._run.clock.held():
            while still_running(self._run.journal, handler):
                self._run.notice_cancellation(self._frame.span_facts)
                await asyncio.sleep(POLL_SECONDS)

    @contextmanager
    def _refusals_traced(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self._frame.is_silent = False
            error.details["tool_ref"] = self._tool.id
            # A report works the arguments out again, with no profile to tell it that they hold a secret.
            is_unsaid = error.code is not Authority.SecretValueInToolArguments
            if is_unsaid and self._run.host.secrets.found_in(self._frame.values):
                error.details["arguments_hold_secret"] = True
            if self._effect and self._phase != "admission":
                error.details |= entry_facts(self._effect.entry, self._effect.entry.state)
            plain = "not_dispatched" if self._phase == "admission" else "requires_effect_evidence"
            self._status(
                "refused",
                runtime_error_code=error.code,
                effect_status=error.details.get("effect_state", plain),
            )
            raise

    def _status(self, status: str, **facts: object) -> None:
        payload = {"tool_ref": self._tool.id, "phase": self._phase, "status": status, **facts}
        self._frame.emit("tool_execution_status", payload)

    def _admit(self) -> list[Object]:
        frame, authorization, permit = self._frame, self._authorization, self._permit
        self._check_not_overruled()
        policy = self.policy()
        if policy is not None and (permit is None or permit["policy_digest"] != digest(policy)):
            message = f"`{self._tool.name}` now needs an approval that this call has not been given."
            raise RunError(Authority.ToolApprovalRequired, message)
        if permit:
            facts = {"request_id": permit["request_id"], "approval_policy_digest": permit["policy_digest"]}
            frame.emit("tool_approval_authorized", {"tool_ref": self._tool.id, **facts})
            frame.facts = {"approval_request_id": permit["request_id"]}
        authorization.check()
        resources = authorization.resources()
        if authorization.binding:
            authorization.announce_binding(authorization.binding, resources)
        self._check_arguments()
        return resources

    def _check_not_overruled(self) -> None:
        frame: Frame | None = self._frame
        while frame := frame and frame.caller:
            if frame.agent_state and frame.agent_state.is_overruled:
                message = (
                    f"`{frame.definition.name}` has already made another decision, and the retry would carry "
                    "that one out. Retry without the new decision, or cancel the run."
                )
                raise ResumeRefusal(Business.ConflictingAnswers, message)

    def _check_arguments(self) -> None:
        tool, binding, arguments = self._tool, self._authorization.binding, self._frame.values
        if wrong := self._run.program.types.arguments_mismatch(arguments, tool.signature.inputs, "arguments"):
            raise wrong.error(Business.ToolInputSchemaInvalid, f"The arguments do not fit `{tool.name}`")
        if binding and binding.payload_constraints:
            check_constraints(arguments, binding.payload_constraints.input, "arguments", tool.name)
        self._run.host.secrets.refuse_if_in(
            arguments, Authority.SecretValueInToolArguments, f"the arguments of `{tool.name}`"
        )
        if binding is None and not self._run.options.rehearse:
            raise RunError(Handler.ToolBindingMissing, no_manifest(tool))

    def _started(self) -> None:
        self._status("accepted")
        self._phase = "dispatch"
        self._status("started")

    async def _start(self, operation: Operation, binding: Binding, resources: list[Object]) -> Value:
        frame, run = self._frame, self._run
        if binding.effect_contract.kind == "external_write":
            self._effect = Effect(frame, operation, binding, resources)
        effect, call_id = self._effect, f"call:{run.id}:{run.progress.count('calls')}"
        line = request_line(
            frame, self._authorization, binding, call_id, resources, effect.for_handler if effect else None
        )
        executor = self._executor()
        # A segment's first commit locks the run and lists it as running, so that one is never put off.
        stores_later = executor.keeps_connections and run.journal_lock.has_committed
        if effect:
            effect.dispatching(call_id, stores_later=stores_later)
        else:
            operation.begin(call_id=call_id)
            if stores_later:
                operation.note_dispatch(is_write=False)
            else:
                operation.dispatching()
        self._started()
        secrets = run.host.secrets.environment(self._authorization.handles)
        printed: list[Crash] = []
        call = ToolCall(binding, line, secrets, effect.started if effect else None, printed.append)
        try:
            with run.committing_if_slow() if stores_later and not effect else nullcontext():
                return await self._call(executor, call, effect)
        except RunError as error:
            for crash in printed:
                error.traceback_number = run.host.tracebacks.of_tool(
                    crash, self._tool.name, self._tool.id, holds_secret=bool(secrets)
                )
            raise

    async def _call(self, executor: ToolExecutor, call: ToolCall, effect: Effect | None) -> Value:
        try:
            reply = await executor.execute(call)
            if isinstance(reply, bytes):
                reply = handler_protocol.as_reply(handler_protocol.parsed(reply, self._run.host.secrets))
        except RunError as error:
            if effect:
                effect.failed(error)
            raise
        return self._write_result(reply, effect) if effect else self._result(reply)

    def _executor(self) -> ToolExecutor:
        run = self._run
        return run.host.executors.get(self._tool.id) or ProcessExecutor(
            run.options.manifest, run.options.folder, run.controls.on_handler
        )

    async def _rehearse(self, operation: Operation, *, is_write: bool) -> Value:
        frame, tool, types = self._frame, self._tool, self._run.program.types
        self._started()
        frame.is_silent = False
        schemas, output = Schemas(types), tool.signature.output_type
        error = closed({}, {"code": TEXT, "message": TEXT})
        forms = [{"ok": just(True), "value": schemas.of(output)}, {"ok": just(False), "error": error}]
        context = without_none(
            arguments=frame.values, description=tool.description, is_external_write=is_write
        )
        wait: ToolWait = waits.new_wait(
            frame,
            operation,
            "tool",
            tool.id,
            f"What does `{tool.name}` reply?",
            cast(CallContext, context),
            schemas.document({"anyOf": list(map(closed, forms))}),
            {"ok": True, "value": sample_value(output, types) if output else None},
        )
        reply = handler_protocol.as_reply(await waits.played(frame, operation, wait))
        operation.note_write(may_be_made=is_write and reply["ok"])
        return self._result(reply)

    def _stated_result(self, operation: Operation, entry: Write, value: Value) -> Value:
        """Returns the result that a person gave for a write that they found applied. Nothing is called."""
        self._phase = "journal_restore"
        self._status("applied", effect_id=entry.effect_id)
        self._phase = "post_validation"
        self._check_output(value)
        operation.dispatching(is_write=True)
        self._status("accepted", result_origin="journal")
        return value

    def _result(self, reply: Object) -> Value:
        if not reply["ok"]:
            raise handler_protocol.reported_error(reply, self._run.host.secrets)
        self._phase = "post_validation"
        self._run.host.secrets.refuse_if_in(
            reply["value"], Authority.SecretValueInResult, f"the result of `{self._tool.name}`"
        )
        self._observe(reply)
        self._check_output(reply["value"])
        return self._accepted(reply)

    def _write_result(self, reply: Object, effect: Effect) -> Value:
        secrets = self._run.host.secrets
        receipt = handler_protocol.receipt_in(reply, effect.entry, secrets)
        written = receipt.written
        effect.ended(receipt.outcome, None if secrets.found_in(written) else written)
        if not reply["ok"]:
            raise handler_protocol.reported_error(reply, secrets, receipt.fault)
        self._phase = "post_validation"
        if receipt.fault:
            raise RunError(Handler.EffectReceiptInvalid, receipt.fault)
        if receipt.outcome == "not_applied" and effect.entry.state != "not_applied":
            raise unsettled(effect.entry, "its handler declined now, but an earlier attempt may have made it")
        if receipt.outcome == "not_applied":
            raise RunError(
                Business.EffectNotApplied, f"`{self._tool.name}` says that it did not make its write."
            )
        if receipt.outcome == "unknown":
            raise unsettled(effect.entry, "its handler cannot tell")
        self._check_output(reply["value"])
        secrets.refuse_if_in(
            [reply["value"], written], Authority.SecretValueInEffectArtifact, "the reply to an external write"
        )
        self._observe(reply)
        return self._accepted(reply)

    def _observe(self, reply: Object) -> None:
        if "memory_metadata" in reply:
            observe_metadata(self._frame, self._authorization, reply["memory_metadata"])

    def _check_output(self, value: Value) -> None:
        tool, binding = self._tool, self._authorization.binding
        output = tool.signature.output_type
        if output and (wrong := self._run.program.types.mismatch(value, output, "value")):
            raise wrong.error(Handler.ToolOutputSchemaInvalid, f"The result does not fit `{tool.name}`")
        if binding and binding.payload_constraints:
            check_constraints(value, binding.payload_constraints.output, "value", tool.name)

    def _accepted(self, reply: Object) -> Value:
        self._status("accepted", result_origin="handler")
        return reply["value"]


async def call_tool(frame: Frame, tool: air.Tool) -> Value:
    async def needs_approval(_: Operation) -> bool:
        return Dispatch(frame, tool).admit_to_approval()

    if not await frame.branch.recorded("admission", needs_approval):
        return await frame.branch.recorded("tool", Dispatch(frame, tool).perform)
    frame.graph = graph = _approval_graph(tool)
    frame.announce_scope()
    frame.node = graph.entry
    await frame.check_budgets()
    permit = await decided(frame, lambda: _question(frame, tool, graph))
    if permit["decision"] != "approved":
        frame.exit_scope("stopped")
        raise Stopped(f"human_approval_{permit['decision']}")
    frame.node = graph.after(graph.entry, "next")
    await frame.check_budgets()
    result = await frame.branch.recorded("tool", Dispatch(frame, tool, permit).perform)
    frame.exit_scope("success")
    return result


def _question(frame: Frame, tool: air.Tool, graph: IndexedGraph) -> Question:
    policy = Dispatch(frame, tool).policy() or {}
    assert graph.entry.kind == "human_approval"
    question = node_question(frame, graph.entry, policy, f"`{tool.name}` needs approval for this call.")
    question.context["operation"] = {"tool_ref": tool.id, "arguments": frame.values, **frame.callee_facts}
    return question


def _approval_graph(tool: air.Tool) -> IndexedGraph:
    """Builds the two-node graph, approval and dispatch, under which the trace shows an approved call."""
    name = f"graph:tool-approval:{tool.id}"
    approval = air.ApprovalNode(
        id=f"{name}:approval",
        kind="human_approval",
        approval_ref=approval_ref(tool.id),
        approval_mode="required_approval",
        context_refs=[value_handle(parameter.name) for parameter in tool.signature.inputs],
        result_binding="@operation_approval",
    )
    dispatch = air.CallNode(id=f"{name}:dispatch", kind="call_tool", target_ref=tool.id)
    edge = air.Edge(from_node_id=approval.id, to_node_id=dispatch.id, role="next")
    return IndexedGraph(
        air.Graph(
            id=name, owner_ref=tool.id, entry_node_id=approval.id, nodes=[approval, dispatch], edges=[edge]
        )
    )
