"""A run's waits, for a client with prompts of its own."""

from __future__ import annotations

from touba_core.debug.debugger import Debugger
from touba_core.debug.live import Waited
from touba_core.ide.debug_console import offers
from touba_core.ide.running.wording import question_of, quoted
from touba_core.runtime.values import Object
from touba_lsp.dap.wire import optional


def standing(debugger: Debugger, arguments: Object) -> Object:
    is_played = optional(arguments, "forFork", bool, False) or debugger.is_rehearsal
    waited = debugger.live.open_wait
    return {
        "waits": [_told(debugger, one, is_played=is_played) for one in debugger.timeline.waits.values()],
        "open": waited and waited.number,
        "isRehearsal": debugger.is_rehearsal,
        "isFork": debugger.is_fork,
    }


def _told(debugger: Debugger, waited: Waited, *, is_played: bool) -> Object:
    redacted = debugger.redacted
    return {
        "number": waited.number,
        "kind": waited.wait.kind,
        "question": redacted(question_of(waited.wait._asdict())),
        "deadline": waited.wait.deadline,
        "answer": None if waited.answer is None else redacted(quoted(waited.answer)),
        "offers": [
            offer._replace(title=redacted(offer.title), words=redacted(offer.words))._asdict()
            for offer in offers(waited.wait, is_played=is_played)
        ],
    }
