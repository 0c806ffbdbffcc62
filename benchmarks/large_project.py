"""A project of 1,000 modules, in the server and on the command line."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.checking import check_of
from benchmarks.commands import measured
from benchmarks.one_file import STARTS, scratch_folder, time_to_start
from benchmarks.programs import TOUBA
from benchmarks.projects import SIGNATURE_LINE, write_paying_project, write_project
from benchmarks.servers import FLOOR, OURS, Running, Server, started
from benchmarks.table import Against, compared, medians, percentiles_95, row
from benchmarks.timing import in_turns, require, timed
from benchmarks.typist import Typist

MODULES = 1000
# With rules, these have just under the 30,000 lines that the server verifies by itself.
_MODULES_VERIFIED_UNASKED = 240
_BETWEEN_HOVERS_SECONDS = 0.01
# Long enough for the review of authority that follows a pause, and for its process to end.
_REST_SECONDS = 15


def in_the_server(rounds: int) -> Iterator[str]:
    """The open file is the one that imports all the others."""
    with scratch_folder() as folder, scratch_folder() as apart:
        core, *_, last = write_project(folder, MODULES)
        times: dict[Server, list[float]] = {OURS: [], FLOOR: []}
        for server in (OURS, FLOOR) * STARTS:
            times[server].append(time_to_start(server, folder, last))
        yield compared("project: start to first diagnostics", medians(times), FLOOR, 1.5)

        with started(FLOOR, folder) as floor, started(OURS, apart) as alone, started(OURS, folder) as ours:
            lone = Typist(alone, TOUBA.write(apart, 100), TOUBA)
            typists = {FLOOR: Typist(floor, last, TOUBA), OURS: Typist(ours, last, TOUBA)}
            yield from _while_checking(typists)
            yield from _memory("project: memory", ours)
            in_core = Typist(ours, core, TOUBA, SIGNATURE_LINE)
            yield from _keystrokes(typists[OURS], in_core, lone, rounds)
            shown = ours.client.published.values()
            seconds = (
                timed(lambda: ours.client.wait_until(lambda: sum(map(bool, shown)) == MODULES - 1)) / 1000
            )
            yield row("project: the errors of those 999", {OURS: seconds}, None, "s")
            in_core.keystroke(SIGNATURE_LINE)
            ours.client.wait_until(lambda: not any(shown))
            yield from _memory("project: memory after all that", ours)
            with ours.sampling_memory() as samples:
                # An edit, so that the large project is reviewed too.
                in_core.keystroke(SIGNATURE_LINE + " # {}")
                _verify_beside(ours, apart)
            yield _peak("project: the peak with its children, as it verifies", samples)
            yield from _memory("project: memory after verifying", ours)


def _verify_beside(ours: Running, folder: Path) -> None:
    """The large project is not verified unasked, so a small one is opened beside it."""
    shutil.copytree(Path(__file__).with_name("expenses"), folder / "expenses")
    path = folder / "expenses/src/expenses/app.tb"
    item = {"uri": path.as_uri(), "languageId": "touba", "version": 1, "text": path.read_text()}
    ours.client.notify("textDocument/didOpen", {"textDocument": item})
    ours.wait_until_verifying()
    ours.client.wait_until(lambda: ours.client.published.get(path.as_uri()))
    # The conditions for its hovers are found after that.
    ours.wait_until_idle()


def with_rules() -> Iterator[str]:
    """The project has a write that every module calls, a strategy, a manifest and rules."""
    for work, modules, is_in_git in (
        ("project with rules: the peak as `core` is edited and reviewed", MODULES, False),
        ("the edit and review, in git", MODULES, True),
        (f"the same with {_MODULES_VERIFIED_UNASKED} modules, verified too", _MODULES_VERIFIED_UNASKED, True),
    ):
        with scratch_folder() as folder:
            core, *_ = write_paying_project(folder, modules)
            if is_in_git:
                _commit(folder)
            with started(OURS, folder) as ours:
                with ours.sampling_memory() as samples:
                    _edit_the_shared_module(ours, core, modules)
                yield _peak(work, samples)
                if not is_in_git:
                    yield _verify_on_request(ours, core)


def _commit(folder: Path) -> None:
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    for arguments in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Start")):
        subprocess.run(["git", *arguments], cwd=folder, check=True)


def _edit_the_shared_module(ours: Running, core: Path, modules: int) -> None:
    typist, shown = Typist(ours, core, TOUBA, SIGNATURE_LINE), ours.client.published.values()
    ours.wait_until_idle()
    typist.keystroke(SIGNATURE_LINE + ", _extra as Int")
    ours.client.wait_until(lambda: sum(map(bool, shown)) >= modules - 1)
    typist.keystroke(SIGNATURE_LINE)
    ours.wait_until_idle()
    lenses = ours.client.request("textDocument/codeLens", {"textDocument": {"uri": core.as_uri()}})
    require("reached from" in str(lenses), "the callers of the write were not reviewed")


def _verify_on_request(ours: Running, core: Path) -> str:
    command = {"command": "touba.verify", "arguments": [{"uri": core.as_uri()}]}
    with ours.sampling_memory() as samples:
        rules = ours.client.request("workspace/executeCommand", command)["rules"]
    require([rule["verdict"] for rule in rules] == ["proved", "violated"], "wrong verdicts")
    return _peak("the same, as all of it is verified on request", samples)


def _peak(work: str, samples: list[float]) -> str:
    return row(work, {OURS: max(samples)}, Against("250 MB", 250, 1), "MB")


def _memory(work: str, ours: Running) -> Iterator[str]:
    time.sleep(_REST_SECONDS)
    yield row(work, {OURS: ours.megabytes()}, None, "MB")
    in_all = {OURS: ours.megabytes(with_children=True)}
    yield row("the same with its children", in_all, Against("250 MB", 250, 1), "MB")


def _while_checking(typists: dict[Server, Typist]) -> Iterator[str]:
    hovers: dict[Server, list[float]] = {server: [] for server in typists}
    progress, started_at = typists[OURS].client.progress, time.perf_counter()
    while "end" not in progress:
        time.sleep(_BETWEEN_HOVERS_SECONDS)
        for server, typist in typists.items():
            hover = timed(partial(typist.ask, "textDocument/hover", 14))
            # The check begins after a pause.
            if progress:
                hovers[server].append(hover)
    seconds = time.perf_counter() - started_at
    require("base as Int" in str(typists[OURS].ask("textDocument/hover", 14)), "a wrong hover")
    yield row("project: all of it checked", {OURS: seconds}, None, "s")
    yield compared("project: hover meanwhile, 95th percentile", percentiles_95(hovers), FLOOR, 10)
    yield row("project: the slowest of those hovers", {OURS: max(hovers[OURS])}, None)


def _keystrokes(in_last: Typist, in_core: Typist, lone: Typist, rounds: int) -> Iterator[str]:
    times = in_turns({"project": in_last.keystroke, "alone": lone.keystroke}, rounds)
    body, alone = (statistics.median(found) for found in times.values())
    yield row("project: keystroke", {OURS: body}, Against("a lone file", alone, 1.5))

    # Each names another parameter, which every caller then lacks.
    signature = partial(in_core.keystroke, SIGNATURE_LINE + ", _extra{} as Int")
    times = in_turns({"signature": signature, "alone": lone.keystroke}, rounds)
    against = Against("a keystroke", body, 3)
    yield row("project: a signature that 999 import", {OURS: statistics.median(times["signature"])}, against)


def on_the_command_line() -> Iterator[str]:
    with scratch_folder() as small, scratch_folder() as large:
        write_project(small, MODULES // 10)
        write_project(large, MODULES)
        checks = {"100 modules": check_of(small), "1,000 modules": check_of(large)}
        usages = measured(checks, 3).values()
    for (few, many), what, unit in zip(
        zip(*usages, strict=True), ("time", "memory"), ("s", "MB"), strict=True
    ):
        yield row(
            f"`touba check`, 1,000 modules: {what}", {OURS: many}, Against("100 modules", few, 11), unit
        )
