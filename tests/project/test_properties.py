import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from tests.support import ROOT, printed
from tests.syntax.editing import LIBRARY, PROGRAMS, random_edit, seeded
from touba_core.project.workspace import Workspace
from touba_core.semantics.declarations.check import check_declaration
from touba_core.syntax.source_file import parse


def opened(texts):
    workspace = Workspace()
    for path, text in texts.items():
        workspace.set_buffer(path, parse(text))
    return workspace


def reports(snapshot, entry):
    program = snapshot.program(entry)
    found = [*program.errors, *snapshot.advice(entry), *program.linked_warnings()]
    for report in found:
        for span in [report.span, *(related.span for related in report.related)]:
            assert 0 <= span.start <= span.end <= len(snapshot.source(span.path).text)
    return found


def check_edits(files, random, edit_count):
    texts = {ROOT / name: text for name, text in files.items()}
    paths = list(texts)
    workspace = opened(texts)
    reports(workspace.snapshot, paths[0])
    to_undo = []
    for _ in range(edit_count):
        # Without undoing, the text would soon be too broken for the checker to say much.
        if to_undo and random.random() < 0.4:
            path, edit = to_undo.pop()
        else:
            path = random.choice(paths)
            edit = random_edit(random, texts[path])
            to_undo.append((path, edit.undone(texts[path])))
        note((path, edit))
        texts[path] = edit.applied_to(texts[path])
        workspace.set_buffer(path, workspace.snapshot.source(path).edited(*edit))
        # Entries share the cache, and an editor does not ask about each after every keystroke.
        for entry in dict.fromkeys([random.choice([paths[0], path]), random.choice(paths)]):
            assert reports(workspace.snapshot, entry) == reports(opened(texts).snapshot, entry)


def test_the_program_that_is_edited_starts_out_clean():
    snapshot = opened({ROOT / name: text for name, text in LIBRARY.items()}).snapshot
    assert reports(snapshot, ROOT / "src/desk.tb") == []


@seeded(40)
@given(st.sampled_from(list(PROGRAMS)), st.randoms(use_true_random=True))
def test_reports_on_an_edited_file_are_those_of_a_fresh_workspace(name, random):
    check_edits({"src/app.tb": PROGRAMS[name]}, random, 8)


@seeded(30)
@given(st.randoms(use_true_random=True))
def test_reports_on_an_edited_project_are_those_of_a_fresh_workspace(random):
    check_edits(LIBRARY, random, 10)


def check_prefixes(workspace, path, text, lengths):
    for length in lengths:
        file = parse(text[:length], workspace.snapshot.files.buffers.get(path))
        workspace.set_buffer(path, file)
        assert printed(file) == text[:length]
        assert all(report.message for report in reports(workspace.snapshot, path))


@pytest.mark.parametrize("name", LIBRARY)
def test_a_module_can_be_checked_after_each_character_typed(name):
    workspace = opened({ROOT / other: text for other, text in LIBRARY.items()})
    check_prefixes(workspace, ROOT / name, LIBRARY[name], range(len(LIBRARY[name]) + 1))


@seeded(200)
@given(st.sampled_from(list(PROGRAMS)), st.randoms(use_true_random=True))
def test_any_prefix_of_a_program_can_be_checked(name, random):
    text = PROGRAMS[name]
    check_prefixes(Workspace(), ROOT / "src/app.tb", text, [random.randint(0, len(text))])


@seeded(60)
@given(st.sampled_from(list(PROGRAMS)), st.randoms(use_true_random=True))
def test_a_check_records_the_lookups_of_a_symbol_that_it_shares_with_the_scope(name, random):
    path, text = ROOT / "src/app.tb", random_edit(random, PROGRAMS[name]).applied_to(PROGRAMS[name])
    module = opened({path: text}).snapshot.program(path).entry
    for chunk, facts in module.declarations.items():
        # This builds the symbol again, and fails on a name that was not recorded.
        replayed = check_declaration(chunk, chunk.item, facts.lookups)
        assert replayed.symbol is not facts.symbol
        assert (replayed.symbol, replayed.diagnostics) == (facts.symbol, facts.diagnostics)
