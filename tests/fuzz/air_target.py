"""The loader refuses in its own words. What it accepts can be inspected and rehearsed."""

import asyncio
import json
import random
import shutil
from contextlib import suppress
from functools import cache, partial
from itertools import count

from tests.air.documents import valid
from tests.fuzz.campaign import Target
from tests.fuzz.documents import mutated_text
from tests.fuzz.sources import mutant, workspace_of
from tests.programs import valid_programs
from tests.support import compiled
from touba_core.air.loader import AirError, load
from touba_core.cli.inspect import report_text
from touba_core.compiler.linker import program_text
from touba_core.manifest.base_models import RunLimits
from touba_core.manifest.requirements import needs_of
from touba_core.manifest.samples import sample_value
from touba_core.manifest.scaffolding import Launcher, draft_manifest
from touba_core.runner.artifacts import air_facts
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.program import LoadedProgram, inputs_of
from touba_core.runtime.state.store import Store

NAME = "app.air.json"
_MOST_WAITS = 12
_LAUNCHER = Launcher("python", "python3", ".")
_OPTIONS = Options(rehearse=True, limits=RunLimits(max_steps=200), max_loop_iterations=3, max_agent_steps=3)


def target(folder):
    return Target(_document, partial(check, folder))


def _document(chance):
    if chance.random() < 0.5 and not (program := workspace_of(mutant(chance)).program).errors:
        return {NAME: program_text(program)}
    document = valid() if chance.random() < 0.3 else _air_of(chance.choice(valid_programs()).fixture)
    # The loader refuses most damage. What it lets through piles up, so that one rehearsal meets much of it.
    for _ in range(chance.choice([1, 3, 8])):
        with suppress(AirError):
            load(text := mutated_text(chance, document, [valid()]))
            document = json.loads(text.removeprefix("\ufeff"))
    return {
        NAME: mutated_text(chance, document, [valid()]) if chance.random() < 0.5 else json.dumps(document)
    }


_air_of = cache(compiled)


def check(folder, case):
    try:
        loaded = load(case[NAME].encode(errors="surrogateescape"))
    except AirError as error:
        assert error.path.startswith("$") and error.message.endswith("."), error.in_full  # noqa: PT017, PT018
        return "refused"
    facts = air_facts(loaded)
    json.dumps(facts, allow_nan=False)
    artifacts = [{"kind": "air", "path": NAME, "facts": facts}]
    report_text(
        {"inspect_version": "", "inputs": [], "artifact": "", "artifacts": artifacts, "comparison": []}
    )
    draft_manifest(needs_of(loaded.document), _LAUNCHER)
    chance, program = random.Random(loaded.digest), LoadedProgram(loaded)
    entries = [*program.callables, *program.triggers]
    statuses = {
        _rehearse(folder, _start(case[NAME], program, entry), chance)
        for entry in chance.sample(entries, min(len(entries), 4))
    }
    return "rehearsed" if "success" in statuses else "loaded"


def _start(air, program, entry):
    trigger = program.triggers.get(entry)
    callee = program.callables.get(trigger.target_ref if trigger else entry)
    inputs = {
        one.name: sample_value(one.type_ref, program.types) for one in (inputs_of(callee) if callee else ())
    }
    if trigger is None:
        return runs.Start(air, entry, inputs)
    event = {"trigger_ref": entry, "event_id": "1", "source_kind": trigger.event.kind}
    return runs.Start(air, event=event | ({"payload": inputs} if trigger.payload else {}))


def _rehearse(folder, start, chance):
    waits = count()

    async def answer(wait):
        if next(waits) >= _MOST_WAITS:
            return None
        if wait.kind == "approval":
            return chance.choice(["approved", "approved", "rejected", "expired"])
        return {"ok": False, "error": {}} if wait.kind == "tool" and chance.random() < 0.2 else wait.sample

    try:
        outcome = asyncio.run(runs.start(Store(folder), start, _OPTIONS, Controls(on_wait=answer)))
    finally:
        shutil.rmtree(folder / ".touba", ignore_errors=True)
    json.dumps(outcome.result, allow_nan=False)
    assert outcome.status != "failure" or outcome.failure.message, "A failure has no message."
    return outcome.status
