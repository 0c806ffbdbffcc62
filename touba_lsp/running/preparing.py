"""The commands that a client's own view needs before it starts or resumes a run. They start nothing."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pygls.exceptions import JsonRpcInvalidParams

from touba_core.ide.air_preview import offer_at
from touba_core.ide.running.entries import can_start
from touba_core.ide.running.typed import check_typed
from touba_lsp.protocol import position_of
from touba_lsp.running import offers
from touba_lsp.running.arguments import parsed
from touba_lsp.running.commands import journalled, setup_of, source_view
from touba_lsp.running.journals import continued_plan, has_source_changed
from touba_lsp.running.plans import has_source, unsettled_writes

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_MOST_MISFITS = 100


def entries(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.ENTRIES, arguments)
    view = source_view(ls, asked)
    items = view.snapshot.program(view.path).entry.items() if has_source(view) else ()
    symbols = {item.symbol.ref: item.symbol for item in items if item.symbol and item.symbol.ref.name}
    found = [
        {"ref": str(ref), "parameters": [parameter.name for parameter in symbol.parameters]}
        for ref, symbol in symbols.items()
        if can_start(ref)
    ]
    at = position_of(asked.position)
    offer = offer_at(view.snapshot, *view.at(at)) if at and found else None
    here = offer and offer.declaration
    return {"entries": found, "atPosition": str(here) if here and can_start(here) else None}


async def setup(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.SETUP, arguments, "runId")
    view, root, listed = journalled(ls, asked)
    plan, _ = await continued_plan(ls.runs, root, view, listed, replace(asked, interactive=True))
    unsettled = await unsettled_writes(ls.runs, plan, listed) if listed.can_retry else []
    return await setup_of(ls, plan, root, asked) | {
        "hasSourceChanged": has_source_changed(plan, listed),
        "unsettledWrites": unsettled,
        "generation": listed.generation,
    }


def check(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.CHECK, arguments, "text", "schema")
    try:
        verdict = check_typed(asked.text, asked.schema)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise JsonRpcInvalidParams(f"The `schema` of {offers.CHECK} must be a form's or a wait's.") from None
    misfits = verdict.misfits[:_MOST_MISFITS]
    return {
        "misfits": [{"path": list(one.path), "complaint": one.complaint} for one in misfits],
        "isExact": verdict.is_exact,
    }
