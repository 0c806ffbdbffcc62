"""Turns one attempt at a model's decision into the exchange that the journal keeps."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from touba_core.runtime.errors import Authority, RunError
from touba_core.runtime.frame import AgentState
from touba_core.runtime.protocols import Transcript
from touba_core.runtime.state.exchanges import Exchange, Message
from touba_core.runtime.trace import now

# How many characters are kept of the start of each message and of a reply, and as many of its end.
_PROMPT_HALF, _REPLY_HALF = 128 * 1024, 32 * 1024


@contextmanager
def recorded_exchange(
    state: AgentState, model: str, attempt: int, event_id: str | None
) -> Iterator[Transcript]:
    """Times the block, in which the provider fills in the transcript, and stages it however that ends."""
    frame, run, transcript = state.frame, state.frame.run, Transcript()
    started_at, began = now(), time.monotonic()
    problem: str | None = "The run ended before the model replied."
    omission = None
    try:
        yield transcript
        problem = None
    except RunError as error:
        problem = error.message
        if error.code is Authority.SecretValueInResult:
            transcript.reply, omission = None, "The reply is not kept, because it holds a secret's value."
        raise
    finally:
        redactor = run.host.redactor
        exchange = Exchange(
            agent_ref=state.agent.id,
            model=model,
            branch=frame.branch.id,
            tick=frame.branch.tick,
            step=state.step or 0,
            attempt=attempt,
            event_id=event_id,
            started_at=started_at,
            duration_ms=round((time.monotonic() - began) * 1000),
            input_tokens=transcript.input_tokens,
            output_tokens=transcript.output_tokens,
            prompt=[
                Message(role, redactor.excerpt(text, _PROMPT_HALF, _PROMPT_HALF))
                for role, text in transcript.prompt
            ],
            reply=transcript.reply and redactor.excerpt(transcript.reply, _REPLY_HALF, _REPLY_HALF),
            problem=problem and redactor.redacted(problem),
            omission=omission,
            invocation_id=frame.agent_invocation_id,
        )
        run.journal.stage_exchange(exchange)
        if listener := run.controls.on_exchange:
            listener(exchange)
