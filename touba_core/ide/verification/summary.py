"""What the server keeps of a project's verification. It holds no AIR, so the server need not load that."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.codes import Code
from touba_core.ide.verification.tracking import Mark

if TYPE_CHECKING:
    from touba_core.verification.results import Verdict


class HiddenArguments(NamedTuple):
    """The arguments of a call that a signer is not shown, and the approval that should show them."""

    tool: str
    paths: tuple[str, ...]
    approval: Mark


class StoredWitness(NamedTuple):
    # Unpickling a `Witness` loads pydantic, so that waits until the user asks for it.
    pickled: bytes
    # The name of its file, without the suffix.
    stem: str


class Problem(NamedTuple):
    """A finding, a rule that is not proved, or a warning that the verification is incomplete."""

    # Commands name it by this, which stays the same while its statement moves.
    id: str
    code: Code
    message: str
    help: str | None
    at: Mark
    related: tuple[tuple[Mark, str], ...] = ()
    # The rule's name, for a problem that is about one.
    rule: str | None = None
    witness: StoredWitness | None = None
    hidden: HiddenArguments | None = None

    def marks(self) -> Iterator[Mark]:
        yield self.at
        yield from (mark for mark, _ in self.related)
        if self.hidden:
            yield self.hidden.approval


class RuleSummary(NamedTuple):
    name: str
    # Its name in the rules file.
    at: Mark
    verdict: Verdict
    # One sentence of Markdown.
    reason: str


class VerificationSummary(NamedTuple):
    rules: tuple[RuleSummary, ...] = ()
    problems: tuple[Problem, ...] = ()
    # The sources of the programs that were verified.
    sources: frozenset[Path] = frozenset()
    # Why some of the project, or all of it, was not verified. It follows "since".
    obstacle: str | None = None
    # Whether every entry was verified, as it is if the only errors are in the rules file.
    has_all_entries: bool = False


class RouteLine(NamedTuple):
    """One line of a tool's hover, in Markdown, and the call that it is about."""

    words: str
    call: Mark | None = None
