"""`show` and `ask`."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.branch import Operation
from touba_core.runtime.codes import Authority, Business
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.people import waiting
from touba_core.runtime.schemas import TEXT
from touba_core.runtime.values import Object, without_none


async def run_interaction(frame: Frame, node: air.Node) -> None:
    assert frame.graph is not None
    ref = frame.graph.interaction_ref(node)
    facts = {"interaction_ref": ref, "mode": node.interaction_mode}
    try:
        text = await _text(frame, node)
        # A literal's handle is its text, which no trace may hold.
        handle = None if node.arguments[0].startswith("literal:") else node.arguments[0]
        if node.interaction_mode == "show":
            frame.add_messages([{"interaction_ref": ref, "text": text}])
            frame.emit_here(
                "user_interaction_shown", facts | without_none(message_ref=handle) | frame.parties
            )
        else:
            await _ask(frame, node, text, facts | without_none(prompt_ref=handle) | frame.parties)
    except RunError as error:
        payload = frame.placed(error).payload("user_interaction", **facts)
        frame.emit("failure_detected", payload, frame.air_ref(node), error.message)
        raise


async def _text(frame: Frame, node: air.Node) -> str:
    if node.interaction_mode not in ("show", "ask"):
        raise RunError(Business.UnsupportedUserInteractionMode, "An interaction is neither `show` nor `ask`.")
    if not node.arguments or (node.interaction_mode == "ask" and not node.result_binding):
        raise RunError(
            Business.InvalidUserInteractionNode, "An interaction lacks its text or its result's name."
        )
    if not isinstance(text := frame.value(node.arguments[0]), str):
        raise RunError(Business.InvalidUserInteractionArgument, f"`{node.interaction_mode}` takes a text.")
    await frame.branch.vet(text, Authority.SecretValueInUserInteraction, "a text for a person")
    return text


async def _ask(frame: Frame, node: air.Node, prompt: str, facts: Object) -> None:
    run, ref = frame.run, facts["interaction_ref"]

    async def perform(operation: Operation) -> str:
        wait = waiting.new_wait(frame, operation, "question", ref, prompt, None, TEXT, "")
        asked = facts | {"interaction_ref": wait.ref}
        if operation.is_resumed and not frame.branch.crew:
            frame.announce_scope()
        if not (operation.is_resumed and frame.branch.crew):
            frame.emit_here("user_interaction_requested", asked)
            frame.emit_here(
                "user_interaction_paused", asked | without_none(resume_target_ref=frame.next_node_id)
            )
        operation.begin(ref=wait.ref, stands=wait.ref in run.answers.standing)
        found = await waiting.answer_to(frame, wait)
        if found is None:
            waiting.cancel_if_told_not_to_pause(frame)
            frame.exit_scope("stopped")
            raise waiting.paused(frame, wait)
        if not isinstance(answer := found[0], str):
            raise RunError(Business.InvalidUserInput, "The answer to a question must be a text.")
        run.host.secrets.vet(answer, Authority.SecretValueInUserInteraction, "an answer")
        answered = {"interaction_ref": wait.ref, "mode": "ask", "result_binding": node.result_binding}
        frame.emit_here("user_interaction_answered", answered | frame.parties)
        return answer

    frame.bind(node.result_binding, await waiting.recorded(frame, "question", lambda: ref, perform))
