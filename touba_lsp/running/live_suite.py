"""Plays scenarios with a live model for `touba.test`, and keeps failed attempts so that they can be saved.

Only the child process loads a model's client or reads its key.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.project.host_files import host_root, path_from
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.json_files import HostFile
from touba_core.runner.programs import compiled
from touba_core.runner.types import Object
from touba_lsp.connection import as_message
from touba_lsp.running.suite import JOBS, Suite

if TYPE_CHECKING:
    from touba_core.runner.scenarios.preparation import PreparedScenario
    from touba_core.scenarios.live.session import Deciders
    from touba_core.scenarios.live.verdicts import Attempt, LiveVerdict

_MAX_ATTEMPTS_KEPT = 200
_NO_MODEL = (
    "No model is named for the live test. Pass `model`, or set `touba.model`, or `model` in the project's "
    "touba.settings.json."
)

# By id, the oldest first. Each stands for a group of attempts that failed in the same way.
_failed_attempts: dict[str, tuple[PreparedScenario, Attempt]] = {}


def failed_attempt(attempt_id: str) -> tuple[PreparedScenario, Attempt]:
    if kept := _failed_attempts.get(attempt_id):
        return kept
    raise CannotRunError(
        "This attempt is no longer kept: it is too old, or the server has restarted. Run the test again."
    )


def _keep(case: PreparedScenario, attempt: Attempt) -> str | None:
    """Keeps a failed attempt and returns its id, or None if it cannot be saved."""
    if attempt.run is None:
        return None
    _failed_attempts[attempt_id := uuid.uuid4().hex] = case, attempt
    if len(_failed_attempts) > _MAX_ATTEMPTS_KEPT:
        del _failed_attempts[next(iter(_failed_attempts))]
    return attempt_id


class LiveSuite(Suite):
    """Makes the attempts at all scenarios side by side, and reports each scenario as its last one ends."""

    async def run(self, files: list[HostFile]) -> Object:
        if cases := await self._prepare(files):
            await self._judge(cases)
        if self._asked.interactive:
            self._show_summary()
        return {"results": self._results, "coverage": None}

    async def _judge(self, cases: list[PreparedScenario]) -> None:
        await self._ls.runs.in_thread(partial(import_module, "touba_core.runner.scenarios.live"))
        from touba_core.runner.scenarios.live import agents_of
        from touba_core.scenarios.playing import DEFAULT_LIVE_JOBS, DEFAULT_LIVE_SECONDS

        for program in dict.fromkeys(case.program for case in cases):
            air = await self._ls.runs.in_thread(partial(compiled, program))
            await self._ls.runs.in_thread(partial(getattr, air, "loaded"))
        asked, deciders = self._asked, list(map(self._deciders, cases))
        if any(map(agents_of, cases)) and not any(one.models or one.modules for one in deciders):
            # The data lets a client ask for a model, and send the command again.
            raise JsonRpcInvalidParams(_NO_MODEL, data={"lacks": "model"})

        def on_frame(kind: str, body: Any) -> None:
            if not self._is_wanted:
                return
            if kind == "notice":
                self._ls.show_message(types.MessageType.Warning, as_message(body))
            else:
                index, verdict = body
                self._report_live(cases[index], deciders[index], verdict)

        job = [
            (case.stage(asked.timeout or DEFAULT_LIVE_SECONDS), case.scenario, its)
            for case, its in zip(cases, deciders, strict=True)
        ]
        child = Child(f"{JOBS}:play_live", on_frame)
        try:
            outage = await child.run_for_request(job, asked.repeat or 1, asked.jobs or DEFAULT_LIVE_JOBS)
        except WorkerError as error:
            raise CannotRunError(f"The live test did not finish. {error}") from None
        finally:
            self._is_wanted = False
        if outage:
            raise CannotRunError(outage)

    def _deciders(self, case: PreparedScenario) -> Deciders:
        """Chooses by `agent_models`, and then by the command, the editor's settings or the project's."""
        from touba_core.runner.scenarios.live import deciders_for

        snapshot, asked = self._view.snapshot, self._asked
        named = {"model": asked.model, "provider": asked.provider}
        chosen = named if any(named.values()) else self._ls.settings.deciders()
        provider = chosen.get("provider")
        module = path_from(host_root(snapshot, case.program.entry.path), provider) if provider else None
        return deciders_for(snapshot, case, chosen.get("model"), provider=module, is_for_all=asked.all_agents)

    def _report_live(self, case: PreparedScenario, deciders: Deciders, verdict: LiveVerdict) -> None:
        from touba_core.runner.scenarios.live import who_decides

        rate, usage = self._asked.min_pass_rate, verdict.usage
        summaries = {
            "live": verdict.summary,
            "scripted": "needs no model, played once",
            "skipped": verdict.reason,
            "errored": "not finished",
        }
        figures = {
            "attempts": len(verdict.attempts),
            "passed": verdict.passes,
            "requests": usage.requests,
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "deciders": who_decides([deciders]),
        }
        self._publish(
            {
                "uri": self._view.uri_of(case.file.path),
                # Through its decimal text, since the float 0.8 is a little more than 4/5.
                "state": verdict.state(Fraction(1 if rate is None else str(rate))),
                "milliseconds": round(verdict.seconds * 1000),
                "failures": list(self._failures(case, verdict)),
                "summary": summaries[verdict.kind],
                "live": figures if verdict.kind in ("live", "errored") else None,
            }
        )

    def _failures(self, case: PreparedScenario, verdict: LiveVerdict) -> Iterator[Object]:
        """Yields why it has errored, and then the mismatches of one attempt from each group of failures."""
        from touba_core.scenarios.verdicts import UnmetExpectation, Verdict

        if verdict.kind == "errored":
            error = Verdict([UnmetExpectation(("entry",), verdict.reason)], [], 0)
            yield self._failure(case.findings(error)[0])
        for group in verdict.failures():
            if verdict.kind == "scripted":
                yield from map(self._failure, case.findings(group[0].verdict))
                continue
            # What is shown must be what is saved.
            shown = next((one for one in group if one.run), group[0])
            share = f"In {len(group)} of {len(verdict.attempts)} attempts: " if verdict.attempts[1:] else ""
            facts = {"count": len(group), "attemptId": _keep(case, shown)}
            for finding in case.findings(shown.verdict)[: len(shown.verdict.mismatches)]:
                message = f"{share}{finding.message} {shown.advice}".rstrip()
                yield self._failure(finding._replace(message=message)) | facts
        if verdict.kind != "scripted" and verdict.failures():
            yield from map(self._failure, case.warnings)
