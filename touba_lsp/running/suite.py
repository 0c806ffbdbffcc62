"""Plays scenarios for `touba.test`, and turns their verdicts and coverage into the protocol's results."""

from __future__ import annotations

import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from lsprotocol import types

from touba_core.base.diagnostic import shortened
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.json_files import HostFile
from touba_core.runner.programs import compiled
from touba_core.runner.types import Object
from touba_lsp.connection import as_message
from touba_lsp.documents import View
from touba_lsp.protocol import location_json, range_json
from touba_lsp.run_arguments import RunArguments
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.runner.scenarios.preparation import PreparedScenario, ScenarioMessage
    from touba_core.scenarios.verdicts import Coverage, Verdict

JOBS = "touba_core.runner.hosting.scenario_jobs"
_MAX_VALUE = 100_000


class Suite:
    """Plays scenarios in a child process, and reports each result as it comes."""

    def __init__(self, ls: ToubaServer, view: View, asked: RunArguments) -> None:
        self._ls, self._view, self._asked = ls, view, asked
        self._results: list[Object] = []
        self._is_wanted = True

    async def run(self, files: list[HostFile]) -> Object:
        coverage = await self.play(files)
        if self._asked.interactive:
            self._show_summary()
        return {
            "results": self._results,
            "coverage": list(self._covered(coverage)) if self._asked.coverage else None,
        }

    async def play(self, files: list[HostFile]) -> Coverage:
        cases = await self._prepare(files)
        from touba_core.runner.scenarios.preparation import statements_of
        from touba_core.scenarios.verdicts import Coverage

        programs = list(dict.fromkeys(case.program for case in cases))
        airs = [(await self._ls.runs.in_thread(partial(compiled, program))).text for program in programs]
        coverage, waiting = Coverage(), iter(cases)

        def on_verdict(_: str, verdict: Verdict) -> None:
            if self._is_wanted:
                case = next(waiting)
                coverage.add(statements_of(case.program), verdict)
                self._report(case.file, case.findings(verdict), verdict.seconds)

        job = [(programs.index(case.program), case.manifest, case.scenario) for case in cases]
        try:
            if cases:
                await Child(f"{JOBS}:play", on_verdict).run_for_request(airs, job)
        except WorkerError as error:
            if unplayed := next(waiting, None):
                raise CannotRunError(f"{error} It was playing {unplayed.file.path.name}.") from None
        finally:
            self._is_wanted = False
        return coverage

    async def _prepare(self, files: list[HostFile]) -> list[PreparedScenario]:
        """Returns the scenarios that can be played, and reports the others."""
        await preload(self._ls)
        from touba_core.runner.scenarios.preparation import prepare_scenario

        cases: list[PreparedScenario] = []
        for file in files:
            if isinstance(case := prepare_scenario(self._view.snapshot, file), list):
                self._report(file, case, None)
            else:
                cases.append(case)
            await asyncio.sleep(0)
        return cases

    def _report(self, file: HostFile, findings: list[ScenarioMessage], seconds: float | None) -> None:
        result = {
            "uri": self._view.uri_of(file.path),
            "state": "errored" if seconds is None else "failed" if findings else "passed",
            "milliseconds": round((seconds or 0) * 1000),
            "failures": list(map(self._failure, findings)),
        }
        self._publish(result)

    def _publish(self, result: Object) -> None:
        self._results.append(result)
        if self._asked.run_id:
            self._ls.protocol.notify("touba/scenarioResult", {"runId": self._asked.run_id, "result": result})

    def _failure(self, finding: ScenarioMessage) -> Object:
        view = self._view
        texts = [json.dumps(one, indent=2, ensure_ascii=False)[:_MAX_VALUE] for one in finding.values or ()]
        return {
            "message": finding.message,
            "location": location_json(view.location(finding.span)),
            "statement": finding.statement and location_json(view.location(finding.statement)),
            **dict(zip(("expected", "actual"), texts, strict=False)),
        }

    def _covered(self, coverage: Coverage) -> Iterator[Object]:
        for path, statements in coverage.by_file().items():
            rows = [
                {
                    "range": range_json(self._view.range(span)),
                    "count": covered.count,
                    "branches": [
                        {"label": label, "count": count} for label, count in covered.branches.items()
                    ],
                }
                for span, covered in statements.items()
            ]
            yield {"uri": self._view.uri_of(path), "statements": rows}

    def _show_summary(self) -> None:
        states = Counter(result["state"] for result in self._results)
        failures = [one["failures"][0] for one in self._results if one["state"] in ("failed", "errored")]
        skipped = f", {states['skipped']} skipped" if states["skipped"] else ""
        text = f"{states['passed']} passed, {len(failures)} failed{skipped}."
        for first in failures[:1]:
            text += f" Line {first['location']['range']['start']['line'] + 1}: {first['message']}"
            if "expected" in first:
                expected, actual = (
                    shortened(" ".join(first[key].split()), 200) for key in ("expected", "actual")
                )
                text += f" Expected {expected}, and got {actual}."
        kind = types.MessageType.Error if failures else types.MessageType.Info
        self._ls.show_message(kind, as_message(text))


async def preload(ls: ToubaServer) -> None:
    """Imports the runner's scenario code in the background thread, since it loads pydantic."""
    await ls.runs.in_thread(partial(import_module, "touba_core.runner.scenarios.preparation"))
