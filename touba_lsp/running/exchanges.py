"""The command that reads a run's exchanges with models from its journal."""

from __future__ import annotations

from touba_core.runner.hosting.journals import stored_exchanges
from touba_core.runner.types import Exchange, Object
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.commands import view_for
from touba_lsp.running.session import exchange_summary
from touba_lsp.server import ToubaServer


async def run_exchanges(ls: ToubaServer, asked: RunArguments) -> list[Object]:
    root, run_id = ls.runs.root(view_for(ls, asked)), asked.run_id or ""
    found = await ls.runs.in_thread(lambda: stored_exchanges(root, run_id, asked.ids))
    return [exchange_summary(one) | (_texts(one) if one.event_id in asked.ids else {}) for one in found]


def _texts(exchange: Exchange) -> Object:
    prompt = [message._asdict() for message in exchange.prompt]
    return {"prompt": prompt, "reply": exchange.reply, "omission": exchange.omission}
