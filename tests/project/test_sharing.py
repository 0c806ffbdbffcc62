"""Programs share what is known of their modules. That saves work, and changes no answer."""

import random
import weakref
from collections import Counter

import pytest

from benchmarks.projects import SIGNATURE_LINE, write_project
from tests.project import tangles
from touba_core.base.cooperative import finished
from touba_core.base.spans import FileSpan
from touba_core.ide.diagnostics import checking_closed_file, diagnostics, draft_diagnostics
from touba_core.ide.quick_fixes.code_actions import quick_fixes
from touba_core.project import module_cache
from touba_core.project.discovery import files_under, importable_modules
from touba_core.project.layout import LookupOptions
from touba_core.project.module_cache import CheckCache
from touba_core.project.program import ReportedWarnings, in_file_order
from touba_core.project.workspace import Workspace
from touba_core.semantics import link
from touba_core.syntax.source_file import parse


def answers(snapshot, entry):
    program = finished(snapshot.settling(entry))
    reports = in_file_order([*program.errors, *snapshot.advice(entry), *program.linked_warnings()])
    return reports, list(program.modules), program.linked_refs


def test_a_workspace_that_has_seen_much_answers_as_a_fresh_one(tmp_path):
    codes = Counter()
    for seed in range(25):
        chance, folder = random.Random(seed), tmp_path.resolve() / str(seed)
        folder.mkdir()
        paths = [folder / f"m{n}.tb" for n in range(tangles.COUNT)]
        texts = {path: tangles.module_text(chance, n) for n, path in enumerate(paths)}
        for path, text in texts.items():
            path.write_text(text)
        workspace, surveys = Workspace(defers=True), {}
        for _ in range(10):
            for entry in chance.sample(paths, 3):
                alone = Workspace().snapshot.with_texts(texts)
                found = answers(workspace.snapshot, entry)
                assert found == answers(alone, entry), (seed, entry.name)
                surveys[entry] = finished(checking_closed_file(workspace.snapshot, entry, surveys.get(entry)))
                assert surveys[entry].reports == finished(checking_closed_file(alone, entry, None)).reports
                codes.update({report.code for report in found[0]})
            path = chance.choice(paths)
            texts[path] = tangles.edited(chance, paths.index(path), texts[path])
            if chance.random() < 0.7:
                workspace.set_buffer(path, parse(texts[path], workspace.snapshot.source(path)))
            else:
                path.write_text(texts[path])
                workspace.close_buffer(path)
    links = ("ImportCycleDetected", "ImportDeclarationNotFound", "OwnerMemoryScopeMissing")
    assert all(codes[code] > 20 for code in (*links, "ImportModuleNotFound")), codes


@pytest.fixture
def work(monkeypatch):
    """Counts the declarations that a link walks, and the modules that are looked at again."""
    counts = Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counting(*arguments):
            counts[name] += 1
            return original(*arguments)

        monkeypatch.setattr(owner, name, counting)

    count(link, "_references")
    count(CheckCache, "checking")
    count(module_cache, "check_links")
    return counts


def chain(folder, modules):
    folder.mkdir(exist_ok=True)
    return write_project(folder.resolve(), modules)


@pytest.mark.parametrize("order", [list, reversed])
def test_each_entry_of_a_chain_costs_the_same_however_long_that_is(tmp_path, work, order):
    def cost(modules):
        work.clear()
        snapshot, told = Workspace().snapshot, ReportedWarnings()
        for entry in order(chain(tmp_path / str(modules), modules)):
            program = snapshot.program(entry)
            assert (program.errors, list(program.linked_warnings(told))) == ([], [])
        return work.total()

    short, middle, long = cost(10), cost(20), cost(30)
    assert long - middle == middle - short


def opened(workspace, path):
    workspace.set_buffer(path, parse(path.read_text()))


def replace(workspace, path, old, new):
    file = workspace.snapshot.source(path)
    start = file.text.index(old)
    workspace.set_buffer(path, file.edited(start, start + len(old), new))


def test_a_keystroke_looks_at_no_other_module(tmp_path, work):
    core, *_, last = chain(tmp_path, 10)
    workspace = Workspace()
    for path in (core, last):
        opened(workspace, path)
    assert diagnostics(workspace.snapshot, last) == []
    for path in (core, last):
        work.clear()
        replace(workspace, path, "base + 1", "base + 2")
        assert (diagnostics(workspace.snapshot, last), work) == ([], {"checking": 1})


def test_a_signature_that_all_import_is_checked_before_any_of_them(tmp_path, work):
    core, *_, last = chain(tmp_path, 10)
    workspace = Workspace()
    opened(workspace, core)
    assert diagnostics(workspace.snapshot, last) == []
    work.clear()
    replace(workspace, core, SIGNATURE_LINE, f"{SIGNATURE_LINE}, _more as Int")
    assert (diagnostics(workspace.snapshot, core), work["checking"]) == ([], 1)
    assert len(workspace.snapshot.program(last).errors) == 9


def test_an_open_file_does_not_wait_for_many_imports(tmp_path):
    core, *_, last = chain(tmp_path, 80)
    core.write_text(core.read_text().replace("base + 1", "wrong", 1))
    workspace = Workspace(defers=True)
    opened(workspace, last)
    replace(workspace, last, "base + 1", "amiss")
    snapshot = workspace.snapshot
    assert not snapshot.is_settled(last)
    assert [report.span.path for report in draft_diagnostics(snapshot, last)] == [last]
    at = snapshot.source(last).text.index("amiss")
    quick_fixes(snapshot, FileSpan(last, at, at))
    assert "source" not in vars(snapshot.files.disk[last.with_name("part1.tb")])
    draft = snapshot.program(last)

    settled = finished(snapshot.settling(last))
    assert snapshot.is_settled(last)
    assert [report.span.path for report in settled.errors] == [last, core]
    assert draft.errors == settled.errors


def test_a_few_imports_are_checked_at_once(tmp_path):
    last, workspace = chain(tmp_path, 4)[-1], Workspace(defers=True)
    opened(workspace, last)
    assert workspace.snapshot.is_settled(last)


def test_a_draft_has_the_errors_that_only_the_order_of_loading_shows(tmp_path):
    core, *_, last = chain(tmp_path / "app", 80)
    (tmp_path / "core.tb").write_text(core.read_text())
    workspace = Workspace(LookupOptions(source_roots=(tmp_path.resolve(),)), defers=True)
    opened(workspace, last)
    assert not workspace.snapshot.is_settled(last)
    assert [error.code for error in workspace.snapshot.program(last).errors] == ["DuplicateProjectModule"]


def test_entries_of_any_name_share_what_they_import(tmp_path, work):
    last, snapshot, told, costs = chain(tmp_path, 10)[-1], Workspace().snapshot, ReportedWarnings(), []
    for n in range(3):
        (main := last.with_name(f"main{n}.tb")).write_text("module app\nimport function Total9 from part9\n")
        work.clear()
        program = snapshot.program(main)
        assert (program.errors, list(program.linked_warnings(told))) == ([], [])
        costs.append((work["checking"], work["_references"] < 5))
    assert costs == [(11, False), (1, True), (1, True)]


def test_a_trial_leaves_every_module_importable(tmp_path):
    core, *_, last = chain(tmp_path, 3)
    snapshot = Workspace().snapshot
    program = snapshot.program(last)
    snapshot.with_texts({core: "module core\n"}).program(core)
    assert [outline.module for outline in importable_modules(snapshot, program)] == ["core", "part1"]


def test_what_was_kept_for_an_earlier_disk_is_freed(tmp_path):
    core, workspace = chain(tmp_path, 2)[0], Workspace()
    (project_file := tmp_path.resolve() / "touba.project.json").write_text("{}")
    disks = []
    for _ in range(4):
        workspace.refresh([core])
        diagnostics(workspace.snapshot, project_file)
        disks.append(weakref.ref(workspace.snapshot.files.disk))
    assert [disk() is not None for disk in disks] == [False, False, False, True]


@pytest.mark.parametrize(("name", "matters"), [("run.log", False), ("new.tb", True), ("new.json", True)])
def test_only_a_file_that_a_search_takes_in_changes_its_folder(tmp_path, name, matters):
    workspace = Workspace()
    files_under(workspace.snapshot, [tmp_path])
    (tmp_path / name).touch()
    assert workspace.refresh() == matters
