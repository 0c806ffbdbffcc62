"""A workspace that keeps few syntax trees gives the answers of one that keeps them all."""

import gc
from pathlib import Path

import pytest

from benchmarks.projects import SIGNATURE_LINE, write_paying_project
from touba_core.air.digest import render
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.compiler.linker import compile_program
from touba_core.ide.authority.inputs import packed, review_input, with_callers
from touba_core.ide.authority.reviewer import Reviewer
from touba_core.ide.diagnostics import closed_file_diagnostics, diagnostics, workspace_files
from touba_core.ide.navigation.references import references
from touba_core.ide.navigation.workspace_symbols import workspace_symbols
from touba_core.ide.refactorings.offers import refactorings_at
from touba_core.ide.rename.rename import rename
from touba_core.project import module_cache, tree_cache
from touba_core.project.program import _ImportLoader
from touba_core.project.tree_cache import TreeCache
from touba_core.project.workspace import Workspace
from touba_core.syntax import tree

COMPLAINTS = Path(__file__).parents[2] / "examples/complaints/src/shop/complaints.tb"


@pytest.fixture
def sources(tmp_path):
    return write_paying_project(tmp_path, 8)


def recorded(monkeypatch, owner, name):
    """The first argument of each later call of a function."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda first, *others: calls.append(first) or function(first, *others))
    return calls


def swept(workspace, sources):
    snapshot = workspace.snapshot
    paths = workspace_files(snapshot, [sources[0].parents[1]])
    return [
        (diagnostics if path.suffix == ".json" else closed_file_diagnostics)(snapshot, path) for path in paths
    ]


def at(path, word):
    return FileOffset(path, path.read_text().index(word))


def with_another_parameter(core):
    return {core: core.read_text().replace(SIGNATURE_LINE, SIGNATURE_LINE + ", _extra as Int", 1)}


def answers(workspace, sources):
    core, snapshot, folders = sources[0], workspace.snapshot, [sources[0].parents[1]]
    yield swept(workspace, sources)
    yield render(compile_program(snapshot.program(sources[-1])))
    for word in ("Money", "cents", "Rounded", "amount", "base"):
        yield rename(snapshot, at(core, word), word + "2")
        yield references(snapshot, at(core, word))
    for query in ("e", "Fee", "small", "type:", "part3.Order0.cents"):
        yield workspace_symbols(snapshot, folders, query)
    for texts in (with_another_parameter(core), {}):
        workspace.set_texts(texts)
        yield swept(workspace, sources)


def test_answers_are_the_same_when_only_one_tree_is_kept(sources):
    whole = list(answers(Workspace(), sources))
    assert all(whole)
    assert list(answers(Workspace(trees=TreeCache(1)), sources)) == whole


def test_agents_and_approvals_compile_to_the_same_air_from_trees_that_are_parsed_again():
    whole, evicting = (
        one.snapshot.program(COMPLAINTS) for one in (Workspace(), Workspace(trees=TreeCache(1)))
    )
    assert render(compile_program(evicting)) == render(compile_program(whole))


def test_no_more_trees_are_kept_than_the_limit_allows(sources):
    def bodies():
        return sum(type(one) is tree.Callable for one in gc.get_objects())

    gc.collect()
    before, workspace = bodies(), Workspace(trees=TreeCache(300))
    # Without the collector, which in the server does not see them.
    gc.disable()
    try:
        swept(workspace, sources)
        assert len(references(workspace.snapshot, at(sources[0], "Money"))) > len(sources)
        assert 0 < bodies() - before < 15
    finally:
        gc.enable()
    assert sum(len(workspace.snapshot.outline(path).names_of("function")) for path in sources) > 30


def test_an_item_keeps_its_nodes_as_the_keys_of_its_facts(sources):
    program = Workspace(trees=TreeCache(1)).snapshot.program(sources[-1])
    item = program.entry.declaration("Fee0")
    name = item.node.name
    assert all(other.node for module in program.modules.values() for other in module.items())
    assert item.facts.meanings[name] == item.ref
    assert name in program.entry.declaration("Fee0").chunk.leaves


def test_a_sweep_after_an_edit_parses_only_what_it_must_check_again(sources, monkeypatch):
    core, workspace = sources[0], Workspace(trees=TreeCache(1))
    workspace.set_texts({core: core.read_text()})
    swept(workspace, sources)
    parsed = recorded(monkeypatch, tree_cache, "parse_chunk")
    workspace.set_texts({core: core.read_text().replace("// 100", "// 10", 1)})
    assert not any(swept(workspace, sources))
    assert parsed == []
    workspace.set_texts(with_another_parameter(core))
    assert sum(map(bool, swept(workspace, sources))) == len(sources) - 1
    assert {text.split()[1] for text in parsed} == {f"Total{n}" for n in range(1, len(sources))}


def test_a_search_walks_the_imports_of_no_program(sources, monkeypatch):
    walks = recorded(monkeypatch, _ImportLoader, "load")
    assert len(references(Workspace().snapshot, at(sources[0], "Rounded"))) == 2 * len(sources) - 1
    assert walks == []


def test_the_programs_of_one_review_share_their_modules(sources, monkeypatch):
    snapshot = Workspace().snapshot
    given = with_callers(snapshot, review_input(snapshot, snapshot.program(sources[0])), [])
    assert len(given.related) == len(sources) - 1
    request, checked = packed(snapshot, given), recorded(monkeypatch, module_cache, "check_header")
    assert "Reached from 7 declarations" in str(Reviewer().summary(request, "", {sources[0]}, {}).lenses)
    assert sorted(scope.module for scope in checked) == sorted(path.stem for path in sources)


def test_a_long_chain_of_imports_is_checked_without_parsing_it_twice(tmp_path, monkeypatch):
    sources, parsed = write_paying_project(tmp_path, 40), recorded(monkeypatch, tree_cache, "parse_chunk")
    assert not Workspace(trees=TreeCache(10_000)).snapshot.program(sources[-1]).errors
    assert parsed == []


def test_a_move_checks_each_importer_as_often_however_many_there_are(tmp_path, monkeypatch):
    checked = recorded(monkeypatch, module_cache, "check_header")

    def checks_of_one_importer(modules):
        (folder := tmp_path / str(modules)).mkdir()
        core, offset = at(write_paying_project(folder, modules)[0], "Rounded")
        snapshot = Workspace(trees=TreeCache(1)).snapshot
        offers = refactorings_at(snapshot, FileSpan(core, offset, offset), bool, [folder], searches=True)
        checked.clear()
        change = next(one for one in offers if one.module == "part1").build().change
        assert len({edit.span.path for edit in change.edits}) >= modules
        return sum(scope.module == "part2" for scope in checked)

    assert checks_of_one_importer(8) == checks_of_one_importer(4)
