"""Writes a scenario that was made of a run."""

from __future__ import annotations

import json
import os
from pathlib import Path

from touba_core.ide.running.compiled import Air, air_of
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.scenarios.moves import relative
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.manifest.json_values import string_at
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot
from touba_core.scenarios.json_layout import laid_out
from touba_core.scenarios.past_run import PastRun
from touba_core.syntax.limits import MAX_CHARACTERS


def check_target(target: Path) -> None:
    if not target.name.endswith(SCENARIO_SUFFIX):
        raise CannotRunError(f"The name of a scenario ends in `{SCENARIO_SUFFIX}`.")
    if os.path.lexists(target):
        raise CannotRunError(f"{target} exists already. Choose another name, or delete it first.")


def source_of(snapshot: Snapshot, run: PastRun) -> Path:
    origin = Path(run.origin or "")
    # AIR names its source from some folder above both.
    named = string_at(json.loads(run.air), "module", "source_ref", "source_id") or ""
    places = [origin] if origin.suffix == ".tb" else [folder / named for folder in origin.parents]
    found = (snapshot.files.find(path) for path in places if path.is_absolute() and path.suffix == ".tb")
    if source := next((path for path in found if path and snapshot.outline(path)), None):
        return source
    raise CannotRunError(
        "A scenario names its program's `.tb` file, and that of this run is not on the disk."
    )


def files_for(snapshot: Snapshot, run: PastRun, target: Path) -> tuple[dict[str, str], str | None]:
    """The scenario's `program` and `manifest`, and the text of the latter."""
    files = {"program": relative(source_of(snapshot, run), target)}
    if not (manifest := run.options.get("manifest")):
        return files, None
    if isinstance(text := snapshot.files.text(Path(manifest)), Unreadable):
        raise CannotRunError(f"The run's manifest cannot be read. {text}.")
    return files | {"manifest": relative(snapshot.files.disk[Path(manifest)].real, target)}, text


def staleness(snapshot: Snapshot, run: PastRun) -> list[str]:
    program = snapshot.program(source_of(snapshot, run))
    is_same = not program.errors and air_of(program).document == Air(run.air).document
    return [] if is_same else ["The program has changed since the run, so the scenario may not pass on it."]


def write_scenario(target: Path, scenario: object) -> None:
    """It never replaces a file."""
    text = f"{laid_out(scenario)}\n"
    if len(text) > MAX_CHARACTERS:
        raise CannotRunError(
            f"The run's values are too large: a scenario has at most {MAX_CHARACTERS:,} characters."
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "xb") as file:
            file.write(text.encode())
    except OSError as error:
        raise CannotRunError(f"{target} cannot be written: {error.strerror}.") from error
