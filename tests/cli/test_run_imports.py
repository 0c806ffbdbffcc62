"""A run loads only the modules that it needs, since imports are most of a short run's time."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

RUN = """import sys
from touba_core.cli.main import main
try:
    main(["run", "one.tb", "--output", "result"])
finally:
    print(*sys.modules, file=sys.stderr)
"""
UNNEEDED = {
    *("rich", "rapidfuzz", "tree_sitter", "z3", "mcp", "httpx", "pygls", "filelock", "importlib.metadata"),
    *("touba_core.ide", "touba_core.authority", "touba_core.verification", "touba_core.scenarios"),
    *("touba_core.runtime.mcp", "touba_core.runtime.plugins", "touba_core.runtime.agents.loop"),
    *("touba_core.manifest.handler_code", "touba_core.manifest.project_files"),
    *("touba_core.manifest.validation", "touba_core.manifest.mcp.binding", "touba_core.manifest.mcp.record"),
    *("touba_core.manifest.model", "touba_core.manifest.consistency", "touba_core.manifest.requirements"),
    *("touba_core.runtime.tools.dispatch", "touba_core.runtime.tools.authorization"),
    *("touba_core.runtime.tools.effects", "touba_core.runtime.state.ledgers"),
    *("touba_core.runtime.human.approvals", "touba_core.runtime.parallel", "touba_core.runtime.triggers"),
    *("touba_core.runtime.human.decision_models", "touba_core.compiler.excerpts"),
    *("touba_core.review", "tempfile", "shutil", "touba_core.manifest.json_tree"),
}


def test_the_run_of_one_statement_loads_nothing_for_tools_agents_host_files_or_editors(
    tmp_path: Path,
) -> None:
    source = "module one\n\nstrategy Main\n    gives Int\n    do\n        give 6 * 7\n"
    (tmp_path / "one.tb").write_text(source)
    done = subprocess.run(
        [sys.executable, "-c", RUN], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = set(done.stderr.split())
    assert "42" in done.stdout
    assert "touba_core.runtime.interpreter" in loaded
    assert loaded & UNNEEDED == set()


def test_a_pydantic_that_wants_more_of_its_plugin_loader_gets_the_real_one() -> None:
    script = """from touba_core.cli.process import skip_pydantic_plugins
skip_pydantic_plugins()
from pydantic.plugin._loader import PYDANTIC_ENTRY_POINT_GROUP
print(PYDANTIC_ENTRY_POINT_GROUP)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "pydantic\n"
