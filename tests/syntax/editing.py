"""Random edits, and views of a parsed file that can be compared."""

import re
from dataclasses import fields, is_dataclass
from typing import NamedTuple

from hypothesis import HealthCheck, settings

from tests.support import EXAMPLES, files_of

ODD_CHARACTERS = ["\r", "\r\n", "\n", "\t", "\ufeff", "\0", "\u202e", "\u2028", "\x0c", "é", "🦊", "\ud800"]
FRAGMENTS = [
    *ODD_CHARACTERS,
    *'()[]{}"\\#.,=+-*/%<:',
    *(" ", "  ", "    ", "\n    ", "\n        ", "\n\n", 'f"', '""', "{{", "..", "++", "==", "0", "1.5", "x"),
    *("module ", "import ", "limits run", "define ", "memory ", "type ", "enum ", "trigger ", " from "),
    *("function ", "tool ", "skill ", "strategy ", "agent ", "takes ", "gives ", "uses ", "callable_by "),
    *("do", "\n    do\n", "bind ", "give ", "stop", "if ", "else", "present ", "match ", "case ", "for "),
    *("while ", "with ", "into ", "parallel ", "each ", "show", "ask", "human.approve", "on ", "fallback "),
    *(
        " as ",
        " in ",
        " is ",
        " and ",
        "not ",
        "record ",
        "copy ",
        "some(",
        "none(",
        "List of ",
        "Text",
        "Int",
    ),
]

# Every construct, with declarations that lean on each other so that most edits are felt elsewhere.
LIBRARY = files_of("""
    # file: src/desk.tb
    module desk

    import type Book, Shelf from stock.books
    import define Grace from stock.books
    import memory Ledger from stock.loans
    import skill Lend from stock.loans
    import agent Clerk from stock.loans

    limits run
        max_steps as 400

    function Fine
        description "What a late book costs."
        takes days as Int, book as Book
        do
            match book.shelf
                case Shelf.open
                    give (days - Grace) * 0.5
                case Shelf.rare
                    give sum([n * 2.0 for n in [days, 1] if not (n == 0)])
        gives Float

    # The front desk.
    strategy Serve
        takes title as Text
        gives Text
        uses Lend
        uses Clerk
        do
            bind book as Book = record Book { title as title, shelf as Shelf.open }
            parallel Lend
                each one in [book, copy book { shelf as Shelf.rare }]
                max_concurrency 2
                max_items 2
                with book as one
                into slips
            Fine
                with days as 3
                with book as book
                into fine
            if present book.note as note
                give f"{note}: {text(fine)}"
            else if fine > 9
                human.approve
                    with context as slips
                    with role as "librarian"
                    into consent
                    on rejected
                        stop
            else
                ask
                    with prompt as join(slips, ", ")
                    into reply
                while reply == ""
                    show
                        with message as "🦊"
            Clerk
                with question as title
                into answer
            give answer

    agent Porter
        responsibility "Carry books."
        uses Lend
        memory Ledger write

    trigger Request
        on request POST "/loans"
        runs strategy Serve
        with title as payload.title
        limits
            max_runs_per_day as 50
            timeout_ms as 9000
    # file: src/stock/books.tb
    module stock.books

    define Grace as Int = 2

    enum Shelf
        open
        rare

    type Book
        title is Text length 1..80
        shelf is Shelf
        note is Optional of Text default none(Text)
    # file: src/stock/loans.tb
    module stock.loans

    import type Book from stock.books

    memory Ledger

    tool Stamp
        description "Records a loan."
        takes book as Book
        gives Text
        requires memory_write, secret_read
        secrets STAMP_KEY
        uses memory Ledger write

    function Apologise
        gives Text
        do
            give "Not today."

    skill Lend
        description "Lends one book."
        takes book as Book
        uses Stamp
        memory Ledger write
        do
            for _attempt in [1]
                Stamp
                    with book as book
                    into slip
                give slip
            stop
        gives Text
        on failure handler
            fallback Apologise

    agent Clerk
        responsibility "Answer questions on loans."
        takes question as Text
        gives Text
        uses Lend
        memory Ledger write
        callable_by strategy desk.Serve
""")

PROGRAMS = {
    **LIBRARY,
    **{
        path.relative_to(EXAMPLES).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(EXAMPLES.rglob("*.tb"))
    },
}


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str

    def applied_to(self, text):
        return text[: self.start] + self.replacement + text[self.end :]

    def undone(self, text_before):
        return Edit(self.start, self.start + len(self.replacement), text_before[self.start : self.end])


def random_edit(random, text):
    line_starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]

    def lines():
        first = random.randrange(len(line_starts) - 1)
        last = min(first + random.choice([1, 1, 1, 2, 6]), len(line_starts) - 1)
        return line_starts[first], line_starts[last]

    start, end = lines()
    at = random.randint(start, end)
    words = list(re.finditer(r"\w+", text))
    match random.choice(["type", "erase", "drop", "copy", "margin", "indent", "dedent", "word", "word"]):
        case "erase":
            return Edit(at, min(at + random.randint(1, 9), len(text)), "")
        case "drop":
            return Edit(start, end, "")
        case "copy":
            return Edit(start, start, text[slice(*lines())])
        case "margin":
            return Edit(start, start, random.choice(FRAGMENTS))
        case "indent":
            return Edit(
                start, end, re.sub(r"(?m)^(?=.)", random.choice([" ", "    ", "\t"]), text[start:end])
            )
        case "dedent":
            return Edit(start, end, re.sub(r"(?m)^ {1,4}", "", text[start:end]))
        case "word" if words:
            # A word of the same case mostly keeps the syntax sound, so the edit reaches the checker.
            old = random.choice(words)
            alike = [word[0] for word in words if word[0][0].isupper() == old[0][0].isupper()]
            return Edit(*old.span(), random.choice(alike))
    return Edit(at, at, random.choice(FRAGMENTS))


def shape(value):
    """Chunks, nodes and tokens compare by identity. This is the same data, compared by value."""
    if isinstance(value, list):
        return [shape(element) for element in value]
    if is_dataclass(value):
        return type(value).__name__, [shape(getattr(value, field.name)) for field in fields(value)]
    return value
