"""A small program, and scenarios of it that tests then change."""

import json
from pathlib import Path

FROZEN = Path(__file__).with_name("version_1")
SOURCE = (FROZEN / "bank.tb").read_text()
# As the bench of the runtime's tests names it.
APP = SOURCE.replace("module bank", "module app")
PAY, PRICE, DELEGATE, DRAFT = (f"strategy:bank/{name}" for name in ("Pay", "Price", "Delegate", "Draft"))
QUOTE, SEND, QUEUE = (f"tool:bank/{name}" for name in ("Quote", "Send", "Queue"))
CLERK, DELIVER = "agent:bank/Clerk", "skill:bank/Deliver"
ORDER = {"cents": 5, "speed": "fast", "note": {"present": False}}


def scenario(entry, expect=None, **keys):
    head = {"scenario_version": "touba-scenario-v1", "program": "bank.tb", "entry": entry}
    return head | keys | {"expect": {"status": "success"} | (expect or {})}


def payment(expect=None, **keys):
    """It passes as it is."""
    replies = {"approvals": {PAY: [{"decision": "approved"}]}, "tools": {SEND: [{"value": "r-1"}]}}
    return scenario(PAY, expect, **{"inputs": {"order": ORDER}} | replies | keys)


def write_bank(folder, **scenarios):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "bank.tb").write_text(SOURCE)
    for name, value in scenarios.items():
        (folder / f"{name}.scenario.json").write_text(json.dumps(value, indent=2))
    return folder
