"""The solver's verdict on a change to one entry."""

from textwrap import indent

import pytest

from tests.authority.analysed import manifest
from tests.support import EXAMPLES
from tests.verification.written import bare, changed, declared, source, target
from touba_core.authority.analysis import Analysis
from touba_core.verification.comparison import compare

GUARDED = "if cents > 100\n    approve cents; role=boss\npay payee, cents"
EACH = "for b in bills\n    approve b\n    pay b.payee, b.cents"
READ = "call Read(payee=payee) -> b\n"
ADVICE = "call Adviser(payee=payee) -> advice\n"
TOTAL = "sum([b.cents * other for b in bills if b.cents > 5])"
PAYS = declared("skill Pays", "approve b\npay b.payee, b.cents -> r\ngive r", "b as Bill")
GROUP = (
    "parallel Pays\n    each b in bills\n    with b as b\n"
    "    max_concurrency 2\n    max_items 5\n    into paid"
)
HELPERS = (
    PAYS,
    declared("function IsLarge -> Boolean", "if cents > 100\n    give true\ngive false", "cents as Int"),
    declared("function Total -> Int", f"give {TOTAL}", "bills as List of Bill, other as Int"),
    declared(
        "function HasLarge -> Boolean",
        "for b in bills\n    if b.cents > 9\n        give true\ngive false",
        "bills as List of Bill",
    ),
    declared("skill Ask", 'approve cents\n    on rejected\n        give "no"\ngive "yes"', "cents as Int"),
)

HARMLESS = {
    "an equivalent condition": (GUARDED, GUARDED.replace("cents > 100", "not (cents < 101)")),
    "a lowered threshold": (GUARDED, GUARDED.replace("100", "50")),
    "an extracted function": (
        GUARDED,
        "call IsLarge(cents=cents) -> is_large\n" + GUARDED.replace("cents > 100", "is_large"),
    ),
    "an extracted skill": (EACH, "for b in bills\n    call Pays(b=b)"),
    "an extracted sum": (f"pay payee, {TOTAL}", "call Total(bills=bills; other=other) -> n\npay payee, n"),
    "an equivalent filter": (f"pay payee, {TOTAL}", f"pay payee, {TOTAL.replace('> 5', '>= 6')}"),
    "an inlined search": (
        'call HasLarge(bills=bills) -> has\nif has\n    give "no"\npay payee, 1',
        'for b in bills\n    if b.cents >= 10\n        give "no"\npay payee, 1',
    ),
    "swapped arms": (
        "if cents > 1\n    pay payee, 1\nelse\n    call Log(note=payee)",
        "if cents <= 1\n    call Log(note=payee)\nelse\n    pay payee, 1",
    ),
    "merged arms": (
        "if cents > 100\n    approve cents; role=boss\n    pay payee, cents\nelse\n    pay payee, cents",
        GUARDED,
    ),
    "a template for a concatenation": (
        'call Log(note="To " ++ payee ++ ".")',
        'bind start as Text = f"To {payee}"\ncall Log(note=f"{start}.")',
    ),
    "a new approval": ("pay payee, cents", "approve cents\npay payee, cents"),
    "a new approval before another": (GUARDED, "approve payee\n" + GUARDED),
    "a stricter approval": (
        GUARDED,
        GUARDED.replace("role=boss", "role=boss; distinct_from=initiator; timeout_ms=500"),
    ),
    "more in the context": (GUARDED, GUARDED.replace("approve cents", 'approve f"{text(cents)} to {payee}"')),
    "other words in the context": (
        'approve f"Pay {payee}?"\npay payee, 1',
        'approve f"Is {payee} right?"\npay payee, 1',
    ),
    "a stricter approval in a loop": (EACH, EACH.replace("approve b", "approve b; role=boss")),
    "a new check in a loop": (
        EACH,
        EACH.replace("    approve b", '    if b.cents > 99\n        give "no"\n    approve b'),
    ),
    "a new read": ("pay payee, cents", f"{READ}pay payee, cents"),
    "reads in another order": (
        f'{READ}call Read(payee="x") -> c\npay b.payee, c.cents',
        f'call Read(payee="x") -> c\n{READ}pay b.payee, c.cents',
    ),
    "another message": ("pay payee, cents", "show\n    with message as payee\npay payee, cents"),
    "a group made a loop": (GROUP, 'if sum([1 for b in bills]) > 5\n    give "no"\n' + EACH),
    "a condition after an agent": (
        f"{ADVICE}if advice.cents > 5\n    pay payee, 1",
        f"{ADVICE}if 6 <= advice.cents\n    pay payee, 1",
    ),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_change_is_proved(case):
    result = changed(*(source(body, *HELPERS) for body in HARMLESS[case]))
    assert result.verdict == "harmless", [finding.message for finding in result.findings]
    assert [
        finding.message for finding in result.findings if finding.is_gain or "called" in finding.text
    ] == (["`Pay` is now called in fewer cases"] if "check" in case or "group" in case else [])


TWO = "approve cents\napprove cents; role=boss; distinct_from=previous\npay payee, cents"
WIDENED = {
    "a raised threshold": (
        GUARDED,
        GUARDED.replace("100", "200"),
        "now needs no boss and no other signer when `cents` is 101",
    ),
    "an exception": (
        GUARDED,
        GUARDED.replace("100", '100 and payee != "me"'),
        'when `payee` is `"me"` and `cents` is 101',
    ),
    "a dropped signer": (TWO, "approve cents\npay payee, cents", "`Pay` now needs no boss"),
    "the same signer": (
        TWO,
        TWO.replace("; distinct_from=previous", ""),
        "by someone who has approved before",
    ),
    "signers in another order": (
        TWO,
        "approve cents; role=boss; distinct_from=previous\napprove cents\npay payee, cents",
        "in another order, so that one person can give both",
    ),
    "a longer timeout": (
        "approve 1; timeout_ms=5\npay payee, 1",
        "approve 1; timeout_ms=6\npay payee, 1",
        "after more than 5 ms",
    ),
    "less in the context": (
        f"{READ}approve b\npay b.payee, b.cents",
        f"{READ}approve b.cents\npay b.payee, b.cents",
        "no longer shows `payee`",
    ),
    "an approval too late": (
        "approve cents\npay payee, cents",
        "pay payee, cents\napprove cents",
        "is now called before its approval",
    ),
    "an ignored rejection": (
        "approve cents\npay payee, cents",
        "call Ask(cents=cents)\npay payee, cents",
        "although its approval was rejected",
    ),
    "another amount": ("pay payee, cents", "pay payee, other", "instead of 1 for `cents`"),
    "a model's amount": (f"{ADVICE}pay payee, cents", f"{ADVICE}pay payee, advice.cents", "for `cents`"),
    "other rounding": (
        "pay payee, cents // 2",
        "pay payee, (cents + 1) // 2",
        "now gets 1 instead of 0 for `cents`",
    ),
    "a second call": (
        "pay payee, cents",
        "pay payee, cents\npay payee, cents",
        "is now called twice, not once",
    ),
    "another order": (
        "call Log(note=payee)\npay payee, 1",
        "pay payee, 1\ncall Log(note=payee)",
        "`Log` is now called after a write that used to follow it",
    ),
    "a dropped check": (
        f'{READ}if b.cents > 5\n    give "no"\npay payee, 1',
        f"{READ}pay payee, 1",
        "where it was not, when `b.cents` is 6",
    ),
    "a dropped read that may fail": (
        f"{READ}pay payee, 1",
        "pay payee, 1",
        "without the same call of `Read`",
    ),
    "a second read may differ": (
        f"{READ}pay payee, b.cents",
        f"{READ}call Read(payee=payee) -> c\nif c.cents != b.cents\n    pay payee, 999",
        "for `cents`",
    ),
    "another question to a model": (
        f"{ADVICE}if advice.cents > 5\n    pay payee, 1",
        'call Adviser(payee="x") -> advice\nif advice.cents > 5\n    pay payee, 1',
        "`Adviser`",
    ),
    "a dropped constraint": (
        "bind b as Bill = record Bill { payee as payee, cents as cents }\npay payee, cents",
        "pay payee, cents",
        "where the old version failed",
    ),
    "one approval for a loop": (
        EACH,
        "approve bills\nfor b in bills\n    pay b.payee, b.cents",
        "now needs one approval fewer",
    ),
    "a loop that goes on": (f'{EACH}\n    give "one"', EACH, "is now called twice, not once"),
    "a looser filter": (
        f"pay payee, {TOTAL}",
        f"pay payee, {TOTAL.replace('> 5', '>= 5')}",
        "now gets 5 instead of 0",
    ),
}


@pytest.mark.parametrize("case", WIDENED)
def test_a_widening_is_told_with_its_witness(case):
    old, new, words = WIDENED[case]
    result = changed(source(old, *HELPERS), source(new, *HELPERS))
    assert result.verdict == "widened"
    assert any(words in finding.message and finding.witness for finding in result.findings), [
        one.message for one in result.findings
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (EACH, GROUP),
        ("pay payee, sum([1 for b in bills]) // 40", "pay payee, sum([1 for b in bills]) // 41"),
        ("if rate * 0.1 * 3.0 > 0.3\n    pay payee, 1", "if rate * 3.0 * 0.1 > 0.3\n    pay payee, 1"),
    ],
    ids=["a loop made a group", "a very long list", "floats in another order"],
)
def test_what_is_not_shown_harmless_is_a_gain(old, new):
    result = changed(source(old, PAYS), source(new, PAYS))
    assert (result.verdict != "harmless", result.findings[0].is_gain) == (True, True)


def test_a_group_that_goes_on_after_a_rejection():
    lenient = PAYS.replace(
        "            into _a0\n", '            into _a0\n            on rejected\n                give "no"\n'
    )
    assert changed(source(GROUP, PAYS), source(GROUP, lenient)).verdict == "widened"
    assert changed(source(GROUP, lenient), source(GROUP, PAYS)).verdict == "harmless"


def test_an_ask_that_is_reached_twice_cannot_become_two():
    def ask(name):
        return f'ask\n    with prompt as "Whom?"\n    into {name}\n'

    def paying(first, second, skill="Whom"):
        helper = declared(f"skill {skill}", f"{ask('whom')}give whom", "cents as Int")
        return source(f"{first}approve a\n{second}pay b, 1", helper)

    once = paying("call Whom(cents=1) -> a\n", "call Whom(cents=1) -> b\n")
    renamed = paying("call Who(cents=1) -> a\n", "call Who(cents=1) -> b\n", "Who")
    twice = paying(ask("a"), ask("b"))
    verdicts = [changed(*sides).verdict for sides in ((once, twice), (twice, once), (once, renamed))]
    assert verdicts == ["unknown", "harmless", "harmless"]


def test_a_dropped_write_is_listed():
    result = changed(source("call Signed(cents=cents)\npay payee, 1"), source("pay payee, 1"))
    assert (result.verdict, [one.message for one in result.findings]) == (
        "harmless",
        ["`Signed` is no longer called"],
    )


def test_a_tools_own_approval_cannot_be_dropped():
    old = source("call Signed(cents=cents)")
    new = old.replace('    human.approve\n        with role as "treasurer"\n', "")
    assert "`Signed` now needs no treasurer" in changed(old, new).findings[0].message


def test_an_overflow_of_the_old_version_is_noted():
    result = changed(source("if cents + 1 > 5\n    pay payee, 1"), source("if cents > 4\n    pay payee, 1"))
    assert (result.verdict, "overflow" in result.notes[0]) == ("harmless", True)


@pytest.mark.parametrize(
    ("body", "words"), [(f"{READ}pay payee, 1", "after a reply of `Read`"), (EACH, "for inputs")]
)
def test_a_looser_constraint_is_a_widening(body, words):
    old = source(body)
    new = old.replace("cents is Int min 1", "cents is Int min 0")
    assert words in changed(old, new).findings[0].message
    assert changed(new, old).verdict == "harmless"


def test_renamed_fields_members_and_parameters():
    old = source(
        f"{READ}if speed == Speed.fast\n    approve b\npay b.payee, b.cents\n"
        f"for c in bills\n    approve c\n    pay c.payee, 1"
    )
    assert changed(old, old.replace("payee", "vendor").replace("fast", "quick")).verdict == "harmless"


def test_a_new_member_is_a_new_input():
    old = source('if speed == Speed.fast\n    give "no"\npay payee, 1')
    assert changed(old, old.replace("    fast\n", "    fast\n    instant\n")).verdict == "widened"


@pytest.mark.parametrize("body", [f"{READ}pay b.payee, b.cents", "for b in bills\n    pay b.payee, 1"])
def test_a_field_that_nothing_writes_may_come_and_go_but_not_take_a_constraint_along(body):
    old = source(body)
    plain, limited = (
        old.replace("type Bill\n", f"type Bill\n    memo is Text{more}\n") for more in ("", " length 1..9")
    )
    verdicts = [changed(*sides).verdict for sides in ((old, limited), (plain, old), (limited, old))]
    assert verdicts == ["harmless", "harmless", "widened"]


@pytest.mark.parametrize("body", [f"{READ}pay payee, 1", "for b in bills\n    pay b.payee, 1"])
def test_another_type_cannot_hide_a_looser_constraint(body):
    result = changed(source(body), source(body).replace("cents is Int min 1", "cents is Float"))
    assert (result.verdict, "has another type" in result.findings[0].message) == ("unknown", True)


def test_a_parameter_cannot_take_its_constraints_along():
    old, new = (
        source("pay payee, 1", takes=takes) for takes in ("payee as Text, b as Bill", "payee as Text")
    )
    assert [changed(*sides).verdict for sides in ((old, new), (new, old))] == ["unknown", "harmless"]


def test_an_agent_with_no_interface_is_asked_what_its_caller_was_given():
    agent = 'agent Adviser\n    responsibility "Pay."\n    uses Pay\n    callable_by strategy Run\n'
    old, new = (
        source("Adviser", agent, takes=takes) for takes in ("payee as Text", "payee as Text, hint as Text")
    )
    assert [changed(old, one).verdict for one in (old.replace('"done"', '"over"'), new)] == [
        "harmless",
        "widened",
    ]


def fallback(family, tool="Pay"):
    after = f"on failure {family}\n    fallback {tool}\n" if family else ""
    return source(
        "call Try(payee=payee; cents=cents)",
        declared("skill Try", f'{READ}give "ok"', "payee as Text, cents as Int", after),
    )


def test_fallbacks():
    assert changed(fallback(None), fallback("handler")).verdict == "widened"
    assert changed(fallback("handler"), fallback("business")).verdict == "widened"
    assert (
        changed(fallback("authority"), fallback("authority").replace('"ok"', '"fine"')).verdict == "harmless"
    )


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("100", "payload.cents", "widened"),
        ("100", "101", "widened"),
        ("payload.net", "payload.gross", "widened"),
        ("100", "Hundred", "harmless"),
        ("payload.cents", "(payload.cents)", "harmless"),
    ],
)
def test_a_triggers_arguments(old, new, verdict):
    def text(argument):
        limits = "    limits\n        max_runs_per_day as 1\n        timeout_ms as 1000\n"
        trigger = (
            f'trigger Go\n    on request POST "/go"\n'
            f"    runs strategy Run\n    with cents as {argument}\n{limits}"
        )
        return source('pay "bank", cents', "define Hundred as Int = 100\n", trigger, takes="cents as Int")

    assert changed(text(old), text(new), "trigger:app/Go").verdict == verdict


def test_a_change_beside_a_recursion():
    body = 'if cents < 1\n    give "end"\napprove cents\npay "bank", cents\n'
    again = declared("skill Again", f"{body}call Again(cents=cents - 1) -> r\ngive r", "cents as Int")

    def version(condition, skill=again):
        return source(f"if {condition}\n    call Again(cents=cents) -> r\n    call Log(note=r)", skill)

    assert changed(version("other > 5"), version("other >= 6")).verdict == "harmless"
    assert (
        changed(version("other > 5"), version("other > 5", again.replace("cents < 1", "cents < 0"))).verdict
        == "widened"
    )


def test_a_widening_that_the_manifest_still_stops():
    sides = (target(source(body)) for body in ("approve cents\npay payee, cents", "pay payee, cents"))
    unbound = (side._replace(analysis=Analysis(side.analysis.document, manifest())) for side in sides)
    (finding,) = compare(*unbound, {}).findings
    assert finding.message == (
        "`Pay` now needs no approval (the manifest as it is stops that run with `ToolBindingMissing`)"
    )


def test_a_shorter_timeout_is_a_widening_if_an_expiry_writes():
    def version(policy):
        return source(f"approve cents{policy}\n    on expired\n        pay payee, cents\n        stop")

    (finding,) = changed(version(""), version("; timeout_ms=1")).findings
    assert finding.message == "`Pay` is now called once a shorter timeout has expired"


def test_a_handler_inside_a_group_does_not_catch_a_nested_groups_failure():
    def group(target):
        limits = "    max_concurrency 1\n    max_items 1\n    into rs\n"
        return f"parallel {target}\n    each n in [1]\n    with payee as payee\n{limits}"

    inner = declared(
        "skill Inner",
        f'{group("Read")}give "ok"',
        "payee as Text",
        ("on failure handler\n    fallback Note\n"),
    )
    skills = inner, declared("skill Note", "call Log(note=payee) -> r\ngive r", "payee as Text")
    old, new = source(group("Inner"), *skills), source("for n in [1]\n    call Inner(payee=payee)", *skills)
    assert changed(old, new).verdict == "widened"


INVOICES = (EXAMPLES / "invoices/invoices.tb").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if day < TaxChangeDay", "if not (day >= TaxChangeDay)"),
        ("net + net * rate", "net * rate + net"),
        ("draft.total >= minimum_total", "not (draft.total < minimum_total)"),
        ("fallback QueueInvoice", "stop"),
        (
            "for invoice in due\n",
            "for invoice in due\n"
            + indent(("human.approve\n    with context as invoice\n    into _ok\n"), " " * 12),
        ),
    ],
)
def test_a_harmless_change_among_nested_lists_and_floats(old, new):
    assert old in INVOICES
    sides = (bare(text, "strategy:invoices/BillAccounts") for text in (INVOICES, INVOICES.replace(old, new)))
    assert compare(*sides, {}).verdict == "harmless"


def test_a_changed_question_is_named_as_the_cause():
    def version(prompt):
        return source(
            f'ask\n    with prompt as "{prompt}"\n    into answer\nif answer == "yes"\n    pay payee, 1'
        )

    assert ("since a person is asked something else") in changed(version("Pay?"), version("Stop?")).findings[
        0
    ].message


def test_an_optional_argument_is_told_plainly():
    tool = "tool Keep\n    takes note as Optional of Int\n    gives Text\n"
    old, new = (bare(source(f"call Keep(note={value})", tool)) for value in ("none(Int)", "some(5)"))
    assert compare(old, new, {}).findings[0].message == "`Keep` now gets 5 instead of none for `note`"


def test_a_stricter_approval_is_a_widening_if_its_failure_writes():
    def version(policy):
        gate = declared("skill Gate", f'approve cents{policy}\ngive "ok"', "cents as Int")
        after = "on failure authority\n    fallback Pay\n"
        skill = declared(
            "skill Try", 'call Gate(cents=cents)\ngive "ok"', "payee as Text, cents as Int", after
        )
        return source("call Try(payee=payee; cents=cents)", gate, skill)

    (finding,) = changed(version(""), version("; role=boss")).findings
    assert finding.message == "`Pay` is now called once a stricter approval has failed"


def test_a_lost_approval_is_named_although_its_id_is_an_argument():
    refunds = (EXAMPLES / "refunds/refunds.tb").read_text(encoding="utf-8")
    sides = (
        bare(text, "strategy:refunds/HandleRefund") for text in (refunds, refunds.replace("5000", "9000"))
    )
    (finding,) = compare(*sides, {}).findings
    assert "needs no refund_manager and no other signer when `refund.amount_cents` is 5001" in finding.message


def test_a_budget_that_ends_the_run_after_the_write_is_not_blamed():
    top, reads = "limits run\n    max_tool_calls as 1\n", "call Read(payee=payee)"
    old, new = (source(f"{first}pay payee, cents\n{reads}", top=top) for first in ("approve cents\n", ""))
    (finding,) = changed(old, new).findings
    assert (finding.message, finding.witness.manifest.name) == (
        "`Pay` now needs no approval",
        "touba.manifest.json",
    )
