"""The Markdown page that tells the user how an interactive run went."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from touba_core.base.refs import name_of
from touba_core.review.markdown import code_block, inline, literal
from touba_core.runner.events import REHEARSAL_NOTE, verdict
from touba_core.runner.hosting.summary import MAX_LISTED, Summary
from touba_core.runner.types import Write, is_rehearsal
from touba_core.runner.waits import quoted

RETRY_ADVICE = (
    "Its Retry lens or code action continues from the call where it ended, and repeats no finished call."
)


@dataclass
class RunLog:
    """The messages and steps of a run, over all the segments that this server has seen."""

    run_id: str
    entry: str
    # What it uses, such as its manifest, by name.
    uses: dict[str, str] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def add(self, segment: Summary) -> None:
        self.messages = [*self.messages, *segment.messages][-MAX_LISTED:]
        self.steps = [*self.steps, *segment.steps][: MAX_LISTED + 1]


def report(log: RunLog, last: Summary, place: str | None, result_file: str) -> str:
    """Writes the page. `place` is where the run failed, as in `app.tb:12`."""
    return "\n\n".join(_blocks(log, last, place, result_file)) + "\n"


def _blocks(log: RunLog, last: Summary, place: str | None, result_file: str) -> Iterator[str]:
    is_played = is_rehearsal(log.run_id)
    subject = f"{'Rehearsal' if is_played else 'Run'} of {literal(name_of(log.entry))}"
    yield f"# {subject} {verdict(last.status, last.reason)}"
    if is_played:
        yield f"> {REHEARSAL_NOTE}"
    if unknown := [write for write in last.writes if not write.is_applied]:
        yield "## Writes whose outcome is unknown"
        yield "Check in the other system whether each was made, before you run this again."
        yield _bullets(list(map(_write, unknown)))
    if failure := last.failure:
        yield "## Failure"
        yield inline(failure.cause)
        chain = " → ".join(literal(name_of(ref)) for ref in failure.chain)
        facts = {"At": place and literal(place), "Calls": chain, "What to change": inline(failure.remedy)}
        yield _bullets([f"{label}: {text}" for label, text in facts.items() if text])
    elif last.status == "success":
        yield from ("## Result", code_block(last.result, "json"))
    elif last.status == "stopped":
        yield f"The reason is {literal(last.reason)}."
    if last.can_retry and not is_played:
        yield RETRY_ADVICE
    if made := [write for write in last.writes if write.is_applied]:
        yield from ("## Writes that were made", _bullets(list(map(_write, made))))
    if log.messages:
        yield from ("## Messages", *(code_block(text, "text") for text in log.messages))
    if log.steps:
        more = ["The trace has the rest."] if len(log.steps) > MAX_LISTED else []
        yield from ("## Steps", _bullets([*map(inline, log.steps[:MAX_LISTED]), *more]))
    details = {"Entry": log.entry, "Id": log.run_id, **log.uses}
    link = f"[The result, with the trace since the last pause]({quote(result_file)})"
    yield from (
        "## Details",
        _bullets([*(f"{label}: {literal(text)}" for label, text in details.items()), link]),
    )


def _write(write: Write) -> str:
    arguments = f" with {literal(quoted(write.arguments))}" if write.arguments else ""
    stated = ", as a person has stated" if write.is_stated and write.is_applied else ""
    return f"{literal(name_of(write.tool_ref))}{arguments}{stated}: {literal(write.effect_id)}"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
