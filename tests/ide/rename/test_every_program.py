"""Properties over every program that the repository holds."""

import re
from contextlib import suppress

from tests.ide.navigation.shop import SHOP
from tests.programs import Sample, all_programs, valid_programs
from tests.support import ROOT, project
from touba_core.base.spans import FileOffset
from touba_core.ide.edits import applied
from touba_core.ide.navigation.call_hierarchy import hierarchy_item_at, incoming_calls, outgoing_calls
from touba_core.ide.navigation.references import highlights, references, type_definition
from touba_core.ide.navigation.workspace_symbols import workspace_symbols
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import rename
from touba_core.semantics.facts import Local
from touba_core.syntax import tree

# The only things that stand in the way of a fresh name in a valid program.
FAIR_REFUSALS = re.compile("only because its parameter has the same name|package `|becomes the text")


def declared_names(module):
    for item in module.items():
        node = item.node
        if isinstance(node, tree.ModuleLine):
            yield item.span(node.name)
        elif isinstance(node, tree.Declaration):
            own = (name for name, meaning in item.facts.meanings.items() if declares_local(name, meaning))
            yield from map(item.span, (node.name, *tree.member_names(node), *own))


def declares_local(name, meaning):
    return isinstance(meaning, Local) and meaning.name is name


def test_renaming_each_symbol_keeps_a_valid_program_valid():
    done = refused = 0
    for sample in (*valid_programs(), Sample("the shop", SHOP)):
        loaded = project(sample.fixture)
        snapshot = loaded.snapshot
        for span in [span for module in loaded.program.modules.values() for span in declared_names(module)]:
            where = f"{sample.origin}: {loaded.show(span)}"
            try:
                change = rename(
                    snapshot, FileOffset(span.path, span.start), f"{loaded.text_of(span)}_renamed"
                )
            except RenameError as refusal:
                reason = str(refusal)
            else:
                entry = change.moved.get(loaded.entry, loaded.entry)
                assert span in [edit.span for edit in change.edits], where
                assert applied(snapshot, change).program(entry).errors == [], where
                done += 1
                continue
            assert FAIR_REFUSALS.search(reason), f"{where}: {reason}"
            refused += 1
    assert done > 20 * refused


def answers_at(snapshot, at):
    """Asks everything. Whatever is highlighted must be a reference too."""
    found = references(snapshot, at)
    assert {span for span, _ in highlights(snapshot, at)} <= set(found)
    type_definition(snapshot, at)
    if party := hierarchy_item_at(snapshot, at):
        incoming_calls(snapshot, party.span.path, party.ref.name)
        outgoing_calls(snapshot, party.span.path, party.ref.name)
    for name in ("fresh", "Fresh", "shop.fresh"):
        with suppress(RenameError):
            applied(snapshot, rename(snapshot, at, name))
    return len(found)


def test_no_request_raises_at_the_end_of_a_file_that_is_being_typed():
    whole, found = project(SHOP).snapshot, 0
    for name in ("src/shop/app.tb", "src/shop/orders.tb", "src/shop/staff.tb", "touba.manifest.json"):
        text = whole.source(ROOT / name).text
        for cut in re.finditer(r"\b|\Z", text):
            snapshot = whole.with_texts({ROOT / name: text[: cut.start()]})
            found += answers_at(snapshot, FileOffset(ROOT / name, cut.start()))
            assert workspace_symbols(snapshot, [], "")
    assert found


def test_no_request_raises_on_the_last_words_of_a_sample_of_programs():
    found = 0
    for sample in all_programs()[::12]:
        loaded = project(sample.fixture)
        for word in list(re.finditer(r"\w+", loaded.snapshot.source(loaded.entry).text))[-25:]:
            found += answers_at(loaded.snapshot, FileOffset(loaded.entry, word.start()))
    assert found
