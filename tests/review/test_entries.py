import json

import pytest

from tests.support import ROOT, project
from touba_core.project.disk import file_of
from touba_core.review.entries import ProjectEntries

TOOL = "tool Pay\n    gives Text\n"
SKILL = 'skill Help\n    gives Text\n    do\n        give "a"\n'
STRATEGIES = "".join(
    f'strategy {name}\n    gives Text\n    do\n        give "a"\n' for name in ("One", "Two")
)
TRIGGER = """trigger Hook
    on request POST "/a"
    runs strategy Two
    limits
        max_runs_per_day as 1
        timeout_ms as 1
"""


def entries_of(files):
    workspace = project("module app").workspace
    for name, value in files.items():
        text = value if isinstance(value, str) else json.dumps(value)
        workspace.set_buffer(ROOT / name, file_of(ROOT / name, text))
    return ProjectEntries(workspace.snapshot, ROOT)


@pytest.mark.parametrize(
    ("source", "declared", "expected"),
    [
        (TOOL + SKILL, {}, ["tool:app/Pay", "skill:app/Help"]),
        (TOOL + SKILL + STRATEGIES, {}, ["strategy:app/One", "strategy:app/Two"]),
        (STRATEGIES + TRIGGER, {}, ["strategy:app/One", "strategy:app/Two", "trigger:app/Hook"]),
        (SKILL + STRATEGIES + TRIGGER, {"entry": "skill:app/Help"}, ["skill:app/Help", "trigger:app/Hook"]),
        (
            TOOL + STRATEGIES,
            {"entry": "strategy:app/One", "entrypoints": ["tool:app/Pay", "strategy:app/One"]},
            ["strategy:app/One", "tool:app/Pay"],
        ),
    ],
)
def test_the_first_kind_of_entries_that_the_project_has(source, declared, expected):
    found = entries_of({"src/app.tb": f"module app\n{source}", "touba.project.json": declared})
    assert found.by_source == {ROOT / "src/app.tb": expected}


def test_a_run_plan_adds_its_entries():
    plan = {"entry_ref": "strategy:app/One", "entries": [{"entry_ref": "skill:app/Help"}]}
    found = entries_of({"src/app.tb": f"module app\n{SKILL}{STRATEGIES}", "touba.run-plan.json": plan})
    assert {entry.ref: entry.plan for entry in found.entries} == {
        "strategy:app/One": None,
        "strategy:app/Two": None,
        "skill:app/Help": ROOT / "touba.run-plan.json",
    }


def test_the_manifest_is_the_one_that_a_run_would_use():
    files = {"touba.project.json": {}, "touba.manifest.json": {}}
    assert entries_of(files).manifest == ROOT / "touba.manifest.json"
    files[".touba/build/dev/touba.manifest.json"] = {}
    assert entries_of(files).manifest == ROOT / ".touba/build/dev/touba.manifest.json"
    files[".touba/build/dev/touba.run-plan.json"] = {"manifest": "../../../other.json"}
    assert entries_of(files).manifest == ROOT / "other.json"


def test_neither_a_package_nor_a_project_inside_has_entries():
    found = entries_of(
        {
            "src/app.tb": f"module app\n{SKILL}",
            "touba.project.json": {"packages": [{"name": "kit"}]},
            "packages/kit/touba.package.json": {"exports": []},
            "packages/kit/src/kit.tb": f"module kit\n{STRATEGIES}",
            "demo/touba.project.json": {},
            "demo/src/demo.tb": f"module demo\n{STRATEGIES}",
        }
    )
    assert [entry.ref for entry in found.entries] == ["skill:app/Help"]
    assert found.named("strategy:kit/One")
    assert not found.named("strategy:demo/One")


def test_a_declared_entry_that_does_not_exist_is_not_replaced_by_the_others():
    files = {"src/app.tb": f"module app\n{STRATEGIES}", "touba.project.json": {"entry": "strategy:app/Onee"}}
    found = entries_of(files)
    assert found.entries == []
    assert [(one.path, one.help) for one in found.missing()] == [
        (("entry",), "Did you mean `strategy:app/One`?")
    ]
