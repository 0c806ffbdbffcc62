"""What is offered at `$0`, and what taking an offer leaves."""

from textwrap import dedent, indent

from tests.support import project
from touba_core.ide.completion.complete import completions
from touba_core.ide.edits import Change, applied, replacement

SHOP = """\
# file: src/shop/parts.tb
module shop.parts

define Vat as Int = 20
define Greeting as Text = "Hello"

memory Ledger

enum Speed
    standard
    instant

type Order
    number is Text
    cents is Int
    speed is Speed
    note is Text default ""

tool Charge
    description "Charges a card."
    takes order as Order, fee as Int
    gives Text

function Fee
    takes cents as Int
    gives Int
    do
        give cents // 100

agent Clerk
    responsibility "Answers."
    gives Text
    callable_by strategy app.Run

agent Stranger
    responsibility "Answers nobody."
    gives Text

strategy Unnamed
    do
        stop
"""


def app(text):
    """A module beside `shop.parts`."""
    return f"# file: src/app.tb\nmodule app\n\n{dedent(text).lstrip()}{SHOP}"


def body(lines, kind="strategy", gives="Text"):
    """A body that has an order, a list and an optional at hand, and imports only `Order`."""
    statements = indent(dedent(lines).lstrip("\n"), " " * 8, lambda _: True).rstrip(" ")
    return app(
        f"import type Order from shop.parts\n\n{kind} Run\n"
        "    takes order as Order, fee as Int, names as List of Text, coupon as Optional of Text\n"
        f"    gives {gives}\n    do\n{statements}\n"
    )


def offers(fixture):
    loaded = project(fixture)
    found = completions(loaded.snapshot, loaded.cursor)
    return {item.label: item for item in found.items} if found else {}


def labels(fixture):
    return list(offers(fixture))


def take(fixture, label):
    """The text of the file after the item is taken, and the codes of its errors."""
    loaded = project(fixture)
    found = completions(loaded.snapshot, loaded.cursor)
    [item] = [item for item in found.items if item.label == label]
    return taken(loaded.snapshot, found.span, item)


def taken(snapshot, span, item):
    before = snapshot.source(span.path).line_at(span.start)[1]
    text = item.text.replace("\n", "\n" + " " * (len(before) - len(before.lstrip())))
    edits = [replacement(snapshot, span, text), *(addition.edit for addition in item.additions)]
    after = applied(snapshot, Change(edits))
    return after.source(span.path).text, [str(report.code) for report in after.program(span.path).errors]
