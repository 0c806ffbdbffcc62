"""`parallel`: one branch for each item, a bounded number at a time, joined in order."""

from __future__ import annotations

import asyncio

from touba_core.air import model as air
from touba_core.runtime.agents.callers import authorize
from touba_core.runtime.branch import Branch, Crew, Operation
from touba_core.runtime.calls import allowed_target, handled
from touba_core.runtime.codes import Authority, Business, Handler
from touba_core.runtime.endings import (
    Cancelled,
    Ending,
    Halted,
    Paused,
    RunError,
    Stopped,
    as_record,
    from_record,
)
from touba_core.runtime.frame import Call, Frame
from touba_core.runtime.paying import pay
from touba_core.runtime.program import Callable, inputs_of
from touba_core.runtime.values import Object, Value, refuse_if_huge


async def run_group(frame: Frame, node: air.Node) -> air.EdgeRole:
    target = allowed_target(frame, node, Authority.InvalidParallelContract)
    items = frame.evaluator.items(node.collection_ref or "", frame.values)
    if len(items) > (most := min(node.max_items or 0, frame.run.options.max_items)):
        frame.emit_here("parallel_group_refused", {"reason": "item_limit_or_type"})
        whose = "its `max_items`" if most == node.max_items else "the host's limit"
        message = f"The list has {len(items)} items, and {whose} is {most}."
        raise RunError(Authority.ParallelItemLimitExceeded, message)
    if isinstance(target, air.Agent):
        authorize(frame, target)
    group = _Group(frame, node, target, [_arguments(frame, node, target, item) for item in items])
    branch, writes = frame.branch, frame.branch.writes
    joined = await branch.recorded("group", group.perform)
    if "ending" in joined:
        ending = from_record(joined["ending"])
        if isinstance(ending, RunError):
            return handled(frame, node, ending, has_written=branch.writes > writes)
        raise ending
    frame.add_messages(joined["messages"])
    frame.bind(node.result_binding, joined["results"])
    return "next"


def _arguments(frame: Frame, node: air.Node, target: Callable, item: Value) -> list[Value]:
    scope = frame.values | {(node.item_binding or "").removeprefix("value:"): item}
    arguments = [frame.evaluator.value(handle, scope) for handle in node.arguments]
    named = {parameter.name: value for parameter, value in zip(inputs_of(target), arguments, strict=False)}
    if wrong := frame.run.program.types.arguments_mismatch(named, inputs_of(target), "arguments"):
        raise wrong.error(Business.ParallelInputTypeMismatch, f"The arguments do not fit `{target.name}`")
    return arguments


class _Group:
    def __init__(self, frame: Frame, node: air.Node, target: Callable, arguments: list[list[Value]]) -> None:
        self._frame = frame
        self._node = node
        self._target = target
        self._arguments = arguments
        parent = frame.branch
        parent.groups += 1
        self._id = (
            f"{parent.id}/group-{parent.groups}"
            if parent.crew
            else f"{frame.run.id}/parallel-{parent.groups}"
        )
        self._crew = parent.crew or Crew()
        self._branches = [
            Branch(
                frame.run,
                name,
                self._crew,
                {"group_id": self._id, "branch_id": name, "parent_branch_id": parent.id or None},
            )
            for name in (f"{self._id}/{index}" for index in range(len(arguments)))
        ]
        self._results: dict[int, Value] = {}

    async def perform(self, operation: Operation) -> Object:
        """A failure at admission is raised. That of a branch is given back, for the node's failure path."""
        frame, crew, count = self._frame, self._crew, len(self._branches)
        run, is_outermost = frame.run, frame.branch.crew is None
        if operation.begun and "ending" in operation.begun:
            return self._ended_before_a_crash(operation)
        if run.live_branches + count > run.options.max_branches and not operation.is_resumed:
            message = f"The run would have more than {run.options.max_branches} branches at once."
            raise RunError(Authority.ParallelBranchLimitExceeded, message)
        if is_outermost:
            crew.is_pausing = run.answers.leave_a_wait_open(self._id)
            crew.on_first_ending = lambda ending: self._foresee(operation, ending)
        width = min(self._node.max_concurrency or 1, run.options.max_concurrency)
        kind = "parallel_group_resumed" if operation.is_resumed else "parallel_group_admitted"
        operation.begin()
        frame.emit_here(kind, {"group_id": self._id, "count": count, "max_concurrency": width})
        await self._run_branches(min(width, count))
        operation.writes = sum(branch.writes for branch in self._branches)
        if crew.ending:
            return self._failed(crew.ending, is_outermost=is_outermost)
        if len(self._results) < count:
            raise Paused
        results = [self._results[index] for index in range(count)]
        refuse_if_huge(results)
        frame.emit_here("parallel_join_completed", {"group_id": self._id, "count": count})
        return {"results": results, "messages": [one for branch in self._branches for one in branch.messages]}

    def _foresee(self, operation: Operation, ending: Ending) -> None:
        """Should the process die while running calls are awaited, a resume must start nothing more."""
        if isinstance(ending, RunError | Stopped):
            operation.foresee(as_record(ending))

    def _ended_before_a_crash(self, operation: Operation) -> Object:
        journal, inside = self._frame.run.journal, f"{self._id}/"
        records = [record for (name, _), record in journal.records.items() if name.startswith(inside)]
        states = [
            effect["state"] for record in records if (effect := (record.get("begun") or {}).get("effect"))
        ]
        operation.writes = sum(state != "not_applied" for state in states)
        if "dispatched" in states:
            error = RunError(
                Handler.EffectOutcomeUnknown, "The run died while an external write was under way."
            )
            return {"ending": as_record(error)}
        return {"ending": (operation.begun or {})["ending"]}

    async def _run_branches(self, width: int) -> None:
        queue = iter(range(len(self._branches)))

        async def work() -> None:
            for index in queue:
                # One that was under way before a pause must be rebuilt, for it may hold a wait.
                is_due = index < width or self._branches[index].has_begun or not self._crew.is_pausing
                if is_due and not self._crew.ending:
                    await self._run_branch(index)

        self._frame.run.live_branches += len(self._branches)
        try:
            await asyncio.gather(*(work() for _ in range(width)))
        finally:
            self._frame.run.live_branches -= len(self._branches)

    async def _run_branch(self, index: int) -> None:
        branch, facts = self._branches[index], {"index": index}
        caller = self._frame.on(branch)
        caller.emit("parallel_branch_started", facts)
        try:
            await pay(caller, self._target.id, step=False)
            self._results[index] = await branch.run.invoke(
                Call(self._target, self._arguments[index], branch, caller)
            )
        except Ending as ending:
            caller.emit("parallel_branch_suspended", facts)
            if isinstance(ending, Paused):
                self._crew.is_pausing = True
            elif not isinstance(ending, Halted):
                self._crew.end(ending, branch.id)
        else:
            caller.emit("parallel_branch_completed", facts)

    def _failed(self, ending: Ending, *, is_outermost: bool) -> Object:
        endings = {Stopped: "RuntimeStopped", Cancelled: "RuntimeCancelled"}
        code = ending.code if isinstance(ending, RunError) else endings[type(ending)]
        facts = {"group_id": self._id, "branch_id": self._crew.first_to_end, "runtime_error_code": code}
        self._frame.emit_here("parallel_join_failed", facts)
        if is_outermost and isinstance(ending, RunError | Stopped):
            return {"ending": as_record(ending)}
        raise ending if is_outermost else Halted
