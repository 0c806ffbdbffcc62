"""What verifying a project yields: verdicts and findings at their places in the source.

It is plain data, so it can be sent to the language server. This module does not load AIR or the solver.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.codes import Code, VerifyError
from touba_core.base.diagnostic import listing, shortened
from touba_core.base.spans import FileSpan
from touba_core.project.program import Related, Report
from touba_core.review.accepting import AcceptComment
from touba_core.review.places import SourcePlace

if TYPE_CHECKING:
    from touba_core.authority.findings import Witness
    from touba_core.verification.results import Verdict


class Located(NamedTuple):
    """The first line of a statement, or the name of a declaration."""

    place: SourcePlace
    span: FileSpan


class NotShown(NamedTuple):
    """The arguments of a call that a signer is not shown, and the approval that should show them."""

    tool: str
    paths: tuple[str, ...]
    approval: Located


class RuleResult(NamedTuple):
    name: str
    tool: str
    # Of the rule's name in the rules file.
    span: FileSpan
    verdict: Verdict
    # One sentence of Markdown.
    reason: str
    # The call that breaks the rule, or the statement that stood in the solver's way.
    at: Located | None = None
    witness: Witness | None = None
    hidden: NotShown | None = None
    # It is undecided only because of an error that has a diagnostic of its own, in whichever file.
    follows_from_error: bool = False

    def report(self) -> Report | None:
        """The diagnostic of a rule that is not proved: on its statement, or else on the rule."""
        if self.verdict == "proved":
            return None
        is_violated = self.verdict == "violated"
        code = VerifyError.RuleViolated if is_violated else VerifyError.RuleUndecided
        outcome = "is violated" if is_violated else "could not be decided"
        message = f'The rule "{shortened(self.name, 200)}" {outcome}. {self.reason}'
        if self.at is None:
            return Report(self.span, code, message)
        related = (*_approval(self.hidden), Related(self.span, "The rule is here."))
        return Report(self.at.span, code, message, related=related)


class FindingResult(NamedTuple):
    code: Code
    message: str
    help: str | None
    at: Located
    witness: Witness | None = None
    hidden: NotShown | None = None

    def report(self) -> Report:
        return Report(self.at.span, self.code, self.message, self.help, _approval(self.hidden))


class Verification(NamedTuple):
    """All that verifying one project has found."""

    root: Path
    rules_file: Path | None
    manifest: Path | None
    # The refs of the entries that were verified.
    entries: list[str]
    # In the order of the rules file. It is empty if that file does not have the right shape.
    rules: list[RuleResult]
    findings: list[FindingResult]
    accepted: list[tuple[FindingResult, AcceptComment]]
    # Accept comments that are malformed or unused, and entries that were not searched to the end.
    warnings: list[Report]
    # The warnings of `review.analyses`, which need no solver.
    advice: list[Report]
    # The errors of programs, and declared entries that do not exist. With any, no rule is proved.
    errors: list[Report]
    # What is wrong in the rules file, the manifest or the project file.
    invalid: list[Report]
    # A sentence for each file or folder that could not be read. With any, no rule is proved.
    unreadable: list[str]

    @property
    def holds(self) -> bool:
        """Whether everything could be read and compiled, and every rule is proved."""
        is_whole = not (self.errors or self.invalid or self.unreadable)
        return is_whole and all(rule.verdict == "proved" for rule in self.rules)


def _approval(hidden: NotShown | None) -> tuple[Related, ...]:
    if hidden is None:
        return ()
    return (Related(hidden.approval.span, f"This approval does not show {listing(hidden.paths)}."),)
