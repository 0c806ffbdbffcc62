"""The commands that list and run scenarios."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from touba_core.base.diagnostic import shortened
from touba_core.ide.host.json_files import HostFile
from touba_core.ide.running.compiled import air_of
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.wording import as_message
from touba_core.ide.scenarios.scenario_files import scenario_file, scenarios_under
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.discovery import project_root
from touba_lsp.documents import View
from touba_lsp.protocol import plain_location, plain_range
from touba_lsp.running import offers
from touba_lsp.running.arguments import Arguments, parsed
from touba_lsp.running.child import Child
from touba_lsp.running.commands import view_for

if TYPE_CHECKING:
    from touba_core.ide.scenarios.cases import Case, Finding
    from touba_core.scenarios.verdicts import Coverage
    from touba_lsp.server import ToubaServer

_LONGEST_VALUE = 100_000


def listed(ls: ToubaServer, arguments: tuple[object, ...]) -> list[dict[str, Any]]:
    view = view_for(ls, parsed(offers.SCENARIOS, arguments))
    return [
        {
            "uri": view.uri_of(file.path),
            "name": file.path.name.removesuffix(SCENARIO_SUFFIX),
            "description": file.string_at("description"),
            "entry": file.string_at("entry"),
        }
        for file in _scenarios_at(view)
    ]


def _scenarios_at(view: View) -> list[HostFile]:
    """A scenario means itself, a folder those under it, and any other file those of its project."""
    if view.path.name.endswith(SCENARIO_SUFFIX):
        return list(filter(None, [scenario_file(view.snapshot, view.path)]))
    folder = view.path if os.path.isdir(view.path) else project_root(view.snapshot, view.path)
    return scenarios_under(view.snapshot, [folder] if folder else [])


async def in_child(job: dict[str, Any], on_frame: Callable[[str, bytes], None] = lambda *_: None) -> Child:
    """To cancel this ends the process."""
    child = Child(on_frame)
    running = asyncio.create_task(child.run(job))
    try:
        await asyncio.shield(running)
    except asyncio.CancelledError:
        # It is asked to stop, so that it removes its temporary folder, and is killed if it does not.
        child.cancel()
        raise
    except OSError as error:
        raise CannotRunError(f"No process can be started: {error.strerror}.") from error
    return child


def test(ls: ToubaServer, arguments: tuple[object, ...]) -> Any:
    asked = parsed(offers.TEST, arguments)
    view = view_for(ls, asked)
    views = [view] if asked.uris is None else filter(None, map(ls.documents.view, asked.uris))
    files = list(dict.fromkeys(file for one in views for file in _scenarios_at(one)))
    if not files:
        raise CannotRunError(f"There is no `*{SCENARIO_SUFFIX}` file to run.")
    return _Suite(ls, view, asked).run(files)


class _Suite:
    def __init__(self, ls: ToubaServer, view: View, asked: Arguments) -> None:
        self._ls, self._view, self._asked = ls, view, asked
        self._results: list[dict[str, Any]] = []
        self._is_wanted = True

    async def run(self, files: list[HostFile]) -> dict[str, Any]:
        await self._ls.runs.aside(_load_libraries)
        # Imported here, once the other thread has loaded them, because they bring pydantic.
        from touba_core.ide.scenarios.cases import prepared, statements_of
        from touba_core.scenarios.verdicts import Coverage, Verdict

        cases: list[Case] = []
        for file in files:
            if isinstance(case := prepared(self._view.snapshot, file), list):
                self._report(file, case, None)
            else:
                cases.append(case)
            await asyncio.sleep(0)
        programs = list(dict.fromkeys(case.program for case in cases))
        airs = [(await self._ls.runs.aside(partial(air_of, program))).text for program in programs]
        coverage, waiting = Coverage(), iter(cases)

        def on_frame(kind: str, body: bytes) -> None:
            if kind == "verdict" and self._is_wanted:
                case, verdict = next(waiting), Verdict.from_json(json.loads(body))
                coverage.add(statements_of(case.program), verdict)
                self._report(case.file, case.findings(verdict), verdict.seconds)

        job = [(programs.index(case.program), case.manifest, case.scenario) for case in cases]
        try:
            child = await in_child({"do": "test", "airs": airs, "cases": job}, on_frame) if cases else None
        finally:
            self._is_wanted = False
        if child and (unplayed := next(waiting, None)):
            raise CannotRunError(f"{child.death} It was playing {unplayed.file.path.name}.")
        if self._asked.interactive:
            self._tell()
        return {
            "results": self._results,
            "coverage": list(self._covered(coverage)) if self._asked.coverage else None,
        }

    def _report(self, file: HostFile, findings: list[Finding], seconds: float | None) -> None:
        result = {
            "uri": self._view.uri_of(file.path),
            "state": "errored" if seconds is None else "failed" if findings else "passed",
            "milliseconds": round((seconds or 0) * 1000),
            "failures": list(map(self._failure, findings)),
        }
        self._results.append(result)
        if self._asked.run_id:
            self._ls.protocol.notify("touba/scenarioResult", {"runId": self._asked.run_id, "result": result})

    def _failure(self, finding: Finding) -> dict[str, Any]:
        view = self._view
        texts = [
            json.dumps(one, indent=2, ensure_ascii=False)[:_LONGEST_VALUE] for one in finding.values or ()
        ]
        return {
            "message": finding.message,
            "location": plain_location(view.location(finding.span)),
            "statement": finding.statement and plain_location(view.location(finding.statement)),
            **dict(zip(("expected", "actual"), texts, strict=False)),
        }

    def _covered(self, coverage: Coverage) -> Iterator[dict[str, Any]]:
        for path, statements in coverage.by_file().items():
            rows = [
                {
                    "range": plain_range(self._view.range(span)),
                    "count": covered.count,
                    "branches": [
                        {"label": label, "count": count} for label, count in covered.branches.items()
                    ],
                }
                for span, covered in statements.items()
            ]
            yield {"uri": self._view.uri_of(path), "statements": rows}

    def _tell(self) -> None:
        failures = [result["failures"][0] for result in self._results if result["failures"]]
        text = f"{len(self._results) - len(failures)} passed, {len(failures)} failed."
        for first in failures[:1]:
            text += f" Line {first['location']['range']['start']['line'] + 1}: {first['message']}"
            if "expected" in first:
                expected, actual = (
                    shortened(" ".join(first[key].split()), 200) for key in ("expected", "actual")
                )
                text += f" Expected {expected}, and got {actual}."
        kind = types.MessageType.Error if failures else types.MessageType.Info
        self._ls.window_show_message(types.ShowMessageParams(kind, as_message(text)))


def _load_libraries() -> None:
    import_module("touba_core.ide.scenarios.cases")
