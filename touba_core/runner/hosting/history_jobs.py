"""The job that lists a stored run's steps. It replays the run, so the server leaves it to a worker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.printable import visible
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import Store
from touba_core.runner.inspection import VALUE_KEYS, WRITE_OUTCOMES, Step, inspect_run
from touba_core.runner.types import Object
from touba_core.runner.waits import quoted

if TYPE_CHECKING:
    from touba_core.runner.hosting.worker import ParentChannel

_MAX_STEPS = 1000


async def steps(_: ParentChannel, root: Path, run_id: str) -> Object | str:
    """Returns the last steps in words, or the reason why the journal cannot be read."""
    try:
        report = await inspect_run(Store(root), run_id, with_prompts=False)
    except CannotRunError as error:
        return str(error)
    rows = [
        {
            "kind": step.kind,
            "state": step.state,
            "title": visible(step.title(report.status)),
            "details": list(map(visible, _details(step))),
            "nodeId": step.air_ref and step.air_ref.get("node_id"),
        }
        for step in report.steps[-_MAX_STEPS:]
    ]
    return {"steps": rows, "count": len(report.steps)}


def _details(step: Step) -> list[str]:
    facts = step.facts
    lines = [f"{key}: {quoted(facts[key])}" for key in VALUE_KEYS if facts.get(key) not in (None, {})]
    if write := facts.get("write"):
        lines += [f"external write: {WRITE_OUTCOMES[write['outcome']]}", write["effect_id"]]
    return [*lines, facts["error"]["message"]] if "error" in facts else lines
