"""The page that tells the author how a run went."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from touba_core.ide.card import code_block, inline, literal
from touba_core.ide.running.summary import MOST_LISTED, Summary
from touba_core.ide.running.wording import quoted
from touba_core.manifest.requirements import name_of
from touba_core.runtime.outcome import is_rehearsal
from touba_core.runtime.values import Object

REHEARSAL_NOTE = "This is a rehearsal: no handler or model was started, and nothing was written."
RETRY_ADVICE = (
    "Its Retry lens or action goes on from the call at which it ended, and repeats no finished call."
)


@dataclass
class Story:
    """A run over all the segments that this editor has seen."""

    run_id: str
    entry: str
    # What it uses, such as its manifest, by name.
    uses: dict[str, str] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def add(self, segment: Summary) -> None:
        self.messages = [*self.messages, *segment.messages][-MOST_LISTED:]
        self.steps = [*self.steps, *segment.steps][: MOST_LISTED + 1]


def verdict(last: Summary) -> str:
    if last.failure:
        return f"failed with {last.reason}"
    words = {
        "success": "succeeded",
        "cancelled": "timed out" if last.reason == "timeout" else "was cancelled",
    }
    return words.get(last.status, "stopped")


def report(story: Story, last: Summary, place: str | None, result_file: str) -> str:
    """In Markdown. `place` is that of the failure."""
    return "\n\n".join(_blocks(story, last, place, result_file)) + "\n"


def _blocks(story: Story, last: Summary, place: str | None, result_file: str) -> Iterator[str]:
    is_played = is_rehearsal(story.run_id)
    yield f"# {'Rehearsal' if is_played else 'Run'} of {literal(name_of(story.entry))} {verdict(last)}"
    if is_played:
        yield f"> {REHEARSAL_NOTE}"
    if unknown := [write for write in last.writes if write["state"] != "applied"]:
        yield "## Writes whose outcome is unknown"
        yield "Check in the other system whether each was made, before you run this again."
        yield _bullets(list(map(_write, unknown)))
    if failure := last.failure:
        yield "## Failure"
        yield inline(failure["cause"])
        chain = " → ".join(literal(name_of(ref)) for ref in failure["chain"])
        facts = {"At": place and literal(place), "Calls": chain, "What to change": inline(failure["remedy"])}
        yield _bullets([f"{label}: {text}" for label, text in facts.items() if text])
    elif last.status == "success":
        yield from ("## Result", code_block(last.result, "json"))
    elif last.status == "stopped":
        yield f"The reason is {literal(last.reason)}."
    if last.can_retry and not is_played:
        yield RETRY_ADVICE
    if made := [write for write in last.writes if write["state"] == "applied"]:
        yield from ("## Writes that were made", _bullets(list(map(_write, made))))
    if story.messages:
        yield from ("## Messages", *(code_block(text, "text") for text in story.messages))
    if story.steps:
        more = ["The trace has the rest."] * (len(story.steps) > MOST_LISTED)
        yield from ("## Steps", _bullets([*map(inline, story.steps[:MOST_LISTED]), *more]))
    details = {"Entry": story.entry, "Id": story.run_id, **story.uses}
    link = f"[The result, with the trace since the last pause]({quote(result_file)})"
    yield from (
        "## Details",
        _bullets([*(f"{label}: {literal(text)}" for label, text in details.items()), link]),
    )


def _write(write: Object) -> str:
    arguments = f" with {literal(quoted(write['arguments']))}" if write.get("arguments") else ""
    stated = ", as a person has stated" if write.get("is_stated") and write["state"] == "applied" else ""
    return f"{literal(name_of(write['tool_ref']))}{arguments}{stated}: {literal(write['effect_id'])}"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
