"""A seeded sample of the property. `python -m tests.ide.refactorings.meaning` tries every offer."""

import re
from collections import Counter
from itertools import islice

import pytest

from tests.cli.command import touba
from tests.ide.refactorings.meaning.campaign import EXAMPLE_NAMES, Trial
from tests.ide.refactorings.meaning.programs import generated
from tests.ide.refactorings.meaning.versions import write

# How many offers of each kind are applied in one project. Few projects offer the last three.
KINDS = {
    **dict.fromkeys(("Extract to a function", "Extract to a skill", "to a constant", "to a `bind`"), 1),
    **dict.fromkeys(("Inline the local", "Inline the constant"), 1),
    **dict.fromkeys(("existing module", "new module", ", with _"), 1),
    **dict.fromkeys(("Extract to a strategy", "Inline the function", "Inline the skill"), 3),
}


def test_the_examples_and_generated_projects_keep_their_meaning(tmp_path):
    counts = Counter()
    for name in (*EXAMPLE_NAMES, *range(1, 10)):
        trial = Trial(name, tmp_path, worlds=12)
        offers = trial.sample(None)
        for kind, number in KINDS.items():
            made = filter(None, map(trial.check, (offer for offer in offers if kind in offer.kind)))
            list(islice(made, number))
        assert not trial.problems, f"{name}: {trial.problems[0]}"
        counts += trial.counts

    def total(state, kind=""):
        return sum(number for key, number in counts.items() if key.startswith(state) and kind in key)

    report = "\n".join(f"{number:>6}  {key}" for key, number in sorted(counts.items()))
    assert [kind for kind in (*KINDS, " here", " everywhere") if total("applied", kind) < 5] == [], report
    assert all(total("disabled", reason) for reason in ("early", "`on failure`", "by name")), report
    assert total("rehearsals compared") > 5 * total("applied"), report
    assert total("rehearsals left out") < total("rehearsals compared") / 10, report
    assert total("gate comparisons") > total("applied") * 0.8, report


def test_an_inlined_local_is_not_hidden_by_a_later_item(tmp_path):
    trial = Trial(119, tmp_path, worlds=12)
    assert list(filter(None, map(trial.check, trial.sample(None, "Inline the skill"))))
    assert not trial.problems, trial.problems[0]


def test_a_constant_is_inlined_in_a_recursive_skill_that_runs_off_its_end(tmp_path):
    trial = Trial(234, tmp_path, worlds=3)
    assert list(filter(None, map(trial.check, trial.sample(None, "Inline the constant _ here"))))
    assert not trial.problems, trial.problems[0]


@pytest.mark.parametrize("title", ["Extract to a skill", "Inline the function", "Move the tool"])
def test_the_real_commands_accept_the_files_on_disk(title, tmp_path):
    trial = Trial("complaints" if title.startswith("Move") else "support_desk", tmp_path)
    new = next(filter(None, map(trial.check, trial.sample(None, title))))
    write(trial.root, {path: file.text for path, file in new.snapshot.files.buffers.items()})
    for arguments in (["check", "--deny-warnings"], ["test"], ["authority", "--against", "HEAD"]):
        done = touba(*arguments, cwd=trial.root)
        assert done.returncode == 0, done.stdout + done.stderr


def test_generated_projects_have_what_refactorings_get_wrong():
    text = "\n".join(text for seed in range(1, 41) for text in generated(seed).values())
    patterns = (
        *(r"^import skill", r"^limits run", r"^define \w+ as Float", r"^function", r"^ +# ", r"\r\n"),
        *(r"^ +Relay\b", r"^ +Watcher\b", r"^ +fallback", r"^ +memory Ledger", r"callable_by strategy app\."),
        *(r"// [a-z]", r"\* Huge", r"= \[\]", r"bind e ", r"^ +on rejected"),
    )
    assert [one for one in patterns if not re.search(one, text, re.MULTILINE)] == []
