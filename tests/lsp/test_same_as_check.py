"""`touba check` on a project reports what the real server lists for it."""

import json
import shutil
from pathlib import Path

from lsprotocol import types

from tests.cli.command import touba
from tests.lsp.editor import capabilities
from tests.support import EXAMPLES

SEVERITIES = {"diagnostics": types.DiagnosticSeverity.Error, "warnings": types.DiagnosticSeverity.Warning}
FAULTS = {
    "touba.manifest.json": ('"grants": ["secret_read"]', '"grants": ["é", "network"], "timeout": 1'),
    "touba.secrets.dev.json": ('"dotenv"', '"dotnev"'),
    "touba.project.json": ("/Settle", "/Setle"),
    "touba.rules.json": ('"cents"]', '"cnets"]'),
    "scenarios/over-the-cap.scenario.json": ("/Adviser", "/Advisor"),
    "src/shop/complaints.tb": ("    uses QuoteRefund\n", "    uses QuoteRefund\n" * 2),
}
ADDED = {
    "touba.settings.json": '{"settings_version": "touba-settings-v1", "limits": {"max_steps": 0}}',
    "manifests/night.json": '{"manifest_version": "touba-manifest-v1", "bindings": 1}',
    ".touba/build/dev/touba.run-plan.json": "{",
    # An error and a warning in one source.
    "src/draft.tb": 'module draft\ndefine A as Txt = "é"\nstrategy Run\n    do\n        give 2\n',
    # The generated module lacks this tool, and the manifest does not bind it.
    "src/mail.tb": 'module mail\ntool Send\n    description "Sends mail."\n    gives Text\n',
    "src/user.tb": "module user\nimport define A from draft\n",
}


def faulty_project(folder):
    shutil.copytree(EXAMPLES / "complaints", folder, ignore=shutil.ignore_patterns(".touba"))
    for name, (old, new) in FAULTS.items():
        (folder / name).write_text((folder / name).read_text("utf-8").replace(old, new), "utf-8")
    for name, text in ADDED.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


async def test_a_fault_in_each_kind_of_file_has_the_same_code_place_severity_and_words(editor, tmp_path):
    root = faulty_project(tmp_path / "my shöp")
    await editor.start(root, offered=capabilities(encoding="utf-8", pull=True, refresh=True))
    listed = await editor.client.workspace_diagnostic_async(types.WorkspaceDiagnosticParams([]))
    in_editor = sorted(
        (
            file.uri,
            (one.range.start.line, one.range.start.character, one.range.end.line, one.range.end.character),
            one.severity,
            one.code,
            one.message.replace("\n", " "),
        )
        for file in listed.items
        for one in file.items
        if one.severity != types.DiagnosticSeverity.Hint
    )
    report = json.loads(touba("check", "--json", cwd=root / "src/shop").stdout)
    in_terminal = sorted(
        (
            Path(one["source_ref"]["source_id"]).as_uri(),
            tuple(one["source_ref"][key] for key in ("start_line", "start_column", "end_line", "end_column")),
            severity,
            one["code"],
            one["message"],
        )
        for key, severity in SEVERITIES.items()
        for one in report[key]
    )
    assert in_terminal == in_editor
    assert {"GeneratedCodeOutdated", "ManifestBindingMissing"} < {one[3] for one in in_terminal}
    faulty = {
        (root / name).as_uri() for name in [*FAULTS, *ADDED] if name not in ("src/user.tb", "src/mail.tb")
    }
    assert {uri for uri, *_ in in_terminal} == faulty
