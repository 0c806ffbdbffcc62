"""Any text parses and checks, an edit gives what a fresh look does, and what has no errors loads as AIR."""

import random

from tests.fuzz.campaign import Target
from tests.fuzz.sources import mutant, workspace_of
from tests.project.test_properties import reports
from tests.support import ROOT
from tests.syntax.editing import random_edit, shape
from tests.syntax.test_properties import check_lossless
from touba_core.air.loader import load
from touba_core.authority.analysis import Analysis
from touba_core.compiler.linker import program_text
from touba_core.review.reports import entry_json
from touba_core.syntax.tree import descendants


def target(_folder):
    return Target(mutant, check)


def check(files):
    sources = [name for name in files if name.endswith(".tb")]
    for name in sources:
        check_lossless(files[name])
    loaded = workspace_of(files)
    assert all(report.message for report in reports(loaded.snapshot, loaded.entry))
    program = loaded.program
    if not program.errors:
        _analyse(load(program_text(program)).document)
    chance = random.Random(sum(map(len, files.values())))
    _check_an_edit(loaded, files, chance.choice(sources), chance)
    return "has errors" if program.errors else "compiled"


def _analyse(document):
    """Here and not with damaged AIR, because `authority` takes only what it has compiled itself."""
    analysis = Analysis(document)
    for ref in analysis.starts:
        entry_json(analysis, ref)
    assert all(one.needed > one.limit.value for one in analysis.shortfalls)


def _check_an_edit(loaded, files, name, chance):
    edit = random_edit(chance, files[name])
    fresh = workspace_of({**files, name: edit.applied_to(files[name])})
    edited = loaded.snapshot.source(ROOT / name).edited(*edit)
    loaded.workspace.set_buffer(ROOT / name, edited)
    assert _flat(edited) == _flat(fresh.snapshot.source(ROOT / name)), f"The tree differs after {edit}."
    assert reports(loaded.snapshot, loaded.entry) == reports(fresh.snapshot, fresh.entry), (
        f"The diagnostics differ after {edit}."
    )
    if not fresh.program.errors:
        assert program_text(loaded.program) == program_text(fresh.program), f"The AIR differs after {edit}."


def _flat(file):
    """Not `shape` of the whole, which would overflow the stack on the deepest tree that is allowed."""
    return [
        (
            chunk.text,
            shape([chunk.leaves, chunk.diagnostics, chunk.damage]),
            [(type(node), node.start, node.end) for node in (descendants(chunk.item) if chunk.item else ())],
        )
        for chunk in file.chunks
    ]
