"""What a real run can be seen to lack before it starts, and what will come of that."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.ide.running.unsaved import secret_files
from touba_core.manifest.requirements import name_of
from touba_lsp.running.child import Child
from touba_lsp.running.listing import stamp_of

if TYPE_CHECKING:
    from touba_lsp.running.plans import Plan
    from touba_lsp.running.runs import Runs

# A secret may expire while no file changes.
_SECONDS_TO_REMEMBER = 60
_FAILS_THERE = "The run fails if it gets that far, and what it has done by then stays done."


class Lack(NamedTuple):
    text: str
    # The editor's setting that supplies it.
    setting: str | None = None


async def lacks_of(runs: Runs, plan: Plan) -> list[Lack]:
    if plan.options.get("rehearse"):
        return []
    found = await runs.aside(lambda: _without_secrets(plan))
    if isinstance(found, Lack):
        return [found]
    if plan.options.get("secrets") and plan.secrets_needed:
        found = [one for one in found if one[0] != "secret"] + await _missing_secrets(runs, plan)
    failing = [message for kind, message in found if kind != "approval_host"]
    lacks = [Lack(" ".join([*failing, _FAILS_THERE]))] if failing else []
    if plan.is_trigger and not plan.options.get("manifest"):
        lacks = [Lack("The project has no manifest to enable the trigger, so its event will be refused.")]
    advice = "It will pause there until one is set."
    lacks += (Lack(f"{text} {advice}", "approvalHost") for kind, text in found if kind == "approval_host")
    return [*lacks, *undecided(plan)]


def undecided(plan: Plan) -> Iterator[Lack]:
    """What each agent within reach will do, if the run has neither a model nor a provider."""
    agents = plan.air.reached(plan.entry, "agent")
    if not agents or plan.options.get("model") or plan.options.get("provider"):
        return
    uses = {name_of(ref): plan.air.definitions[ref].get("uses", []) for ref in agents}
    sentences = ["The run has no model or provider."]
    sentences += (
        f"`{agent}` will call `{name_of(refs[0])}`, its only capability, with no model deciding whether to."
        for agent, refs in uses.items()
        if len(refs) == 1
    )
    if others := [agent for agent, refs in uses.items() if len(refs) != 1]:
        sentences.append(f"Nothing can choose for {listing(others)}. {_FAILS_THERE}")
    yield Lack(" ".join(sentences), "model")


def _without_secrets(plan: Plan) -> list[tuple[str, str]] | Lack:
    """The kind and message of each lack, or why the run would not even start."""
    # Imported here, and so in the other thread, because they bring the whole runtime.
    from touba_core.runtime import runs
    from touba_core.runtime.errors import AdmissionError
    from touba_core.runtime.options import Options

    options = Options.model_validate_json(json.dumps(plan.options | {"secrets": None}))
    texts = {Path(path): text for path, text in plan.texts.items()}
    try:
        return [(one.kind, one.message) for one in runs.lacks(plan.air.text, plan.entry, options, texts)]
    except AdmissionError as error:
        return Lack(f"The run will be refused. {error.message}")


async def _missing_secrets(runs: Runs, plan: Plan) -> list[tuple[str, str]]:
    """A child process looks, since the server never reads a secret's value. Its last answer is kept."""
    if not runs.settings.is_trusted:
        return []
    profile = plan.options["secrets"]
    stamps = [stamp_of(path) for path in (profile, *secret_files(plan.options, plan.profile))]
    period = time.monotonic() // _SECONDS_TO_REMEMBER
    key = profile, plan.texts.get(profile), plan.secrets_needed, stamps, period
    if runs.secrets_check is None or runs.secrets_check[0] != key:
        runs.secrets_check = key, asyncio.create_task(_checked_in_child(plan))
    return [("secret", message) for message in await asyncio.shield(runs.secrets_check[1])]


async def _checked_in_child(plan: Plan) -> list[str]:
    job = {"air": plan.air.text, "entry": plan.entry, "options": plan.options, "texts": plan.texts}
    child = Child(lambda *_: None)
    try:
        await child.run(job | {"do": "check_secrets"})
    except OSError as error:
        return [f"The secrets could not be checked: {error.strerror}."]
    if "missing" not in child.frames:
        return [f"The secrets could not be checked. {child.death}"]
    return list(json.loads(child.frames["missing"]))
