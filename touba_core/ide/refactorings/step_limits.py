"""Plays the scenarios that run under a `max_steps`, since an extract or an inline adds or removes steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from touba_core.ide.host.json_files import host_file
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.rename.preconditions import path_in_project
from touba_core.review.entries import run_limits
from touba_core.runner.json_files import HostFile, program_of


def broken_scenarios(draft: Draft, files: Iterable[HostFile]) -> Iterator[str]:
    """The reasons against a draft with which a scenario that sets a limit on steps would no longer pass."""
    limited = [file for file in files if file.kind == "scenario" and _counts_edited_steps(draft, file)]
    if not limited:
        return
    # Imported here because it loads the runtime.
    from touba_core.runner.scenarios.replay import OverBudgetError, PlayBudget, failure_of

    budget = PlayBudget()
    # Slow scenarios are no reason to refuse a change that keeps every call and result.
    with suppress(OverBudgetError):
        for file in limited:
            found = failure_of(draft.after, host_file(draft.after, file.path) or file, budget)
            if found and not failure_of(draft.before, file, budget):
                yield (
                    f"The scenario {path_in_project(draft.before, file.path)} would no longer pass, since a "
                    f"call and a `bind` count against `max_steps`. {found}"
                )


def _counts_edited_steps(draft: Draft, scenario: HostFile) -> bool:
    program = program_of(draft.before, scenario)
    if not program or all(one.path not in draft.sources for one in program.load.modules.values()):
        return False
    path = scenario.path_at("manifest")
    manifest = path and host_file(draft.before, path)
    return bool(
        "max_steps" in run_limits(program)
        or (scenario.root and scenario.root.get("limits", "max_steps"))
        or (manifest and manifest.root and manifest.root.get("run_limits", "max_steps"))
    )
