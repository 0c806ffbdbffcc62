"""The process in which one segment of a run executes, or in which scenarios are played.

Standard input brings the job as a line of JSON, and then perhaps a line that cancels it. Standard output
takes frames: `<kind> <length>`, a line break and that many bytes. The descriptor in the first argument takes
lines of `<process group> <seconds that it may still run>`, which must never queue behind events.
"""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, NoReturn

from touba_core.base.internal_errors import kind_and_place
from touba_core.ide.running.summary import cut, result_text, summary_of
from touba_core.manifest.model import Binding
from touba_core.runtime import runs
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state.store import Store
from touba_core.runtime.tools.process import kill_all_handlers
from touba_core.runtime.values import Object

_MOST_PLAIN_EVENTS = 10_000
# An editor gets this many frames at once, and after them only so many a second.
_BURST, _PER_SECOND = 20_000, 100
# A long message counts as several frames.
_CHARACTERS_PER_FRAME = 500
_LONGEST_QUEUE_IN_A_HURRY = 200
_CLOSING_EVENTS = ("run_cancel_requested", "run_cancelled", "run_completed")
_LOOK_EVERY_SECONDS = 0.1
_SECONDS_TO_COMMIT = 2
_SECONDS_TO_REPLY = 60


class _Outbox:
    """A thread does the writing, or a full pipe would stall the run and make its handlers time out."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._queue: SimpleQueue[tuple[str, object, bool] | None] = SimpleQueue()
        self._is_hurried = False
        self._streamed, self._since = 0, time.monotonic()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def put(self, kind: str, body: object) -> None:
        self._queue.put((kind, body, True))

    def stream(self, kind: str, body: object, *, is_needed: bool = False) -> None:
        if is_needed or self._streamed < _BURST + _PER_SECOND * (time.monotonic() - self._since):
            self._streamed += 1 + (len(body) // _CHARACTERS_PER_FRAME if isinstance(body, str) else 0)
            self._queue.put((kind, body, is_needed))

    def hurry(self) -> None:
        """A cancellation must not wait for a slow editor to read a flood, which the outcome has too."""
        self._is_hurried = True

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _write(self) -> None:
        with suppress(OSError):
            for kind, body, is_needed in iter(self._queue.get, None):
                if self._is_hurried and not is_needed and self._queue.qsize() > _LONGEST_QUEUE_IN_A_HURRY:
                    continue
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self._pipe.write(b"%b %d\n%b" % (kind.encode(), len(data), data))
                if self._queue.empty():
                    self._pipe.flush()
            self._pipe.flush()


class _Worker:
    def __init__(self, orders: BinaryIO, outbox: _Outbox, notices: int) -> None:
        self._orders, self._outbox, self._notices = orders, outbox, notices
        self._job: Object = json.loads(orders.readline())
        self._writes: set[int] = set()
        self._is_orphaned = False
        self._controls = Controls(
            answers=self._job.get("answers", {}),
            texts={Path(path): text for path, text in self._job.get("texts", {}).items()},
            on_event=lambda event: outbox.stream("event", event, is_needed=event["kind"] in _CLOSING_EVENTS),
            on_message=lambda text: outbox.stream("message", cut(text)),
            on_handler=self._handler_changed,
            before_dispatch=self._hold_back_if_orphaned,
            most_events=_MOST_PLAIN_EVENTS,
        )

    async def work(self) -> None:
        threading.Thread(target=self._obey, args=(asyncio.get_running_loop(),), daemon=True).start()
        if self._job["do"] in ("test", "record"):
            # Imported here because a run should not pay for it.
            from touba_lsp.running.scenario_jobs import do_job

            await do_job(self._job, self._controls.cancellation, self._outbox.put)
            return
        if self._job["do"] == "check_secrets":
            self._outbox.put("missing", self._missing_secrets())
            return
        outcome = await self._outcome()
        # The run is over, so to kill this process now would only lose its result.
        self._notify(0, _SECONDS_TO_REPLY)
        self._outbox.put("summary", summary_of(outcome)._asdict())
        self._outbox.put("result", result_text(outcome).encode())

    def _missing_secrets(self) -> list[str]:
        job = self._job
        options = Options.model_validate_json(json.dumps(job["options"]))
        try:
            lacks = runs.lacks(job["air"], job["entry"], options, self._controls.texts)
        except AdmissionError as error:
            return [error.message]
        return [lack.message for lack in lacks if lack.kind == "secret"]

    async def _outcome(self) -> Outcome:
        job = self._job
        store, run_id = Store(Path(job["root"])), job["run_id"]
        if job["do"] == "cancel":
            self._controls.cancellation.request()
            outcome = await runs.resume(store, run_id, self._controls)
            return await runs.retry(store, run_id, self._controls) if outcome.can_retry else outcome
        options = Options.model_validate_json(json.dumps(job["options"]))
        changes = {name: getattr(options, name) for name in job["options"]}
        if job["do"] == "resume":
            return await runs.resume(store, run_id, self._controls, changes)
        if job["do"] == "retry":
            stated = job["outcomes"].items()
            outcomes = {effect: WriteOutcome(one["applied"], one.get("value")) for effect, one in stated}
            return await runs.retry(store, run_id, self._controls, changes, outcomes, job["generation"])
        asked = runs.Start(job["air"], job["entry"], job["inputs"], job["event"], Path(job["origin"]), run_id)
        return await runs.start(store, asked, options, self._controls)

    def _notify(self, group: int, seconds: float) -> None:
        with suppress(OSError):
            os.write(self._notices, f"{group} {seconds}\n".encode())

    def _handler_changed(self, group: int, binding: Binding | None) -> None:
        self._notify(group, binding.timeout_ms / 1000 if binding else 0)
        if binding and binding.effect_contract.kind == "external_write":
            self._writes.add(group)
        else:
            self._writes.discard(group)

    async def _hold_back_if_orphaned(self) -> None:
        if self._is_orphaned:
            await asyncio.Event().wait()

    def _obey(self, loop: asyncio.AbstractEventLoop) -> None:
        for _ in self._orders:
            self._outbox.hurry()
            self._controls.cancellation.request()
        # The server has gone. The run is left as it is, to be resumed. Only a write that is under way may
        # finish, since nobody could otherwise tell whether it was made.
        self._is_orphaned = True
        time.sleep(_LOOK_EVERY_SECONDS)
        while self._writes:
            time.sleep(_LOOK_EVERY_SECONDS)
        # A result is committed before the loop's next turn.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(_vanish)
        time.sleep(_SECONDS_TO_COMMIT)
        _vanish()


def _vanish() -> NoReturn:
    kill_all_handlers()
    os.kill(os.getpid(), signal.SIGKILL)
    raise SystemExit


def main() -> None:
    orders, outbox = os.fdopen(os.dup(0), "rb"), _Outbox(os.fdopen(os.dup(1), "wb"))
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):
        os.dup2(nothing, descriptor)
    try:
        asyncio.run(_Worker(orders, outbox, int(sys.argv[1])).work())
    except Exception as error:
        outbox.put("fault", kind_and_place(error))
    outbox.close()
    # Python's own exit would wait for the thread that reads the orders, and free a whole trace first.
    os._exit(0)


if __name__ == "__main__":
    main()
