"""Gets the author's answer to one wait."""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from lsprotocol import types

from touba_core.ide.running.wording import decision_title, identity_of, question_of, quoted
from touba_core.manifest.requirements import name_of
from touba_core.runtime.outcome import is_rehearsal
from touba_lsp.running.asking import Asker, Declined
from touba_lsp.running.session import Session
from touba_lsp.running.sheets import Sheet, file_for, prune_answers

_MOST_DECISIONS = 6
_OWN_WORDS = {"approval": "Review in a file", "tool": "Write the reply", "decision": "Write the decision"}
_HELP = {
    "approval": "The decision is approved, rejected or cancelled.",
    "question": "The answer is a text.",
    "tool": 'A reply is {"ok": true, "value": …} or {"ok": false, "error": {"code": …, "message": …}}.',
    "decision": "Any of the context's choices will do. Name another target_ref to see it refused.",
}
_MADE, _NOT_MADE = "It was made: go on without sending it", "It was not made: send it again"
_PLAYED_SIGNER = " Add subject_ref or roles to play another signer."
_PLAYED_FAILURE = {"ok": False, "error": {"code": "Rehearsed", "message": "The author let it fail."}}


async def answer_to(session: Session, wait: dict[str, Any], messages: list[str]) -> list[Any]:
    """Empty if the author leaves the run paused."""
    asker, question = Asker(session), _question(session, wait)
    if wait["kind"] == "question":
        return [await _written(session, wait, wait["sample"], messages)]
    if _evidence(wait) and session.plan and not session.plan.options.get("approval_host"):
        # No decision could be accepted, so to ask would only go round in circles.
        advice = (
            "An approval host must attest this decision. Name its module in the setting `touba.approvalHost`."
        )
        session.tell(f"{wait['prompt']} {advice}", types.MessageType.Warning)
        return []
    ready, own_words, cancel = _ready_answers(wait), _OWN_WORDS[wait["kind"]], f"Cancel the {session.noun}"
    is_real = not is_rehearsal(session.run_id)
    choice = await asker.choose(question, [*ready, own_words, cancel], warns=is_real)
    if choice == cancel:
        raise Declined
    if choice is None:
        return []
    if choice == own_words:
        # Whoever only wants to read it must not approve a real payment with one more click.
        decision = {"decision": "rejected" if is_real else "approved", "comment": ""}
        draft = wait["sample"] if wait["kind"] != "approval" else _evidence(wait) | decision
        return [await _written(session, wait, draft, messages)]
    if wait["kind"] == "approval" and _evidence(wait):
        return [await _written(session, wait, {"decision": ready[choice], **_evidence(wait)}, messages)]
    return [ready[choice]]


def _question(session: Session, wait: dict[str, Any]) -> str:
    """A real run says which one it is, since it may have begun elsewhere or beside others."""
    if is_rehearsal(session.run_id) or (run := session.listed()) is None:
        return question_of(wait)
    return f"{question_of(wait)} {identity_of(run.run_id, run.entry_ref, run.inputs, run.messages)}"


async def outcome_of(session: Session, write: dict[str, Any]) -> dict[str, Any]:
    """Asks what became of a write that cannot be sent again. It raises `Declined` if that is left open."""
    asker, tool = Asker(session), name_of(write["tool_ref"])
    given = f" with {quoted(write['arguments'])}" if write.get("arguments") else ""
    named = f"the write of `{tool}`{given}, with the effect id {write['effect_id']}"
    if write["state"] == "applied" and not write.get("is_stated"):
        text, choices = f"The handler made {named}, and gave no usable result.", [_MADE]
    else:
        text = f"What became of {named}? It cannot be sent again safely, so look it up in the other system."
        choices = [_MADE, _NOT_MADE]
    # Some editors select the first choice, and that must not state anything.
    choice = await asker.choose(text, ["Not now", *choices], warns=True)
    if choice not in choices:
        raise Declined
    if choice == _NOT_MADE or not write["sample"]:
        return {"applied": choice == _MADE}
    mark = sha256(write["effect_id"].encode()).hexdigest()[:8]
    sheet = Sheet(session, file_for(session.root, f"run-write-{mark}", ".answer.json"), "Send the answer")
    if not sheet.text():
        help = f"The `value` is what {tool} would have given. The program goes on with it."
        about = {key: write[key] for key in ("effect_id", "arguments")}
        sheet.write({"run": session.run_id, "help": help, "answer": write["sample"], **about})
        prune_answers(sheet.path.parent)
    question = f"What would `{tool}` have given? Send the `answer` in {sheet.name}?"
    answer = await asker.fill(sheet, question, write["schema"], "answer", way_out="Not now")
    return {"applied": True, "value": answer["value"]}


def _ready_answers(wait: dict[str, Any]) -> dict[str, Any]:
    if wait["kind"] == "tool":
        return {"Reply with the sample": wait["sample"], "Let it fail": _PLAYED_FAILURE}
    if wait["kind"] == "decision":
        return {decision_title(choice): choice for choice in wait["context"]["choices"][:_MOST_DECISIONS]}
    return {"Approve": "approved", "Reject": "rejected"}


def _evidence(wait: dict[str, Any]) -> dict[str, str]:
    return {"evidence_ref": ""} if wait["context"].get("needs_evidence") else {}


async def _written(session: Session, wait: dict[str, Any], draft: object, messages: list[str]) -> Any:
    kind, is_played = wait["kind"], is_rehearsal(session.run_id)
    # A file for each wait keeps an old buffer from answering a new one. The draft counts too, or "Reject"
    # would open the file that an earlier "Approve" has filled in.
    mark = sha256(ascii((session.run_id, wait["id"], draft)).encode()).hexdigest()[:8]
    path = file_for(session.root, f"{session.noun}-{kind}-{mark}", ".answer.json")
    sheet = Sheet(session, path, "Send the answer")
    if not sheet.text():
        help = _HELP[kind] + _PLAYED_SIGNER * (is_played and kind == "approval")
        run = session.listed()
        about = {"context": wait["context"], "inputs": run and run.inputs, "shown_so_far": messages[-10:]}
        head = {session.noun: session.run_id, "question": wait["prompt"], "help": help, "answer": draft}
        sheet.write(head | {key: value for key, value in about.items() if value})
        prune_answers(path.parent)
    asked = _question(session, wait) if kind == "question" else wait["prompt"]
    # To see a misfit refused is one of the uses of a rehearsal.
    return await Asker(session).fill(
        sheet, f"{asked} Send the `answer` in {sheet.name}?", wait["schema"], "answer", is_lenient=is_played
    )
