"""Names and describes a generated scenario after the branches that it takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.refs import name_of
from touba_core.runtime.values import Object

_MAX_NAME_LENGTH = 72
_MAX_CODE_LENGTH = 80
_MAX_DESCRIBED = 4
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_KEYWORD = re.compile(r"(else\s+if|if|case|while|parallel|fallback)\s+")
_PRESENT = re.compile(r"present\s+(.+?)\s+as\s+\w+")
_OPERATOR = re.compile(r"[=!<>]=|[<>]")
_OPERATOR_WORDS = {
    "==": "is",
    "!=": "is not",
    "<": "under",
    "<=": "at most",
    ">": "over",
    ">=": "at least",
}
# Branches by their names, from the one that says least about a run to the one that says most.
_RANKS = (
    *("", "the end of the loop", "a pass", "success", "false", "true", "approved"),
    *("failure", "expired", "rejected"),
)


class Branch(NamedTuple):
    """One outcome of a statement."""

    owner: str
    # The statement's first line.
    code: str
    # As in a coverage report. It is empty for the statement itself.
    name: str
    # The role that the signer must have, if the statement is an approval.
    role: str | None = None

    @property
    def _subject(self) -> str:
        keyword = _KEYWORD.match(self.code)
        return self.code[keyword.end() :] if keyword else self.code

    @property
    def clause(self) -> str:
        """Says that the branch is taken, as in "`cents > 5` is true"."""
        code, subject = (shortened(text, _MAX_CODE_LENGTH) for text in (self.code, self._subject))
        match self.name:
            case "true" | "false" if code.startswith("case"):
                return f"`{code}` {'matches' if self.name == 'true' else 'does not match'}"
            case "true" | "false" if optional := _PRESENT.fullmatch(subject):
                return f"`{optional[1]}` is {'present' if self.name == 'true' else 'absent'}"
            case "true" | "false":
                return f"`{subject}` is {self.name}"
            case "approved" | "rejected" | "expired":
                verb = {"approved": "is granted", "rejected": "is rejected", "expired": "expires"}[self.name]
                which = f"the `{self.role}` approval" if self.role else "an approval"
                return f"{which} in `{name_of(self.owner)}` {verb}"
            case "success" | "failure":
                return f"`{subject}` {'succeeds' if self.name == 'success' else 'fails'}"
            case "a pass" | "the end of the loop":
                return f"`{code}` {'makes a pass' if self.name == 'a pass' else 'ends'}"
        return f"`{code}` runs"

    @property
    def words(self) -> str:
        """Says the same in words for a file's name."""
        subject = _OPERATOR.sub(lambda found: f" {_OPERATOR_WORDS[found[0]]} ", self._subject)
        match self.name:
            case "true" | "false" if optional := _PRESENT.fullmatch(subject):
                return f"{'with' if self.name == 'true' else 'without'} {optional[1]}"
            case "true":
                return subject
            case "false":
                return subject.removeprefix("not ") if subject.startswith("not ") else f"unless {subject}"
            case "approved" | "rejected" | "expired":
                return f"{self.name} by {self.role}" if self.role and self.name != "expired" else self.name
            case "success" | "failure":
                return f"{subject} {'succeeds' if self.name == 'success' else 'fails'}"
            case "a pass" | "the end of the loop":
                return f"{'in' if self.name == 'a pass' else 'after'} {self.code}"
        return ""


def slug(words: str) -> str:
    """Turns names and words into part of a file's name. A long one is cut between two words."""
    whole = "-".join(re.findall("[a-z0-9]+", _WORD_START.sub(" ", words).lower()))
    return whole if len(whole) <= _MAX_NAME_LENGTH else whole[: _MAX_NAME_LENGTH + 1].rsplit("-", 1)[0]


def _most_telling(branches: Sequence[Branch], count: int) -> list[Branch]:
    """Picks some branches, and keeps their order. Of two of one kind, the later is nearer the run's end."""
    ranked = sorted(enumerate(branches), key=lambda pair: (_RANKS.index(pair[1].name), pair[0]))
    return [branch for _, branch in sorted(ranked[-count:])]


def file_stem(entry: str, branches: Sequence[Branch]) -> str:
    return slug(" ".join([name_of(entry), *(branch.words for branch in _most_telling(branches, 1))]))


def description(scenario: Object, branches: Sequence[Branch]) -> str:
    """Says how a scenario ends, and which branches it is there for."""
    expected = scenario["expect"]
    ending = {"success": "succeeds", "stopped": "stops"}.get(
        expected["status"], f"fails with `{expected.get('reason')}`"
    )
    picked = _most_telling([branch for branch in branches if branch.name], _MAX_DESCRIBED)
    *others, last = dict.fromkeys(branch.clause for branch in picked) or [""]
    clauses = f"{', '.join(others)} and {last}" if others else last
    return f"`{name_of(scenario['entry'])}` {ending}{f' in a run where {clauses}' if clauses else ''}."
