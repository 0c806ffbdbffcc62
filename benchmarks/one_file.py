"""Start-up and keystrokes in a file by itself."""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from benchmarks.programs import EDITED_LINE, LINE_IN_SKILL, TOUBA
from benchmarks.servers import ALL, FLOOR, OURS, PYREFLY, TY, Running, Server, started
from benchmarks.table import Against, compared, medians, percentiles_95, row
from benchmarks.timing import WARM_UP, in_turns, require
from benchmarks.typist import Typist

STARTS = 11
# By the length of the file.
_MOST_OF_TY = {1000: 0.7, 10_000: 0.15}
_MOST_OF_TY_AT_95 = {10_000: 0.3}
_MOST_OF_FLOOR_TO_START = {1000: 1.3, 10_000: 2.0}
# The longer one lets the server start what it does when typing pauses.
_BETWEEN_KEYS_SECONDS, _BETWEEN_BURSTS_SECONDS = 0.05, 0.5
# The server's own pause before it verifies, and the keystrokes that follow each such pause.
_UNTIL_VERIFIED_SECONDS, _BURST = 0.5, 20


class Question(NamedTuple):
    name: str
    line: str
    typed: str
    method: str
    column: int
    # A text that a right answer holds.
    proof: str


_QUESTIONS = [
    Question("hover", EDITED_LINE, EDITED_LINE + "{}", "textDocument/hover", 14, "base as Int"),
    Question(
        "completion of a value", EDITED_LINE, "        give b + {}", "textDocument/completion", 14, "'base'"
    ),
    Question(
        "completion of a call", LINE_IN_SKILL, "        C # {}", "textDocument/completion", 9, "uses Charge0"
    ),
]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@contextmanager
def typists_in(
    servers: Iterable[Server], lines: int, line: str | None = None
) -> Iterator[dict[Server, Typist]]:
    with ExitStack() as stack:
        typists = {}
        for server in servers:
            path = server.language.write(stack.enter_context(scratch_folder()), lines)
            running = stack.enter_context(started(server, path.parent))
            typists[server] = Typist(running, path, server.language, line)
        yield typists


def keystrokes(lines: int, rounds: int, burst: int | None) -> Iterator[str]:
    pauses = cycle([_BETWEEN_BURSTS_SECONDS, *[_BETWEEN_KEYS_SECONDS] * (burst - 1)] if burst else [0])
    with typists_in(ALL, lines) as typists:
        times = in_turns({server: typist.keystroke for server, typist in typists.items()}, rounds, pauses)
        for server in (OURS, TY, PYREFLY):
            typists[server].check_that_errors_show()
    work = f"keystroke, {lines:,} lines"
    yield compared(work, medians(times), TY, _MOST_OF_TY.get(lines))
    yield compared(f"{work}, 95th percentile", percentiles_95(times), TY, _MOST_OF_TY_AT_95.get(lines))


def keystrokes_while_verifying(lines: int, rounds: int) -> Iterator[str]:
    """Verification starts only after a pause, so each burst of keystrokes waits until it is under way."""

    def pauses(ours: Running) -> Iterator[float]:
        while True:
            time.sleep(_UNTIL_VERIFIED_SECONDS)
            ours.wait_until_verifying()
            yield from [0] * _BURST

    with typists_in([OURS, TY], lines) as typists:
        works = {server: typist.keystroke for server, typist in typists.items()}
        times = in_turns(works, rounds, pauses(typists[OURS].running))
        typists[OURS].check_that_errors_show()
    work = f"keystroke while verifying, {lines:,} lines"
    yield compared(work, medians(times), TY, _MOST_OF_TY.get(lines))
    yield compared("the same, 95th percentile", percentiles_95(times), TY, _MOST_OF_TY_AT_95.get(lines))


def keystrokes_in_a_signature(lines: int, rounds: int) -> Iterator[str]:
    """Each leaves an error, since it names a type that is not there."""
    with typists_in([OURS], lines, "    gives Int") as ours, typists_in([TY], lines, ") -> int:") as theirs:
        works = {OURS: partial(ours[OURS].keystroke, None), TY: partial(theirs[TY].keystroke, ") -> int{}:")}
        figures = medians(in_turns(works, rounds))
        require(all(work() for work in works.values()), "a mistake in a signature went unseen")
    yield compared(f"keystroke in a signature, {lines:,} lines", figures, TY)


def keystrokes_with_requests(lines: int, rounds: int) -> Iterator[str]:
    with typists_in([OURS, TY, PYREFLY], lines) as typists, typists_in([OURS], lines) as second:
        lensed = OURS._replace(name="with lenses")
        works = {server: partial(typist.keystroke_and_requests, ()) for server, typist in typists.items()}
        works[lensed] = partial(second[OURS].keystroke_and_requests, ["codeLens"])
        figures = medians(in_turns(works, rounds))
        for server, work in works.items():
            _require_answers(server, work())
    is_judged = lines == 10_000
    yield compared(f"keystroke and five requests, {lines:,} lines", figures, TY, 1 if is_judged else None)
    against = Against("without", figures[OURS], 1.5 if is_judged else None)
    yield row("the same with lenses", {OURS: figures[lensed]}, against)


def _require_answers(server: Server, replies: Sequence[bytes]) -> None:
    # There is no action at the cursor.
    answered = [reply for reply in replies if json.loads(reply).get("result")]
    require(len(answered) >= len(replies) - 1, f"{server.name} left requests unanswered")


def questions(lines: int, rounds: int) -> Iterator[str]:
    def answer(typist: Typist, question: Question) -> object:
        typist.type(question.typed)
        return typist.ask(question.method, question.column)

    for question in _QUESTIONS:
        with typists_in([OURS, FLOOR], lines, question.line) as typists:
            times = in_turns(
                {one: partial(answer, typist, question) for one, typist in typists.items()}, rounds
            )
            require(question.proof in str(answer(typists[OURS], question)), f"a wrong {question.name}")
        yield compared(f"keystroke and {question.name}, {lines:,} lines", medians(times), FLOOR)


def time_to_start(server: Server, folder: Path, path: Path) -> float:
    started_at = time.perf_counter()
    with started(server, folder) as running:
        typist = Typist(running, path, server.language)
        milliseconds = (time.perf_counter() - started_at) * 1000
    require(typist.first_diagnostics == [], f"{server.name} has diagnostics for {path.name}")
    return milliseconds


def starts(lines: int) -> Iterator[str]:
    times: dict[Server, list[float]] = {server: [] for server in ALL}
    for server in ALL * STARTS:
        with scratch_folder() as folder:
            times[server].append(time_to_start(server, folder, server.language.write(folder, lines)))
    work = f"start to first diagnostics, {lines:,} lines"
    yield compared(work, medians(times), FLOOR, _MOST_OF_FLOOR_TO_START.get(lines))


def endurance(edits: int = 10_000) -> Iterator[str]:
    """The file keeps its length. Every tenth edit is followed by the editor's requests."""
    with scratch_folder() as folder, started(OURS, folder) as running:
        typist = Typist(running, TOUBA.write(folder, 10_000), TOUBA)
        typist.adds_lines = False
        for _ in range(WARM_UP):
            typist.keystroke_and_requests(["codeLens"])
        before = running.megabytes()
        for number in range(edits):
            typist.keystroke() if number % 10 else typist.keystroke_and_requests(["codeLens"])
        after = running.megabytes()
    yield row(f"memory after {edits:,} edits", {OURS: after}, Against("before", before, 1.1), "MB")
