"""The nvim-dap configuration of docs/guides/neovim.md: real Neovim reads it, and the real adapter runs it."""

import shutil
from contextlib import closing

import pytest

from tests.dap.client import Client
from tests.editors import documented
from tests.editors.test_neovim import seen_in
from tests.lsp.bank import Bank


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "banque d'été")


@pytest.fixture
def launches(bank, tmp_path):
    documented.configure(tmp_path, "neovim.md", "lua", ".config/nvim/init.lua")
    (configuration := tmp_path / "dap.lua").write_text(
        documented.block("neovim.md", "lua", 1), encoding="utf-8"
    )
    return seen_in(tmp_path, "neovim_dap.lua", configuration, bank.source, "Pay", '{"cents": 250}')


@pytest.mark.parametrize(("name", "is_real"), [("Run for real", True), ("Rehearse", False)])
def test_a_breakpoint_a_step_an_approval_and_the_end(bank, launches, tmp_path, name, is_real):
    adapter, arguments = launches[name]["adapter"], launches[name]["arguments"]
    assert adapter["type"] == "executable"
    command = shutil.which(adapter["command"], path=documented.environment(tmp_path)["PATH"])

    def answer(line):
        client.ask("evaluate", expression=line, context="repl")

    def pass_a_tool():
        if not is_real:
            assert client.stop()[0] == "wait"
            answer(":reply")

    with closing(Client([command, *adapter.get("args", ())])) as client:
        client.ask(arguments["request"], **arguments)
        client.break_at(bank.source, "with message as price")
        client.ask("configurationDone")
        pass_a_tool()
        assert client.stop() == ("breakpoint", "show")
        assert client.go("next") == ("step", "human.approve")
        assert client.go("continue") == ("wait", "human.approve")
        answer(":approve")
        pass_a_tool()
        assert client.exit_code() == 0
    assert len(bank.log) == (2 if is_real else 0)
