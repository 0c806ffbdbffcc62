"""`docs/architecture.md` names only modules that exist, and gives each package a row."""

import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
PACKAGES = {path.parent.name for path in REPOSITORY.glob("touba_core/*/__init__.py")}


def exists(name):
    path = REPOSITORY.joinpath("" if name.startswith("touba_") else "touba_core", *name.split("."))
    return path.with_suffix(".py").exists() or (path / "__init__.py").exists()


def test_each_module_that_is_named_exists():
    dotted = re.findall(r"`([a-z_]+(?:\.[a-z_]+)+)`", PAGE)
    named = [name for name in dotted if name.partition(".")[0] in {*PACKAGES, "touba_lsp"}]
    assert len(named) > 30
    assert [name for name in named if not exists(name)] == []


def test_each_package_has_a_row():
    assert PACKAGES - set(re.findall(r"(?m)^\| `(\w+)` \|", PAGE)) == set()
