"""The jobs that a worker process does for a run. All but `missing_secrets` execute one segment of it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.runner.hosting.summary import SegmentResult, SegmentSettings, segment_result, truncated
from touba_core.runtime import runs
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.runner.hosting.worker import ParentChannel

_MAX_PLAIN_EVENTS = 10_000
# A long message counts as several frames against the rate limit.
_CHARACTERS_PER_FRAME = 500
_CLOSING_EVENTS = ("run_cancel_requested", "run_cancelled", "run_completed")

Texts = Mapping[Path, str]


async def start(
    channel: ParentChannel,
    root: Path,
    run_id: str,
    settings: SegmentSettings,
    asked: tuple[Any, ...],
    options: Options,
) -> SegmentResult:
    """Starts a run. `asked` has the fields of a `runs.Start`, a type that the parent need not load."""
    request = runs.Start(*asked)._replace(run_id=run_id)
    return _result(channel, await runs.start(Store(root), request, options, _controls(channel, settings)))


async def resume(
    channel: ParentChannel,
    root: Path,
    run_id: str,
    settings: SegmentSettings,
    changes: Options | None,
    answers: Object,
) -> SegmentResult:
    controls = _controls(channel, settings)
    controls.answers = answers
    return _result(channel, await runs.resume(Store(root), run_id, controls, changes))


async def retry(
    channel: ParentChannel,
    root: Path,
    run_id: str,
    settings: SegmentSettings,
    changes: Options | None,
    outcomes: Object,
    generation: int | None,
) -> SegmentResult:
    stated = {effect: WriteOutcome(one["applied"], one.get("value")) for effect, one in outcomes.items()}
    controls = _controls(channel, settings)
    return _result(channel, await runs.retry(Store(root), run_id, controls, changes, stated, generation))


async def cancel(channel: ParentChannel, root: Path, run_id: str) -> SegmentResult:
    """Ends a paused run, or gives up a failed one."""
    return _result(channel, await runs.cancel(Store(root), run_id, _controls(channel, SegmentSettings({}))))


async def missing_secrets(
    _: ParentChannel, air: str, entry: str, options: Options, texts: Texts
) -> list[str]:
    try:
        return [lack.message for lack in runs.lacks(air, entry, options, texts) if lack.kind == "secret"]
    except AdmissionError as error:
        return [error.message]


def _controls(channel: ParentChannel, settings: SegmentSettings) -> Controls:
    """Streams events and messages as JSON text, which the parent passes on without parsing."""

    def on_event(event: Object) -> None:
        if event["kind"] in _CLOSING_EVENTS:
            channel.send("event", json.dumps(event))
        else:
            channel.stream("event", lambda: json.dumps(event))

    def on_message(whole: str) -> None:
        text = truncated(whole)
        channel.stream("message", lambda: json.dumps(text), 1 + len(text) // _CHARACTERS_PER_FRAME)

    return Controls(
        texts=settings.texts,
        show_tracebacks=settings.shows_tracebacks,
        on_traceback=lambda traceback: channel.send("traceback", traceback),
        # The texts are large, and are read from the journal when somebody wants to see them.
        on_exchange=lambda exchange: channel.send("exchange", exchange._replace(prompt=[], reply=None)),
        on_event=on_event,
        on_message=on_message,
        on_handler=channel.report_handler,
        before_dispatch=channel.block_if_orphaned,
        max_events=_MAX_PLAIN_EVENTS,
        cancellation=channel.cancellation,
    )


def _result(channel: ParentChannel, outcome: Outcome) -> SegmentResult:
    channel.request_time_to_reply()
    return segment_result(outcome)
