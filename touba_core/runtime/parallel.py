"""`parallel`: one branch for each item, a bounded number at a time, joined in order."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.base.refs import value_name
from touba_core.runtime.agents.selection import authorize
from touba_core.runtime.branch import Branch, Operation
from touba_core.runtime.calls import allowed_target, handle_failure
from touba_core.runtime.concurrency import ParallelState
from touba_core.runtime.errors import (
    Authority,
    Business,
    Cancelled,
    Ending,
    Halted,
    Paused,
    RunError,
    Stopped,
    as_record,
    from_record,
)
from touba_core.runtime.frame import Frame, Invocation
from touba_core.runtime.outcome import Write
from touba_core.runtime.program import CallableDefinition, inputs_of
from touba_core.runtime.tools.effects import unknown_outcome
from touba_core.runtime.values import Object, Value, refuse_if_huge


async def run_group(frame: Frame, node: air.ParallelNode) -> air.EdgeRole:
    branch, writes = frame.branch, frame.branch.writes
    target = allowed_target(frame, node, Authority.InvalidParallelContract)
    items = frame.evaluator.items(node.collection_ref, frame.values)
    await branch.checked(lambda: _check_size(frame, node, len(items)))
    if isinstance(target, air.Agent):
        authorize(frame, target)
    group = _Group(frame, node, target, [_arguments(frame, node, target, item) for item in items])
    if stepper := frame.run.controls.stepper:
        await stepper.branching(frame, group.replay_branch)
    joined = await branch.recorded("group", group.perform)
    if "ending" in joined:
        ending = group.ending or from_record(joined["ending"])
        if isinstance(ending, RunError):
            return await handle_failure(frame, node, ending, has_written=branch.writes > writes)
        raise ending
    frame.add_messages(joined["messages"])
    frame.bind(node.result_binding, joined["results"])
    return "next"


def _check_size(frame: Frame, node: air.ParallelNode, count: int) -> None:
    if count > (limit := min(node.max_items, frame.run.options.max_items)):
        frame.emit_here("parallel_group_refused", {"reason": "item_limit_or_type"})
        whose = "its `max_items`" if limit == node.max_items else "the host's limit"
        message = f"The list has {count} items, and {whose} is {limit}."
        raise RunError(Authority.ParallelItemLimitExceeded, message)


def _arguments(frame: Frame, node: air.ParallelNode, target: CallableDefinition, item: Value) -> list[Value]:
    scope = frame.values | {value_name(node.item_binding): item}
    arguments, inputs = [frame.evaluator.value(handle, scope) for handle in node.arguments], inputs_of(target)
    named = {parameter.name: value for parameter, value in zip(inputs, arguments, strict=False)}
    if mismatch := frame.run.program.types.arguments_mismatch(named, inputs, "arguments"):
        raise mismatch.error(Business.ParallelInputTypeMismatch, f"The arguments do not fit `{target.name}`")
    return arguments


class _Group:
    """One execution of a `parallel` statement."""

    def __init__(
        self, frame: Frame, node: air.ParallelNode, target: CallableDefinition, arguments: list[list[Value]]
    ) -> None:
        self._frame = frame
        self._run = frame.run
        self._node = node
        self._target = target
        self._arguments = arguments
        self._parent = parent = frame.branch
        parent.groups += 1
        prefix = f"{parent.id}/group" if parent.parallel_state else f"{frame.run.id}/parallel"
        self._id = f"{prefix}-{parent.groups}"
        self._results: dict[int, Value] = {}
        # How it ended in this segment, if not with a result.
        self.ending: Ending | None = None

    async def perform(self, operation: Operation) -> Object:
        """Runs the branches. Raises a failure at admission, and returns a branch's for `on failure`."""
        begun = operation.begun or self._admit(operation)
        if "ending" in begun:
            return self._ended(operation, self._in_flight_at_a_crash() or begun["ending"])
        count, width = len(self._arguments), begun["width"]
        kind = "parallel_group_resumed" if operation.is_resumed else "parallel_group_admitted"
        self._frame.emit_here(kind, {"group_id": self._id, "count": count, "max_concurrency": width})
        parallel_state = self._parent.parallel_state or self._new_parallel_state(operation)
        branches = [self._branch(index, parallel_state) for index in range(count)]
        await self._run_branches(parallel_state, branches, min(width, count))
        if parallel_state.ending:
            return self._failed(operation, parallel_state, parallel_state.ending)
        if len(self._results) < count:
            raise Paused
        operation.writes = sum(branch.writes for branch in branches)
        results = [self._results[index] for index in range(count)]
        refuse_if_huge(results)
        self._frame.emit_here("parallel_join_completed", {"group_id": self._id, "count": count})
        return {"results": results, "messages": [one for branch in branches for one in branch.messages]}

    def _admit(self, operation: Operation) -> Object:
        run = self._run
        if run.live_branches + len(self._arguments) > run.options.max_branches:
            message = f"The run would have more than {run.options.max_branches} branches at once."
            raise RunError(Authority.ParallelBranchLimitExceeded, message)
        # A resume keeps the width, so that it has a worker for each branch that was under way.
        width = min(self._node.max_concurrency, run.options.max_concurrency)
        return operation.begin(width=width, writes_before=run.progress.counts.get("writes", 0))

    def _new_parallel_state(self, operation: Operation) -> ParallelState:
        def foresee(ending: Ending) -> None:
            # Should the process die while running calls are awaited, a resume must start nothing more.
            if isinstance(ending, RunError | Stopped):
                operation.foresee(as_record(ending))

        is_pausing = operation.is_resumed and self._run.answers.leave_a_wait_open(self._id)
        return ParallelState(foresee, is_resumed=operation.is_resumed, is_pausing=is_pausing)

    def _branch(self, index: int, parallel_state: ParallelState) -> Branch:
        name = f"{self._id}/{index}"
        facts = {"group_id": self._id, "branch_id": name, "parent_branch_id": self._parent.id or None}
        return Branch(self._run, name, parallel_state, facts)

    async def _run_branches(self, parallel_state: ParallelState, branches: list[Branch], width: int) -> None:
        queue = enumerate(branches)

        async def work() -> None:
            for index, branch in queue:
                # One that was under way before a pause must be rebuilt, for it may hold a wait.
                is_due = index < width or branch.has_begun or not parallel_state.is_pausing
                if is_due and not parallel_state.ending:
                    await self._run_branch(parallel_state, branch, index)

        self._run.live_branches += len(branches)
        try:
            await parallel_state.share(work, width)
        finally:
            self._run.live_branches -= len(branches)

    async def _run_branch(self, parallel_state: ParallelState, branch: Branch, index: int) -> None:
        caller, facts = self._frame.on(branch), {"index": index}
        caller.emit("parallel_branch_started", facts)
        try:
            self._results[index] = await self._call(caller, index)
        except Ending as ending:
            caller.emit("parallel_branch_suspended", facts)
            if isinstance(ending, RunError):
                branch.note_failure(ending)
            if isinstance(ending, Paused):
                parallel_state.is_pausing = True
            elif not isinstance(ending, Halted):
                parallel_state.end(ending, branch.id)
        else:
            caller.emit("parallel_branch_completed", facts)
        if stepper := self._run.controls.stepper:
            stepper.branch_ended(branch)

    async def _call(self, caller: Frame, index: int) -> Value:
        await caller.check_budgets(self._target.id, step=False)
        return await caller.invoke(Invocation(self._target, self._arguments[index], caller.branch, caller))

    async def replay_branch(self, index: int) -> Value:
        """Replays one branch without the others, since it depends only on its own records."""
        parallel_state = ParallelState(lambda _: None, is_resumed=False, is_pausing=False)
        return await self._call(self._frame.on(self._branch(index, parallel_state)), index)

    def _failed(self, operation: Operation, parallel_state: ParallelState, ending: Ending) -> Object:
        endings = {Stopped: "RuntimeStopped", Cancelled: "RuntimeCancelled", Halted: Business.RuntimeFailure}
        code = ending.code if isinstance(ending, RunError) else endings[type(ending)]
        facts = {"group_id": self._id, "branch_id": parallel_state.first_to_end, "runtime_error_code": code}
        self._frame.emit_here("parallel_join_failed", facts)
        if self._parent.parallel_state:
            raise Halted
        if not isinstance(ending, RunError | Stopped):
            raise ending
        self.ending = ending
        # The run may continue with a fallback, which must not inherit the other branches' waits.
        self._run.answers.open.clear()
        return self._ended(operation, as_record(ending))

    def _ended(self, operation: Operation, ending: Object) -> Object:
        # The branches' own counts are not enough, since one that is halted never replays its writes.
        before = (operation.begun or {})["writes_before"]
        operation.writes = self._run.progress.counts.get("writes", 0) - before
        return {"ending": ending}

    def _in_flight_at_a_crash(self) -> Object | None:
        for (name, _), record in self._run.journal.records.items():
            effect = (record.get("begun") or {}).get("effect")
            if effect and effect["state"] == "dispatched" and name.startswith(f"{self._id}/"):
                return as_record(
                    unknown_outcome(Write.from_json(effect), "the run was interrupted while it was under way")
                )
        return None
