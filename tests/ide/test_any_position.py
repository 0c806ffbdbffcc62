"""No request raises, at any position of any truncation.

All pairs of the two would take hours, so each run takes the same seeded share of the cuts. Set
`TOUBA_CUT_EVERY=1` to take every cut.
"""

import json
import os
import random
from contextlib import suppress

import pytest

from tests.ide.host.shop import MANIFEST, PROFILE, shop, trace
from tests.programs import valid_programs
from tests.support import ROOT, project
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.compiler.linker import program_text
from touba_core.ide.completion.complete import completions, documentation
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.document_structure import folds, links, selections, symbol_of
from touba_core.ide.edits import applied
from touba_core.ide.formatting import formatting, formatting_on_type
from touba_core.ide.goto_definition import definition
from touba_core.ide.host.checks import implementations
from touba_core.ide.host.host_actions import host_actions
from touba_core.ide.host.host_completion import host_completions
from touba_core.ide.hover import hover
from touba_core.ide.inlay_hints import type_hints
from touba_core.ide.navigation import call_hierarchy
from touba_core.ide.navigation.references import highlights, references, type_definition
from touba_core.ide.navigation.workspace_symbols import workspace_symbols
from touba_core.ide.quick_fixes.code_actions import source_actions
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import prepare_rename, rename
from touba_core.ide.semantic_tokens import chunk_tokens, enums_of
from touba_core.ide.signature_help import signature_help
from touba_core.project.disk import is_json

CUT_EVERY = int(os.environ.get("TOUBA_CUT_EVERY", 200))
pytestmark = pytest.mark.timeout(120 * 200 // CUT_EVERY)


def ask_of_the_file(snapshot, path):
    diagnostics(snapshot, path)
    if not is_json(path):
        file, program = snapshot.source(path), snapshot.program(path)
        formatting(snapshot, path)
        folds(file)
        links(snapshot, path)
        type_hints(snapshot, FileSpan(path, 0, len(file.text)))
        workspace_symbols(snapshot, [ROOT], "a")
        for item in program.entry.items():
            symbol_of(item.chunk)
            chunk_tokens(item.chunk, item.facts, enums_of(program))


def ask_at(snapshot, at):
    text, point = snapshot.source(at.path).text, FileSpan(at.path, at.offset, at.offset)
    for request in (hover, definition, type_definition, highlights):
        request(snapshot, at)
    list(implementations(snapshot, at))
    references(snapshot, at, with_declaration=True)
    if party := call_hierarchy.hierarchy_item_at(snapshot, at):
        call_hierarchy.incoming_calls(snapshot, party.span.path, party.ref.name)
        call_hierarchy.outgoing_calls(snapshot, party.span.path, party.ref.name)
    with suppress(RenameError):
        name = prepare_rename(snapshot, at)[1]
        applied(snapshot, rename(snapshot, at, f"{name}x"))
    if found := (host_completions if is_json(at.path) else completions)(snapshot, at):
        assert found.span.start <= at.offset <= found.span.end <= len(text)
        for item in found.items[:1]:
            documentation(snapshot, found.span, item)
    actions = host_actions(snapshot, point)
    if not is_json(at.path):
        actions += source_actions(snapshot, point, lambda kind: True)
        signature_help(snapshot, at)
        selections(snapshot, at)
        formatting(snapshot, at.path, [point])
        for character in (text[at.offset - 1 : at.offset], "\n"):
            formatting_on_type(snapshot, at, character)
    for action in actions:
        applied(snapshot, action.change)


def ask_of_truncations(snapshot, path, choices, every=CUT_EVERY):
    """At the cut, just before it, and anywhere. Returns how many cuts it took."""
    text = snapshot.source(path).text
    cuts = [cut for cut in range(len(text) + 1) if choices.randrange(every) == 0]
    for cut in cuts:
        truncated = snapshot.with_texts({path: text[:cut]})
        offset = None
        try:
            ask_of_the_file(truncated, path)
            for offset in {cut, max(cut - choices.randint(1, 12), 0), choices.randint(0, cut)}:
                ask_at(truncated, FileOffset(path, offset))
        except Exception as error:
            error.add_note(f"At {offset} of {path.name}, cut to {text[:cut]!r}")
            raise
    return len(cuts)


def test_in_sources():
    choices, cuts = random.Random(1), 0
    for sample in valid_programs():
        snapshot = project(sample.fixture).snapshot
        cuts += sum(
            ask_of_truncations(snapshot, ROOT / name, choices)
            for name in sample.files
            if name.endswith(".tb")
        )
    assert cuts > 200


@pytest.mark.parametrize(
    "name",
    [
        MANIFEST,
        PROFILE,
        "touba.project.json",
        "run.json",
        "app.air.json",
        "src/shop/app.tb",
        "src/shop/cards.tb",
    ],
)
def test_in_a_project_with_a_manifest(name):
    air = json.loads(program_text(shop().program))
    snapshot = shop({"app.air.json": air, "run.json": trace(air)}).snapshot
    every = max(len(snapshot.source(ROOT / name).text) * CUT_EVERY // 8000, 1)
    assert ask_of_truncations(snapshot, ROOT / name, random.Random(2), every) > 10
