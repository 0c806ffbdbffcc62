"""What the verifier is asked, and what it answers. Importing this does not load the solver."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.air import model as air
from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import Finding, Witness
from touba_core.runtime.program import IndexedGraph, LoadedProgram

Verdict = Literal["proved", "violated", "unknown"]


class Target(NamedTuple):
    """An entry to verify, with the program and the manifest under which it runs."""

    analysis: Analysis
    entry: str
    # The files that a witness names.
    source: Path
    manifest: Path | None = None
    # False for one that only a rule's `entry` names. Other rules and the findings leave it out.
    is_project_entry: bool = True


class Condition(NamedTuple):
    """A rule's `when`, compiled. It reads the tool's parameters as locals."""

    handle: str
    graph: IndexedGraph
    # It has the types and constants that the expression names.
    program: LoadedProgram


class Rule(NamedTuple):
    """What must hold of each call of a tool. Its refs and paths have been checked against the program."""

    name: str
    tool: str
    entry: str | None = None
    when: Condition | None = None
    never: bool = False
    approvals: int = 0
    role: str | None = None
    # Each is a parameter's name, and then field names, joined by dots.
    shown: tuple[str, ...] = ()
    not_from_model: tuple[str, ...] = ()
    max_calls: int | None = None


class Statement(NamedTuple):
    """A statement in AIR. With no `source_ref`, it is the declaration as a whole."""

    owner: str
    source_ref: air.SourceRef | None = None


class RuleVerdict(NamedTuple):
    rule: Rule
    verdict: Verdict
    # One sentence of Markdown.
    reason: str
    # The call that breaks the rule, or the statement that stood in the solver's way.
    statement: Statement | None = None
    witness: Witness | None = None
    # For a broken `shown`, the approval whose signer does not see the values.
    hidden: HiddenValues | None = None


class HiddenValues(NamedTuple):
    """The arguments of a call that a signer is not shown."""

    tool: str
    # As in a rule's `shown`.
    paths: tuple[str, ...]
    approval: Statement


class VerifiedFinding(NamedTuple):
    """A finding that a witness or a proof backs. Its `subject` is the declaration with the statement."""

    finding: Finding
    hidden: HiddenValues | None = None


class Undecided(NamedTuple):
    """An entry in which the search for findings could not be completed."""

    entry: str
    reason: str
    statement: Statement | None = None


class Report(NamedTuple):
    rules: list[RuleVerdict]
    findings: list[VerifiedFinding]
    undecided: list[Undecided]


class Turn(NamedTuple):
    """A node of a graph, and the role of the edge by which a run leaves it. "" stands for the node itself."""

    node_id: str
    role: str


class Cover(NamedTuple):
    """Scenarios for the turns that were asked for, and the turns that have none."""

    # Each with the turns that it is the first to take.
    scenarios: list[tuple[Witness, list[Turn]]]
    # It is proved that no run of the entries takes these.
    impossible: list[Turn]
    # Neither a run nor a proof was found for these. Each has the reason.
    undecided: list[tuple[Turn, str]]


class OpenRoute(NamedTuple):
    """A way in which a run calls a tool with no approval before it."""

    entry: str
    call: Statement
    # Branch nodes in the order of the run, each with its owner and with how its condition comes out. None
    # of them means that every run that gets as far as the call has had no approval.
    conditions: list[tuple[str, air.BranchNode, bool]]


class WriteChanges(NamedTuple):
    """How the writes and approvals of one entry differ between two versions."""

    # `harmless` is a proof. `widened` has a witness, and `unknown` has neither.
    verdict: Literal["harmless", "widened", "unknown"]
    # Gains, at least one unless it is harmless, and then losses. Their subjects are refs of the new version.
    findings: list[Finding]
    notes: list[str]
