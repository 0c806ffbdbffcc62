"""A project with one of everything that a host must provide for, and a manifest that fits it."""

import json
from textwrap import dedent

from tests.support import ROOT, project
from touba_core.air.digest import digest
from touba_core.base.spans import FileOffset
from touba_core.ide.diagnostics import diagnostics

APP = dedent("""\
    module shop.app

    import tool Charge from shop.cards
    import memory Ledger from shop.cards

    limits run
        max_tool_calls as 5

    agent Clerk
        description "Takes payments."
        responsibility "Charge what is owed."
        uses Charge
        memory Ledger write
        callable_by strategy Pay

    strategy Pay
        takes amount as Int
        gives Text
        uses Charge
        memory Ledger write
        do
            bind label as Text = "é😀"
            if amount > 0
                Charge
                    with amount as amount
                    into receipt
                give receipt

            # Nothing is owed.
            give label

    trigger Hook
        on request POST "/pay"
        runs strategy Pay
        with amount as payload.total
        limits
            max_runs_per_day as 10
            timeout_ms as 1000
    """)
CARDS = dedent("""\
    module shop.cards

    memory Ledger

    tool Charge
        description "Charges a card."
        takes amount as Int
        gives Text
        requires network, secret_read, memory_write
        secrets CARD_KEY
        uses memory Ledger write
    """)
CHARGE, CLERK, HOOK = "tool:shop.cards/Charge", "agent:shop.app/Clerk", "trigger:shop.app/Hook"
GRAPH = "graph:strategy:shop.app/Pay"
MANIFEST = "touba.manifest.json"
PROFILE = "touba.secrets.dev.json"
PROJECT = {
    "project_version": "touba-project-v1",
    "language": "python",
    "sdk": "touba-sdk",
    "artifact_layout": "touba-artifacts-v1",
    "entry": "strategy:shop.app/Pay",
}
GONE = object()


def manifest(*changes):
    """Each change is a path and then the value to put there, or `GONE`."""
    value = {
        "manifest_version": "touba-manifest-v1",
        "bindings": {
            CHARGE: {
                "handler": {"kind": "process", "command": "python3", "args": ["charge.py"], "cwd": "."},
                "grants": ["network", "secret_read", "memory_write"],
                "secrets": ["CARD_KEY"],
                "memories": [{"ref": "memory:shop.cards/Ledger", "access": "write"}],
                "effect_contract": {"kind": "none"},
                "timeout_ms": 5000,
                "max_payload_bytes": 1048576,
            }
        },
        "agent_secret_scopes": {CLERK: ["CARD_KEY"]},
        "run_limits": {"max_tool_calls": 5},
        "triggers": {HOOK: {"enabled": True, "source": {"kind": "request"}}},
    }
    for *path, key, new in changes:
        holder = value
        for step in path:
            holder = holder[step]
        if new is GONE:
            del holder[key]
        else:
            holder[key] = new
    return value


def profile(**record):
    return {
        "secrets_version": "touba-secrets-v1",
        "secrets": {"CARD_KEY": {"source": "env", "name": "CARD_KEY", **record}},
    }


def trace(air):
    air_ref = {"flow_graph_ref": GRAPH, "owner_ref": "strategy:shop.app/Pay"}
    events = [
        {"kind": "scope_entered", "air_ref": air_ref},
        {"kind": "call_started", "air_ref": air_ref | {"node_id": f"node:{GRAPH}:3"}, "payload": {"n": 77}},
        {"kind": "tool_execution_status", "payload": {"caller_ref": CLERK, "tool_ref": CHARGE}},
        {"kind": "run_completed", "payload": {"status": "success"}},
    ]
    return {
        "trace_protocol_version": "touba-trace-v1",
        "run": {"air_digest": digest(air), "module_ref": "module:shop.app"},
        "events": [{"sequence_index": index, **event} for index, event in enumerate(events)],
    }


def fixture(others=None):
    """`others` holds texts or JSON values by file name. None leaves a file out."""
    files = {
        "src/shop/app.tb": APP,
        "src/shop/cards.tb": CARDS,
        "touba.project.json": PROJECT,
        MANIFEST: manifest(),
        PROFILE: profile(),
        "charge.py": "",
        **(others or {}),
    }
    texts = {name: v if isinstance(v, str | None) else json.dumps(v, indent=2) for name, v in files.items()}
    return "".join(f"# file: {name}\n{text}\n" for name, text in texts.items() if text is not None)


def shop(others=None):
    return project(fixture(others))


def found_in(snapshot, name=MANIFEST):
    """Each diagnostic's code, and the text that it marks."""
    text = snapshot.source(ROOT / name).text
    return [(str(r.code), text[r.span.start : r.span.end]) for r in diagnostics(snapshot, ROOT / name)]


def at(snapshot, name, needle):
    """Just inside the first `needle`."""
    return FileOffset(ROOT / name, snapshot.source(ROOT / name).text.index(needle) + 1)
