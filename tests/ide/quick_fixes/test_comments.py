"""No action loses a comment, or gives it to another line."""

import random
import re
from collections import Counter
from textwrap import dedent

import pytest

from tests.ide.quick_fixes.support import check_fix
from tests.ide.quick_fixes.test_properties import fixes_in
from tests.programs import all_programs
from tests.support import project
from touba_core.ide.edits import applied, edited_text
from touba_core.ide.quick_fixes.code_actions import fix_all
from touba_core.ide.quick_fixes.imports import organize_imports

SHOP = "module shop\n" + "".join(f"define {name} as Int = 1\n" for name in ("Cap", "Fee", "Old", "Vat"))
USER = "\nfunction Total\n    gives Int\n    do\n        give Fee + Vat\n"
_NOTE = re.compile(r"# note \d+\b")
tidying = pytest.mark.parametrize("tidy", [fix_all, organize_imports])


def tidied(tidy, header):
    loaded = project(f"# file: src/app.tb\nmodule app\n\n{dedent(header)}{USER}# file: src/shop.tb\n{SHOP}")
    action, file = tidy(loaded.snapshot, loaded.entry), loaded.snapshot.source(loaded.entry)
    text = edited_text(file, action.change.edits) if action else file.text
    return text.removeprefix("module app\n\n").removesuffix(USER)


@tidying
@pytest.mark.parametrize(
    "commented",
    [
        "import define Cap from shop  # back in March\n",
        "# Back in March.\nimport define Cap from shop\n",
        "  # Back in March.\nimport define Cap from shop\n",
    ],
)
def test_an_unused_import_stays_with_its_comment(tidy, commented):
    used = "import define Fee, Vat from shop\n"
    assert tidied(tidy, f"{commented}import define Old from shop\n{used}") == commented + used


@tidying
def test_a_line_that_stays_loses_the_unused_names_that_its_comment_does_not_mention(tidy):
    line = "import define Cap, Fee, Old, Vat from shop  # `Cap` is for March\n"
    assert tidied(tidy, line) == line.replace("Old, ", "")


def test_a_commented_line_is_sorted_but_not_merged():
    fee, vat = "import define Fee from shop  # in cents\n", "# In percent.\nimport define Vat from shop\n"
    assert tidied(organize_imports, f"import define Vat from shop\n{vat}{fee}") == fee + vat


def test_a_heading_keeps_its_section():
    header = "import define Vat from shop\n\n# Prices\n\nimport define Fee from shop\n"
    assert tidied(organize_imports, header + "import define Old from shop\n") == header


def test_a_quick_fix_leaves_the_comments_of_a_line_standing_apart():
    check_fix(
        """
        tool Ping
            gives Text
        strategy Run
            # For the health check.
            uses $0Ping  # see the runbook
            do
                stop
        """,
        "*Remove `uses Ping`",
        "-    uses Ping  # see the runbook\n+    # see the runbook\n+",
    )


def test_the_module_line_goes_below_a_comment_that_heads_the_file():
    loaded = project("# Licence.\n\n# Notes.\nmemory Notes\nmodule app\n")
    after = applied(loaded.snapshot, fix_all(loaded.snapshot, loaded.entry).change)
    assert after.source(loaded.entry).text == "# Licence.\n\nmodule app\n\n# Notes.\nmemory Notes\n"


def with_notes(text, chance, seeded):
    """Puts numbered comments above lines and at their ends. Some lines are repeated first, to be removed."""
    lines = []
    for line in text.splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        is_repeated = re.match(r" *(import|uses|gives|callable_by) ", line) and seeded.random() < 0.3
        for _ in range(2 if is_repeated else 1):
            is_code = line.strip() and "#" not in line and line.count('"') % 2 == 0
            if is_code and seeded.random() < chance:
                lines.append(f"{indent}# note {len(lines)}")
            lines.append(f"{line}  # note {len(lines)}" if is_code and seeded.random() < chance else line)
    return "\n".join([*lines, ""])


def code_of(line):
    return " ".join(line.partition("#")[0].split())


def owners(text):
    """Each note with the code that it ends or stands directly above, which is empty if it stands apart."""
    lines = [*text.splitlines(), ""]
    return [
        (note, code_of(next(below for below in lines[number:] if not below.lstrip().startswith("#"))))
        for number, line in enumerate(lines)
        for note in _NOTE.findall(line)
    ]


def faults_of(action, before, after):
    old, new = dict(owners(before)), owners(after)
    if sorted(old) != sorted(note for note, _ in new):
        yield f"has {new} for {old}"
    old_lines, new_lines = (Counter(map(code_of, text.splitlines())) for text in (before, after))
    for note, code in new:
        was = old[note]
        if code == was or (was == "do" and action.title.startswith("Join")):
            continue
        if not code:
            # Only a fix that was chosen for a line may leave the line's comments on their own.
            is_right = action.kind == "quickfix" and new_lines[was] < old_lines[was]
        elif action.kind == "source.organizeImports":
            is_right = set(re.findall(r"\w+", code)) <= set(re.findall(r"\w+", was))
        else:
            # Its line was rewritten.
            is_right = new_lines[was] < old_lines[was] and new_lines[code] > old_lines[code]
        if not is_right:
            yield f"moves a comment from `{was}` to `{code}`"


@pytest.mark.parametrize("chance", [0.3, 1])
def test_every_action_keeps_each_comment_of_every_program_with_its_line(chance):
    faults, titles = [], set()
    for sample in all_programs():
        loaded = project(sample.fixture)
        path = loaded.entry
        text = with_notes(loaded.snapshot.source(path).text, chance, random.Random(len(sample.fixture)))
        snapshot = loaded.snapshot.with_texts({path: text})
        tidyings = filter(None, (tidy(snapshot, path) for tidy in (fix_all, organize_imports)))
        for action in [*fixes_in(snapshot, path), *tidyings]:
            edits = [edit for edit in action.change.edits if edit.span.path == path]
            after = edited_text(snapshot.source(path), edits)
            faults += [f"{sample.origin}: {action.title} {fault}" for fault in faults_of(action, text, after)]
            titles.add(action.title.split()[0])
    assert titles >= {"Remove", "Move", "Join", "Organize", "Apply"}
    assert not faults, "\n".join(faults)
