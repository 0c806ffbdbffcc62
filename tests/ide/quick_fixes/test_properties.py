"""The actions on programs that were not written for them: the repository's own, whole and damaged."""

import random
import re
from collections import Counter

import pytest

from benchmarks.programs import program
from tests.ide.quick_fixes.support import faults
from tests.programs import all_programs, valid_programs
from tests.support import project
from touba_core.base.codes import Error
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.quick_fixes import declare, imports, trial
from touba_core.ide.quick_fixes.code_actions import fix_all, fixes_for, source_actions
from touba_core.ide.quick_fixes.imports import organize_imports
from touba_core.ide.refactorings import extract
from touba_core.project import module_cache

EXAMPLES = [sample for sample in valid_programs() if sample.origin.startswith("examples/")]
# A line shows one syntax error at a time, so mending the first colon shows the second in the same words.
# The test of fix-all holds the first of these to its exact result.
TWICE_ON_A_LINE = ("takes a: Boolean, b: Boolean", "requires WORD, WORD")

_MECHANICAL_LINE = re.compile(
    r"(?m)^ *(uses [A-Z]|memory \w+ (read|write)|callable_by|responsibility|import|with|max_\w+ \d).*\n"
)


def fixes_in(snapshot, path):
    reports = [*snapshot.program(path).errors, *snapshot.advice(path)]
    return [
        action for report in reports if report.span.path == path for action in fixes_for(snapshot, report)
    ]


def may_uncover(action):
    """The checker keeps quiet about a line that it cannot read, and the uses of an unknown name."""
    return action.fixes.code in (Error.AstError, Error.SourceTextDirectionInvalid) or action.title.startswith(
        ("Change to", "Import", "Declare", "Create")
    )


def test_every_fix_removes_its_diagnostic_and_adds_no_error():
    checked = Counter()
    for sample in all_programs():
        if any(line in sample.fixture for line in TWICE_ON_A_LINE):
            continue
        loaded = project(sample.fixture)
        before, path = loaded.snapshot, loaded.entry
        for action in fixes_in(before, path):
            after, fault = applied(before, action.change), (action.fixes.code, action.fixes.message)
            where = f"{sample.origin}: {action.title}"
            assert faults(after, path, advice=True)[fault] < faults(before, path, advice=True)[fault], where
            added = faults(after, path) - faults(before, path)
            # A cycle of imports is reported once, on whichever import closes it.
            added = [code for code, _ in added if code is not Error.ImportCycleDetected]
            assert not added or may_uncover(action), where
            checked[action.fixes.code] += 1
    assert len(checked) > 50


@pytest.mark.parametrize("sample", EXAMPLES, ids=lambda sample: sample.origin)
def test_one_kind_of_fix_makes_an_example_valid_again_after_it_loses_a_line(sample):
    loaded, mended = project(sample.fixture), 0
    path, text = loaded.entry, loaded.snapshot.source(loaded.entry).text
    for line in _MECHANICAL_LINE.finditer(text):
        snapshot = loaded.snapshot.with_texts({path: text[: line.start()] + text[line.end() :]})
        mended += bool(snapshot.program(path).errors)
        while errors := snapshot.program(path).errors:
            actions = [action for error in errors for action in fixes_for(snapshot, error)]
            assert actions, (line[0], errors[0].message)
            before, snapshot = snapshot, applied(snapshot, actions[0].change)
            assert faults(snapshot, path) < faults(before, path), (line[0], actions[0].title)
    assert mended > 5


@pytest.mark.parametrize("sample", EXAMPLES, ids=lambda sample: sample.origin)
def test_extracting_any_expression_keeps_an_example_valid(sample):
    loaded = project(sample.fixture)
    items = [item for item in loaded.program.entry.items() if item.facts]
    spans = [item.span(expression) for item in items for expression in item.facts.types]
    offered = (one for span in spans for one in extract.refactorings(loaded.snapshot, span))
    actions = [one for one in offered if one.title.endswith("to a `bind`") and not one.disabled]
    assert len(actions) > 3
    for action in actions:
        after = applied(loaded.snapshot, action.build().change)
        assert after.program(loaded.entry).errors == [], action.title


@pytest.mark.parametrize("tidy", [fix_all, organize_imports])
def test_tidying_twice_does_no_more_and_keeps_a_program_valid(tidy):
    tidied = 0
    for sample in all_programs():
        loaded = project(sample.fixture)
        if action := tidy(loaded.snapshot, loaded.entry):
            after = applied(loaded.snapshot, action.change)
            assert tidy(after, loaded.entry) is None, sample.origin
            assert loaded.program.errors or not after.program(loaded.entry).errors, sample.origin
            tidied += 1
    assert tidied > 10


def test_on_truncated_and_scrambled_text_every_action_can_be_applied():
    seeded, applied_count = random.Random(3), 0
    for sample in all_programs():
        loaded = project(sample.fixture)
        path, text = loaded.entry, loaded.snapshot.source(loaded.entry).text
        for _ in range(3):
            cut = seeded.randrange(len(text) + 1)
            rest = seeded.choice(
                ["", text[cut + seeded.randrange(12) :], seeded.choice(":,\t\n(") + text[cut:]]
            )
            damaged = text[:cut] + rest
            snapshot = loaded.snapshot.with_texts({path: damaged})
            span = FileSpan(path, max(cut - seeded.choice([0, 5, 200]), 0), cut)
            for action in source_actions(snapshot, span, lambda _: True):
                changed = applied(snapshot, action.change).files.buffers
                assert any(
                    file.text != getattr(snapshot.files.buffers.get(at), "text", None)
                    for at, file in changed.items()
                )
                applied_count += 1
    assert applied_count > 300


def test_a_request_checks_no_declaration_but_its_own(monkeypatch):
    loaded = project(program(400))
    loaded.replace("        Fee3\n", "        Fees3\n")
    snapshot, checked = loaded.snapshot, set()
    (error,) = snapshot.program(loaded.entry).errors
    check_declaration = module_cache.check_declaration

    def recording(chunk, declaration, *others):
        checked.add(declaration.name.text)
        return check_declaration(chunk, declaration, *others)

    for module in (module_cache, trial, declare):
        monkeypatch.setattr(module, "check_declaration", recording)
    assert len(source_actions(snapshot, error.span, lambda kind: not kind.startswith("source"))) == 3
    assert checked == {"Collect3"}


@pytest.mark.parametrize("tidy", [fix_all, organize_imports])
def test_tidying_does_not_link_again_for_each_unused_import(tidy, monkeypatch):
    names, links = [f"Rate{number}" for number in range(128)], []
    loaded = project(
        "# file: src/app.tb\nmodule app\nimport tool Pay from bank\n"
        + "".join(f"import define {name} from bank\n" for name in names)
        + "# file: src/bank.tb\nmodule bank\nlimits run\n    max_steps as 5\ntool Pay\n    gives Text\n"
        + "".join(f"define {name} as Int = 1\n" for name in names)
    )
    monkeypatch.setattr(imports, "applied", lambda *given: links.append(1) or applied(*given))
    after = applied(loaded.snapshot, tidy(loaded.snapshot, loaded.entry).change)
    assert after.source(loaded.entry).text == "module app\nimport tool Pay from bank\n"
    assert len(links) < len(names)
