"""The editor marks each repeated key in Touba's JSON files."""

import pytest

from tests.support import ROOT, project
from touba_core.base.strict_json import repeated_keys
from touba_core.ide.diagnostics import diagnostics


@pytest.mark.parametrize(
    ("name", "version", "code"),
    [
        ("touba.manifest.json", "manifest_version", "InvalidToolBindingManifest"),
        ("touba.project.json", "project_version", "ProjectConfigInvalid"),
        ("touba.secrets.dev.json", "secrets_version", "InvalidSecretsFile"),
        ("plan.json", "run_plan_schema_version", "RunPlanInvalid"),
        ("part.json", "fragment_schema_version", "BindingFragmentInvalid"),
        ("stores.json", "resource_bindings_schema_version", "ResourceBindingInvalid"),
        ("pay.scenario.json", "scenario_version", "ScenarioInvalid"),
        ("touba.package.json", "package_version", "JsonKeyRepeated"),
        ("app.air.json", "air_schema_version", "JsonKeyRepeated"),
        ("run.json", "trace_protocol_version", "JsonKeyRepeated"),
    ],
)
def test_each_repeat_is_marked_and_leads_to_the_first(name, version, code):
    text = f'{{"{version}": "touba-x", "é": 1, "inner": [{{"b": "hush", "\\u0062": "hush"}}], "é": 2}}'
    found = project(f"# file: src/app.tb\nmodule app\n# file: {name}\n{text}")
    reports = diagnostics(found.snapshot, ROOT / name)
    assert [(report.code, found.text_of(report.span), report.message) for report in reports] == [
        (code, '"\\u0062"', "The key `b` is given twice in one object. Keep only one of them."),
        (code, '"é"', "The key `é` is given twice in one object. Keep only one of them."),
    ]
    assert reports[1].span.start == text.rindex('"é"')
    assert [report.related[0].span.start for report in reports] == [text.index('"b"'), text.index('"é"')]


def test_the_path_of_a_repeat_counts_elements_and_skips_punctuation_in_strings():
    text = r'{"a": ["],{\"", {"x": {}}, [1, 2], {"x": 1, "y": "x", "x": 2, "x": 3}], "x": 0}'
    assert [repeat.path for repeat in repeated_keys(text)] == [("a", 3, "x"), ("a", 3, "x")]
