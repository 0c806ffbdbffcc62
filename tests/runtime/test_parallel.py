import pytest

from tests.runtime.bench import WRITE

PROGRAM = """
    memory Ledger
    type Item
        n is Int min 0
    tool Work
        takes item as Item
        gives Int
    tool Spare
        takes numbers as List of Int
        gives List of Int
    skill One
        takes n as Int
        gives Int
        uses Work
        memory Ledger read
        memory Ledger write
        do
            Work
                with item as record Item { n as n }
                into result
            show
                with message as text(n)
            # More.
            give result
    skill Row
        takes numbers as List of Int
        gives List of Int
        uses One
        uses Spare
        do
            parallel One
                each n in numbers
                with n as n
                max_concurrency 3
                max_items 6
                into results
            give results
        on failure handler
            fallback Spare
    skill Direct
        takes numbers as List of Int
        gives List of Int
        uses Work
        do
            parallel Work
                each n in numbers
                with item as record Item { n as n }
                max_concurrency 3
                max_items 6
                into results
            give results
    skill Table
        takes rows as List of List of Int
        gives List of List of Int
        uses Row
        do
            parallel Row
                each row in rows
                with numbers as row
                max_concurrency 2
                max_items 2
                into results
            give results
    """
ASKING = PROGRAM.replace(
    "# More.", "human.approve\n                with context as n\n                into approval"
)
# It goes on only when COUNT handlers have started, and notes how many were running with it.
MEETING = """
def meet(stage, note=''):
    (folder / f"{stage}-{item['n']}").write_text(note)
    while len(list(folder.glob(f'{stage}-*'))) < COUNT:
        time.sleep(0.005)

mine = folder / f"running-{item['n']}"
mine.touch()
meet('arrived')
time.sleep(0.05)
meet('beside', str(len(list(folder.glob('running-*')))))
mine.unlink()
time.sleep(0.1 if item['n'] == 1 else 0)
reply['value'] = item['n'] * 10
"""
TENFOLD = "reply['value'] = item['n'] * 10"


def most_at_once(project):
    return max(int(path.read_text()) for path in project.folder.glob("beside-*"))


def worked_on(project):
    return sorted(
        entry["request"]["arguments"]["item"]["n"]
        for entry in project.log
        if "item" in entry["request"]["arguments"]
    )


def test_branches_overlap_within_their_bound_and_join_in_order(bench):
    project = bench(PROGRAM)
    project.plan("Work", MEETING.replace("COUNT", "3"))
    seen = project.run({"numbers": [1, 2, 3, 4, 5]}, entry="Row")
    assert (seen.value, seen.shown, most_at_once(project)) == ([10, 20, 30, 40, 50], list("12345"), 3)
    assert project.run({"numbers": []}, entry="Row").value == []


def test_groups_nest_and_share_the_slots_of_the_run(bench):
    project = bench(PROGRAM)
    project.plan("Work", MEETING.replace("COUNT", "4"))
    seen = project.run({"rows": [[1, 2, 3], [4, 5, 6]]}, entry="Table", max_external_calls=4)
    assert (seen.value, seen.shown, most_at_once(project)) == (
        [[10, 20, 30], [40, 50, 60]],
        list("123456"),
        4,
    )
    outer = f"{seen.run_id}/parallel-1/1"
    last = seen.payloads("tool_binding_authorized")[-1]
    assert (last["branch_id"], last["parent_branch_id"]) == (f"{outer}/group-1/2", outer)


@pytest.mark.parametrize(("access", "count"), [("read", 3), ("write", 1)])
def test_readers_share_a_memory_and_a_writer_is_alone(bench, access, count):
    needs = f"gives Int\n        requires memory_{access}\n        uses memory Ledger {access}\n"
    project = bench(
        PROGRAM.replace("gives Int\n", needs, 1).replace(
            "uses Work\n        do", f"uses Work\n        memory Ledger {access}\n        do"
        )
    )
    project.plan("Work", MEETING.replace("COUNT", str(count)))
    assert (project.run({"numbers": [1, 2, 3]}, entry="Row").status, most_at_once(project)) == (
        "success",
        count,
    )


@pytest.mark.parametrize(
    ("numbers", "keys", "spoil", "code"),
    [
        ([1] * 7, {}, None, "ParallelItemLimitExceeded"),
        ([1, 2], {"max_branches": 1}, None, "ParallelBranchLimitExceeded"),
        ([1, 2, 3, 4, -5], {}, None, "RecordValueInvalid"),
        (
            [1],
            {},
            lambda project: project.graph("Direct")["nodes"][0].update(arguments=["value:n"]),
            "ParallelInputTypeMismatch",
        ),
        ([1], {}, lambda project: project.definition("Direct").update(uses=[]), "InvalidParallelContract"),
    ],
)
def test_the_size_and_all_arguments_are_checked_before_the_first_call(bench, numbers, keys, spoil, code):
    project = bench(PROGRAM)
    if spoil:
        spoil(project)
    assert (project.run({"numbers": numbers}, entry="Direct", **keys).reason, project.started) == (code, [])


FAILING = """
if item['n'] == 2:
    sys.exit(1)
while not (folder / 'failed').exists():
    time.sleep(0.005)
(folder / f"finished-{item['n']}").touch()
reply['value'] = 0
"""


def noting_the_failure(project):
    return lambda event: event["kind"] == "parallel_branch_suspended" and (project.folder / "failed").touch()


def test_after_a_failure_nothing_starts_running_calls_are_awaited_and_no_part_appears(bench):
    project = bench(PROGRAM)
    project.plan("Work", FAILING)
    project.plan("Spare", "reply['value'] = [7]")
    seen = project.run({"numbers": [1, 2, 3, 4, 5]}, entry="Row", on_event=noting_the_failure(project))
    assert (seen.value, seen.shown, worked_on(project)) == ([7], [], [1, 2, 3])
    assert len(list(project.folder.glob("finished-*"))) == 2
    assert seen.payloads("parallel_join_failed")[0]["branch_id"].endswith("/1")


@pytest.mark.parametrize(
    ("entry", "inputs", "contract"),
    [("Table", {"rows": [[1, 2]]}, {"kind": "none"}), ("Row", {"numbers": [1, 2]}, WRITE)],
)
def test_no_fallback_in_an_inner_group_or_after_a_write(bench, entry, inputs, contract):
    project = bench(PROGRAM)
    project.binding("Work")["effect_contract"] = contract
    project.plan("Work", FAILING)
    assert (
        project.run(inputs, entry=entry, on_event=noting_the_failure(project)).reason
        == "ToolHandlerNonZeroExit"
    )
    assert "Spare" not in project.started


def test_branches_share_the_budgets(bench):
    project = bench(PROGRAM)
    project.plan("Work", TENFOLD)
    seen = project.run({"numbers": [1, 2, 3, 4, 5]}, entry="Direct", limits={"max_tool_calls": 4})
    assert (seen.reason, len(project.log)) == ("ToolCallBudgetExceeded", 4)


def waited_for(seen):
    return [wait.context["values"]["value:n"] for wait in seen.waits]


def test_each_branch_has_its_own_wait_and_a_resume_repeats_no_call(bench):
    project = bench(ASKING)
    project.plan("Work", TENFOLD)
    first = project.run({"numbers": [1, 2, 3, 4]}, entry="Row")
    assert (waited_for(first), first.shown, worked_on(project)) == ([1, 2, 3], [], [1, 2, 3])
    plain_ref = first.waits[0].ref.partition(":parallel:")[0]
    assert (
        project.resume(first, human_decisions={plain_ref: "approved"}).reason
        == "HumanApprovalResumeDecisionRequired"
    )
    second = project.resume(first, "approved")
    assert (second.waits, worked_on(project)) == (first.waits[1:], [1, 2, 3])
    third = project.resume(second, "approved", "approved")
    assert waited_for(third) == [4]
    last = project.resume(third, "approved")
    assert (last.value, last.shown, worked_on(project)) == ([10, 20, 30, 40], list("1234"), [1, 2, 3, 4])


def test_a_pause_in_nested_groups_and_a_rejection_in_one(bench):
    project = bench(ASKING)
    project.plan("Work", TENFOLD)
    rows = {"rows": [[1, 2], [3]]}
    seen = project.resume(project.run(rows, entry="Table"), *["approved"] * 3)
    assert (seen.value, seen.shown, worked_on(project)) == ([[10, 20], [30]], list("123"), [1, 2, 3])
    seen = project.resume(project.run(rows, entry="Table"), "approved", "rejected")
    assert (seen.reason, seen.shown, project.store.unfinished()) == ("human_approval_rejected", [], [])
