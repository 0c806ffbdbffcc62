from tests.support import ROOT, project
from touba_core.ide.diagnostics import diagnostics


def test_an_integer_that_is_too_large_is_told_the_range():
    found = project("""
        # file: app.tb
        module app
        strategy Run
            takes cents as Int
            do
                stop
        # file: run.scenario.json
        {"scenario_version": "touba-scenario-v1", "program": "app.tb", "entry": "strategy:app/Run",
         "inputs": {"cents": 9007199254740992}, "expect": {"status": "stopped", "reason": "explicit_stop"}}
    """)
    [report] = diagnostics(found.snapshot, ROOT / "run.scenario.json")
    assert report.message.startswith("This is outside the range of `Int`")
