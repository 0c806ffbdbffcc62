"""The slowest hover while the server works on a long request."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.large_project import MODULES
from benchmarks.one_file import scratch_folder
from benchmarks.programs import TOUBA
from benchmarks.projects import write_project
from benchmarks.servers import FLOOR, OURS, Server, started
from benchmarks.table import compared, medians
from benchmarks.timing import require, timed
from benchmarks.typist import Typist

_ROUNDS = 3
_MOST_OF_FLOOR = 20
_BETWEEN_HOVERS_SECONDS = 0.002


class _Request(NamedTuple):
    name: str
    method: str
    params: dict[str, Any]
    # Whether an answer is complete.
    is_whole: Callable[[Any], bool]


def rows(lines: int) -> Iterator[str]:
    with scratch_folder() as folder:
        path = TOUBA.write(folder, lines)
        command = {"command": "touba.map", "arguments": [{"uri": path.as_uri()}]}
        name = f"a map of {lines:,} lines"
        yield _row(folder, path, _Request(name, "workspace/executeCommand", command, _has_routes))
    with scratch_folder() as folder:
        core, *_, last = write_project(folder, MODULES)
        for request in _searches(core, last):
            yield _row(folder, last, request)


def _has_routes(answer: Any) -> bool:
    return any(edge["route"] for edge in answer["drawing"]["edges"])


def _searches(core: Path, last: Path) -> list[_Request]:
    """Each is about `Rounded`, which every other module imports and calls."""
    position = {"line": last.read_text().split("\n").index("        Rounded"), "character": 9}
    at = {"textDocument": {"uri": last.as_uri()}, "position": position}
    span = {"start": position, "end": position}
    item = {"name": "Rounded", "kind": 12, "uri": core.as_uri(), "range": span, "selectionRange": span}
    return [
        _Request(
            "cold references",
            "textDocument/references",
            at | {"context": {"includeDeclaration": False}},
            lambda found: len(found) == 2 * (MODULES - 1),
        ),
        _Request(
            "cold workspace symbols", "workspace/symbol", {"query": "Total"}, lambda found: len(found) > 100
        ),
        _Request(
            "cold incoming calls",
            "callHierarchy/incomingCalls",
            {"item": item},
            lambda found: len(found) == MODULES - 1,
        ),
        _Request(
            "a cold rename",
            "textDocument/rename",
            at | {"newName": "Whole"},
            lambda edit: len(edit["documentChanges"]) == MODULES,
        ),
    ]


def _row(folder: Path, path: Path, request: _Request) -> str:
    rounds = [_slowest_hovers(folder, path, request) for _ in range(_ROUNDS)]
    figures = medians({server: [one[server] for one in rounds] for server in (OURS, FLOOR)})
    return compared(f"the slowest hover during {request.name}", figures, FLOOR, _MOST_OF_FLOOR)


def _slowest_hovers(folder: Path, path: Path, request: _Request) -> dict[Server, float]:
    """The servers are new, and have answered one hover each, which loads the code for hovers."""
    with started(FLOOR, folder) as floor, started(OURS, folder) as ours:
        typists = {FLOOR: Typist(floor, path, TOUBA), OURS: Typist(ours, path, TOUBA)}
        hovers = {server: partial(one.ask, "textDocument/hover", 14) for server, one in typists.items()}
        hovers[FLOOR]()
        require("base as Int" in str(hovers[OURS]()), "a wrong hover")
        times: dict[Server, list[float]] = {server: [] for server in hovers}
        number = ours.client.begin(request.method, request.params)
        while number not in ours.client.late_replies:
            time.sleep(_BETWEEN_HOVERS_SECONDS)
            for server in (OURS, FLOOR):
                times[server].append(timed(hovers[server]))
        answer = json.loads(ours.client.late_replies[number]).get("result")
        require(answer and request.is_whole(answer), f"a wrong answer to {request.name}")
    return {server: max(found) for server, found in times.items()}
