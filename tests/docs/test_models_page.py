"""The provider module and the approval host of `docs/guides/models.md`, under the real runtime."""

import json

from tests.cli.command import touba
from tests.docs.examples import blocks
from tests.support import write_files
from touba_core import api

PROGRAM = """
# file: src/shop/app.tb
module shop.app

function Double
    description "Doubles an amount."
    takes cents as Int
    gives Int
    do
        give cents * 2

agent Clerk
    responsibility "Double the amount."
    takes cents as Int
    gives Int
    uses Double
    callable_by strategy Settle

strategy Settle
    gives Int
    uses Clerk
    do
        Clerk
            with cents as 21
            into doubled
        human.approve
            with context as doubled
            with role as "finance"
            into _approval
        give doubled
"""


def test_the_provider_decides_and_the_host_names_the_signer(tmp_path):
    write_files(tmp_path, PROGRAM)
    for name, text in zip(("provider.py", "signers.py"), blocks("models", "python"), strict=True):
        (tmp_path / name).write_text(text)
    settings = {"provider": "provider.py", "approval_host": "signers.py"}
    (tmp_path / "touba.settings.json").write_text(
        json.dumps({"settings_version": "touba-settings-v1"} | settings)
    )
    paused = touba("run", "--run-id", "order-7", cwd=tmp_path)
    assert paused.returncode == 3, paused.stderr
    approve = ("resume", "order-7", "--approve", "1", "--output", "result", "--evidence")
    assert touba(*approve, "forged", cwd=tmp_path).returncode == 1
    assert [run.status for run in api.runs(tmp_path)] == ["waiting"]
    assert touba(*approve, "sso-ticket-81", cwd=tmp_path).stdout == "42\n"
    assert "approved by ada as finance" in touba("inspect", "order-7", cwd=tmp_path).stdout
