"""`docs/reference/diagnostics.md` explains every code, and its examples give what they mark."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import ROOT, files_of, project
from touba_core.authority.analysis import Analysis
from touba_core.base.codes import Error, Hint, HostError, HostWarn, VerifyError, Warn
from touba_core.compiler.linker import compile_program
from touba_core.ide.diagnostics import diagnostics
from touba_core.project.workspace import Workspace
from touba_core.review.analyses import located_findings
from touba_core.review.entries import root_of
from touba_core.review.verifying import verify_project

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "reference/diagnostics.md").read_text(encoding="utf-8")
VERIFICATION = re.findall(r"(?ms)^## Verification\n.*?(?=^## )", PAGE)[0]
SEVERITIES = {
    code.value: severity
    for codes, severity in [(Error, "Error"), (VerifyError, "Error"), (Warn, "Warning"), (Hint, "Hint")]
    for code in codes
}


class Entry(NamedTuple):
    code: str
    text: str


ENTRIES = [Entry(*found) for found in re.findall(r"(?ms)^### ([^\n]*)\n\n?(.*?)(?=^##+ |\Z)", PAGE)]
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.code)


def expanded(text):
    """Fills in the placeholders. A raw byte becomes the surrogate that `surrogateescape` writes as it."""
    text = re.sub(r"<U\+([0-9A-F]{4})>", lambda found: chr(int(found[1], 16)), text)
    text = re.sub(r"<byte ([0-9A-F]{2})>", lambda found: chr(0xDC00 + int(found[1], 16)), text)
    return re.sub(r"<(\d+) times (.)>", lambda found: found[2] * int(found[1]), text)


def diagnostic(code, name, text_before, text):
    """Where a diagnostic starts, and the first line of what it covers."""
    *lines, last = text_before.split("\n")
    return (name.as_posix(), len(lines) + 1, len(last) + 1, text.partition("\n")[0], str(code))


def marked(example):
    files = files_of(example)
    for span, code in project(example).marks():
        name = span.path.relative_to(ROOT)
        text = files[name.as_posix()]
        yield diagnostic(code, name, expanded(text[: span.start]), expanded(text[span.start : span.end]))


def reported(example, folder, *, verifies):
    """Checks real files, since project files and unreadable ones cannot be held in buffers."""
    files = {folder / name: text for name, text in files_of(example).items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        plain = re.sub(r"(?m)^#.*", "", text) if path.suffix == ".json" else text
        path.write_bytes(expanded(plain).encode(errors="surrogateescape"))
    snapshot, entry = Workspace().snapshot, next(iter(files))
    program = snapshot.program(entry)
    findings = () if program.errors else located_findings(Analysis(compile_program(program)), program)
    others = [finding.report() for finding in findings]
    if (manifest := folder / "touba.manifest.json") in files:
        others += diagnostics(snapshot, manifest)
    if verifies:
        verified = verify_project(snapshot, root_of(snapshot, entry), [entry])
        results = [*verified.rules, *verified.findings]
        others += [*filter(None, (result.report() for result in results)), *verified.warnings]
    for report in [*program.errors, *snapshot.advice(entry), *others]:
        span = report.span
        text = snapshot.source(span.path).text
        name = span.path.relative_to(folder)
        yield diagnostic(report.code, name, text[: span.start], text[span.start : span.end])


@pytest.mark.parametrize("code", SEVERITIES)
def test_a_code_has_exactly_one_entry(code):
    assert [entry.code for entry in ENTRIES].count(code) == 1


@each_entry
def test_an_entry_names_a_known_code_and_its_severity(entry):
    assert entry.code in SEVERITIES
    assert entry.text.startswith(f"**{SEVERITIES[entry.code]}.** ")


@each_entry
def test_an_example_gives_exactly_what_it_marks(entry, tmp_path):
    (example,) = re.findall(r"(?ms)^```touba\n(.*?)^```$", entry.text)
    expected = sorted(marked(example))
    verifies = f"### {entry.code}\n" in VERIFICATION
    assert sorted(reported(example, tmp_path.resolve(), verifies=verifies)) == expected
    assert entry.code in [code for *_, code in expected]


def test_the_pages_on_json_files_list_just_their_codes():
    pages = "".join(path.read_text(encoding="utf-8") for path in DOCS.rglob("*.md"))
    errors, warnings = (
        "".join(re.findall(rf"(?m)^\| ([`\w, ]+) \| {severity} \|", pages))
        for severity in ("error", "warning")
    )
    assert set(re.findall(r"`([A-Z]\w+)`", errors)) == set(HostError)
    assert set(re.findall(r"`([A-Z]\w+)`", warnings)) == set(HostWarn)


def test_links_within_the_page_lead_to_headings():
    anchors = {title.lower().replace(" ", "-") for title in re.findall(r"(?m)^##+ (.+)$", PAGE)}
    links = set(re.findall(r"\]\(#(.+?)\)", PAGE))
    assert links
    assert links <= anchors


def test_the_page_holds_no_raw_direction_control():
    assert re.findall("[\u202a-\u202e\u2066-\u2069]", PAGE) == []
