"""Which program a handler's bare command starts."""

import os
import sys

from touba_core.base.processes.command_lookup import find_command


def program(folder, name):
    folder.mkdir(exist_ok=True)
    (folder / name).symlink_to(sys.executable)
    return str(folder / name)


def test_the_system_path_comes_first_except_for_node(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "defpath", str(tmp_path / "system"))
    monkeypatch.setenv("PATH", str(tmp_path / "own"))
    system, own = ([program(tmp_path / one, name) for name in ("snake", "node")] for one in ("system", "own"))
    assert (find_command("snake"), find_command("node")) == (system[0], own[1])


def test_only_the_absolute_entries_of_the_path_can_supply_a_handlers_command(bench, tmp_path, monkeypatch):
    project = bench("tool Ping\n    gives Text\n")
    project.binding("Ping")["handler"]["command"] = "snake"
    program(tmp_path / "bin", "snake")
    monkeypatch.chdir(tmp_path / "bin")
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", "../bin"]))
    assert project.run({}, entry="tool:app/Ping").reason == "ToolHandlerProcessError"
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert project.run({}, entry="tool:app/Ping").reason == "completed"
    assert "PATH" not in project.log[0]["environment"]
