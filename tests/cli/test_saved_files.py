"""A source, a manifest and a scenario read alike however they were saved, or the cause is named."""

import json
import re
import shutil

import pytest

from tests.cli.command import touba
from tests.support import EXAMPLES
from tests.syntax.test_formatter import without_places
from touba_core.ide.diagnostics import diagnostics
from touba_core.project.workspace import Workspace

SOURCE, MANIFEST = "src/shop/complaints.tb", "touba.manifest.json"
SCENARIO = "scenarios/approved-refund.scenario.json"
RUN = (
    *("run", SOURCE, "--manifest", MANIFEST, "--secrets", "touba.secrets.dev.json", "--output", "result"),
    *("--agent-decision-provider", "provider.py", "--human-decisions", "approved.json"),
    *("--inputs-json", '{"order_id": "1001", "complaint": "The teapot arrived broken."}'),
)
PAID = '"We have refunded 4500 cents."\n'
HARMLESS = {
    "byte order mark": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 9),
    "no last line break": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \n") + "\n\n",
}
FLAWS = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.replace("complaint", "réclamation").encode("cp1252"),
    "no-break spaces": lambda text: text.replace("\n  ", "\n\u00a0 ").encode(),
    "curly quotes": lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text).encode(),
    "single quotes": lambda text: text.replace('"', "'").encode(),
    "lone CR": lambda text: text.replace("\n", "\r").encode(),
}


def example_in(folder):
    return shutil.copytree(EXAMPLES / "complaints", folder, ignore=shutil.ignore_patterns(".touba"))


def save(path, how):
    saved = how(path.read_text(encoding="utf-8"))
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())


def in_the_editor(path):
    return [report.sentences for report in diagnostics(Workspace().snapshot, path)]


@pytest.mark.parametrize("habit", HARMLESS)
def test_each_command_and_the_editor_read_them_alike(shop, habit):
    folder = example_in(shop.folder / "Zoé's files (copy 2)")
    air = json.loads(shop.touba("compile", SOURCE, "--stdout", cwd=folder).stdout)
    for name in (SOURCE, MANIFEST, SCENARIO, "touba.project.json", "touba.secrets.dev.json", "approved.json"):
        save(folder / name, HARMLESS[habit])
    assert [in_the_editor(folder / name) for name in (SOURCE, MANIFEST, SCENARIO)] == [[], [], []]
    assert shop.touba("check", "src", cwd=folder).returncode == 0
    assert without_places(
        json.loads(shop.touba("compile", SOURCE, "--stdout", cwd=folder).stdout)
    ) == without_places(air)
    assert shop.touba("test", SCENARIO, cwd=folder).stdout.endswith("1 passed, 0 failed.\n")
    assert shop.touba(*RUN, cwd=folder).stdout == PAID


def test_accents_in_paths_and_texts_need_no_locale(tmp_path):
    folder = example_in(tmp_path / "Zoé 請求書")
    for name in (SOURCE, SCENARIO):
        save(folder / name, lambda text: text.replace("We have refunded", "Remboursé :"))
    assert touba("test", folder / SCENARIO, LC_ALL="C").stdout.endswith("1 passed, 0 failed.\n")
    assert touba(*RUN, cwd=folder, LC_ALL="C").stdout == '"Remboursé : 4500 cents."\n'


@pytest.mark.parametrize("name", ["Zoé (copy 2)", "Zoe\u0301", "no\u00a0break", "請求\u3000書", "👩\u200d🔧"])
def test_a_scenario_and_a_manifest_may_name_any_folder(shop, name):
    folder = example_in(shop.folder / "tests" / name)
    scenario = (folder / SCENARIO).rename(shop.folder / "tests/paid.scenario.json")
    save(scenario, lambda text: text.replace('"../', f'"{name}/'))
    assert in_the_editor(scenario) == []
    assert shop.touba("test", scenario).stdout.endswith("1 passed, 0 failed.\n")
    save(folder / MANIFEST, lambda text: text.replace("handlers/shop/complaints/pay", f"{name}/pay"))
    assert [said.partition(".")[0] for said in in_the_editor(folder / MANIFEST)] == [
        "This handler file does not exist"
    ]


@pytest.mark.parametrize(
    ("name", "flaw", "cause"),
    [
        *(
            (name, flaw, cause)
            for name in (SOURCE, MANIFEST, SCENARIO)
            for flaw, cause in {
                "UTF-16": "not UTF-8",
                "Windows-1252": "not UTF-8",
                "no-break spaces": "U+00A0 (no-break space)",
                "curly quotes": "straight double quotes",
                "single quotes": "straight double quotes",
            }.items()
        ),
        (SOURCE, "lone CR", "Save with LF or CRLF"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(shop, name, flaw, cause):
    folder = example_in(shop.folder / "example")
    save(folder / name, FLAWS[flaw])
    for command in [("test", SCENARIO), *([RUN] if name != SCENARIO else [])]:
        done = shop.touba(*command, cwd=folder)
        assert done.returncode in (1, 2)
        assert cause in " ".join((done.stdout + done.stderr).split())
    # An editor decodes what it opens by itself, so a wrong encoding shows only from another file.
    if "UTF-8" not in cause:
        assert cause in " ".join(in_the_editor(folder / name))
    elif name != SCENARIO:
        assert cause in " ".join(in_the_editor(folder / SCENARIO))


def test_a_path_of_windows_and_a_source_in_capitals_are_explained(tmp_path):
    folder = example_in(tmp_path / "example")
    (folder / SOURCE).rename((folder / SOURCE).with_suffix(".TB"))
    save(folder / SCENARIO, lambda text: text.replace(".tb", ".TB").replace("../touba", "..\\\\touba"))
    assert in_the_editor(folder / SCENARIO) == [
        "No `.tb` file can be read here. The name of a source ends in `.tb`, in lower case.",
        "No file can be read here. Write `/` between folders, which works on every system.",
    ]


def test_a_scenario_whose_extension_is_in_capitals_is_not_passed_over(shop):
    folder = example_in(shop.folder / "example")
    (folder / SCENARIO).rename((folder / SCENARIO).with_suffix(".JSON"))
    done = shop.touba("test", "scenarios", cwd=folder)
    assert "approved-refund.scenario.JSON:1:1: Its name must end in `.scenario.json`." in done.stdout
    assert done.returncode == 1
