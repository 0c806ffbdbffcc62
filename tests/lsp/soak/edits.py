"""Random edits. Most keep a file well formed, since those are the ones that reach other files."""

import re
from typing import NamedTuple

from tests.lsp.soak.repository import CHAIN_LENGTH


class Edit(NamedTuple):
    start: int
    end: int
    text: str

    def applied(self, to):
        return to[: self.start] + self.text + to[self.end :]


_DECLARED = r"(?:type|enum|define|function|tool|agent|skill|strategy|memory)"
# A pattern, and what may take the place of its group.
_OF_SOURCES = [
    (rf"^{_DECLARED} \w+?(X?)\b", ["", "X"]),
    (r"(?:is|as|gives) (Int|Text|Bool)\b", ["Int", "Text", "Bool"]),
    (r"^    \w+?(_x|) is ", ["", "_x"]),
    (r"^module [\w.]+?(x?)$", ["", "x"]),
    (r"^(import .*\n)", [""]),
    (r" from chain\.m(\d+)", [str(n) for n in range(CHAIN_LENGTH + 1)]),
    # In an earlier link of the chain, this closes a cycle.
    (r"^module .*\n()", [f"import type Order{n} from chain.m{n}\n" for n in range(CHAIN_LENGTH)]),
    (r"^module support.*\n()", ["import agent Triage from support.triage\n"]),
    (r"^(    (?:uses|callable_by|requires|secrets) .*\n)", [""]),
    (r"callable_by \w+ ([\w.]+)", ["support.app.AnswerTicket", "support.app.Nobody", "Settle"]),
    (r"^    max_\w+ as (\d+)", ["0", "1", "9"]),
    (r"^ +give ()", ["1 + ", "missing + "]),
    (r"^()\w", ["\n", "# 🙂 é\u2028\n", "define Spare as Int = 1\n"]),
]
_OF_JSON = [
    (r'"\w+?(x?)":', ["", "x"]),
    (r'/[A-Z]\w+?(X?)"', ["", "X"]),
    (r": (\d+)", ["0", "7", '"7"']),
    (r"(\[[^][{}]*\])", ["[]"]),
    (r'"(?:program|manifest|name)": "[^"]*?(x?)"', ["", "x"]),
]
_TYPED = ["", " ", "\n", "\r\n", "\t", "    ", '"', "(", "{", "}", ",", ".", "#", "a", "Z", "é", "🙂", "do\n"]


def random_edit(random, text, *, is_json):
    if random.random() < 0.8:
        rules = _OF_JSON if is_json else _OF_SOURCES
        for pattern, choices in random.sample(rules, len(rules)):
            if matches := list(re.finditer(pattern, text, re.MULTILINE)):
                found = random.choice(matches)
                others = [choice for choice in choices if choice != found[1]]
                return Edit(*found.span(1), random.choice(others or choices))
    start = random_offset(random, text)
    end = _outside_line_end(text, min(len(text), start + random.choice([0, 0, 1, 5, 80])))
    return Edit(start, end, random.choice(_TYPED))


def random_offset(random, text):
    return _outside_line_end(text, random.randint(0, len(text)))


def _outside_line_end(text, offset):
    """No position lies between the halves of a CRLF."""
    return offset - (offset > 0 and text[offset - 1 : offset + 1] == "\r\n")
