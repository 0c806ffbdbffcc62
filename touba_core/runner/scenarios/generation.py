"""Generates scenarios for the statements and branches that no scenario covers.

`Generation` reads the sources and writes the files. `solve` is the slow part in between. It takes and gives
plain data, so that an editor can run it in another process.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.air.links import reached_from
from touba_core.air.loader import load
from touba_core.air.model import ApprovalNode
from touba_core.authority.analysis import Analysis
from touba_core.base.refs import name_of
from touba_core.base.spans import FileSpan
from touba_core.manifest.model import Manifest
from touba_core.manifest.validation import parsed_as
from touba_core.project.disk import Unreadable
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries
from touba_core.runner.errors import CannotRunError
from touba_core.runner.programs import compiled, refuse_errors
from touba_core.runner.scenarios.preparation import free_path, statements_of, write_scenario
from touba_core.scenarios import naming
from touba_core.scenarios.verdicts import Coverage, Covered
from touba_core.verification.results import Cover, Target, Turn

_COMMENT = re.compile(r'\s+#[^"]*$')


class Start(NamedTuple):
    """A program, the entries from which its scenarios may start, and its project's manifest."""

    program: Program
    entries: list[str]
    manifest: Path | None


class CoverRequest(NamedTuple):
    """What the solver is asked about programs that share a manifest."""

    # Each program's source, AIR and entries.
    programs: list[tuple[Path, str, list[str]]]
    manifest: Path | None
    manifest_text: str | None
    wanted: list[Turn]


class Gap(NamedTuple):
    """A statement or branch for which there is still no scenario."""

    span: FileSpan
    # A branch's name as in a coverage report, or "" for the statement.
    branch: str
    # False if it is proved that no run gets there.
    is_undecided: bool
    message: str


def starts_in(project: ProjectEntries, files: Collection[Path] | None = None) -> list[Start]:
    """Lists the programs of a project's entries, or only of those entries that import one of `files`."""
    if missing := next(project.missing(), None):
        raise CannotRunError(f"No source declares the project's entry `{project.declared[missing.path]}`.")
    found: dict[Path, list[str]] = {}
    for source, refs in project.by_source.items():
        if files is None or any(file in files for file in project.files_of(source)):
            found.setdefault(project.runner_of(source, refs) or source, []).extend(refs)
    # A source's errors may hide an entry, and so the only run that takes some branch.
    for source in project.sources if files is None else files:
        if not project.runner_of(source):
            start_at(project, source, [])
    return [start_at(project, source, refs) for source, refs in found.items()]


def start_at(project: ProjectEntries, source: Path, entries: list[str]) -> Start:
    """Raises `CannotRunError` if the program has errors."""
    if isinstance(text := project.snapshot.files.text(source), Unreadable):
        raise CannotRunError(f"{text}.")
    program = project.snapshot.program(project.runner_of(source, entries) or source)
    refuse_errors(project.snapshot, program)
    return Start(program, entries, project.manifest)


def solve(request: CoverRequest) -> Cover:
    """Asks the solver. It must not be called on a thread with a running event loop."""
    # Imported here because the language server must not load the solver.
    from touba_core.verification.coverage import cover

    manifest = None if request.manifest_text is None else parsed_as(Manifest, request.manifest_text)
    assert not isinstance(manifest, list)
    targets: list[Target] = []
    for source, air, entries in request.programs:
        analysis = Analysis(load(air).document, manifest)
        targets += (Target(analysis, entry, source, request.manifest) for entry in entries)
    return cover(targets, request.wanted)


class _Statement(NamedTuple):
    owner: str
    span: FileSpan
    # The name of each branch by the role of its edge.
    branches: dict[str, str]
    is_first: bool
    # The role that an approval asks for.
    signer_role: str | None


class _Batch:
    """Programs that are solved together, since a branch is dead only if no entry of any of them takes it."""

    def __init__(self, manifest: Path | None) -> None:
        self.manifest = manifest
        self.starts: list[Start] = []
        # By the id of its node.
        self.statements: dict[str, _Statement] = {}
        # The declarations that an entry may call.
        self.reached: set[str] = set()

    def add(self, start: Start) -> bool:
        """False if the program does not fit: two files may declare one module, and then share node ids."""
        document, places = compiled(start.program).loaded.document, statements_of(start.program)
        own = {
            node.id: _Statement(
                graph.owner_ref,
                places.spans[node.id],
                places.branches[node.id],
                node.id == graph.entry_node_id,
                node.approval_policy.role
                if isinstance(node, ApprovalNode) and node.approval_policy
                else None,
            )
            for graph in document.execution_graphs
            for node in graph.nodes
            if node.id in places.branches
        }
        if start.manifest != self.manifest or any(
            self.statements.get(key, one) != one for key, one in own.items()
        ):
            return False
        self.starts.append(start)
        self.statements |= own
        self.reached.update(ref for entry in start.entries for ref in reached_from(document, entry))
        return True

    def place_of(self, turn: Turn) -> tuple[FileSpan, str]:
        statement = self.statements[turn.node_id]
        return statement.span, statement.branches.get(turn.role, "")


class Generation:
    """The gaps in some programs' coverage. Pass the answer to each of `requests` to `write`."""

    def __init__(self, snapshot: Snapshot, starts: Iterable[Start], coverage: Coverage) -> None:
        self._snapshot = snapshot
        self._covered = {span: one for file in coverage.by_file().values() for span, one in file.items()}
        self._batches: list[_Batch] = []
        for start in starts:
            if not any(batch.add(start) for batch in self._batches):
                self._batches.append(_Batch(start.manifest))
                self._batches[-1].add(start)
        # The batches in which something is left to cover, each with its question.
        self._open = [(batch, self._request(batch)) for batch in self._batches]
        self._open = [(batch, request) for batch, request in self._open if request.wanted]
        self.requests = [request for _, request in self._open]

    def _request(self, batch: _Batch) -> CoverRequest:
        wanted: list[Turn] = []
        for node_id, statement in batch.statements.items():
            covered = self._covered.get(statement.span, Covered())
            if statement.owner in batch.reached:
                missed = [role for role, name in statement.branches.items() if not covered.branches[name]]
                wanted += (Turn(node_id, role) for role in (missed if covered.count else ["", *missed]))
        programs = [(one.program.entry.path, compiled(one.program).text, one.entries) for one in batch.starts]
        return CoverRequest(programs, batch.manifest, self._manifest_text(batch.manifest), wanted)

    def _manifest_text(self, path: Path | None) -> str | None:
        if path is None:
            return None
        if isinstance(text := self._snapshot.files.text(path), Unreadable):
            raise CannotRunError(f"The manifest cannot be read. {text}.")
        if isinstance(problems := parsed_as(Manifest, text), list):
            raise CannotRunError(f"{path} is not a valid manifest. {problems[0].message}")
        return text

    def write(self, covers: Sequence[Cover], folder: Path) -> Iterator[tuple[Path, str]]:
        """Writes each scenario to a new file in `folder`, and yields the file's path and text."""
        for (batch, _), cover in zip(self._open, covers, strict=True):
            for witness, turns in cover.scenarios:
                scenario, branches = witness.saved_in(folder), [self._branch(batch, turn) for turn in turns]
                path = free_path(folder, naming.file_stem(scenario["entry"], branches))
                described = scenario | {"description": naming.description(scenario, branches)}
                yield path, write_scenario(path, described)

    def _branch(self, batch: _Batch, turn: Turn) -> naming.Branch:
        span, name = batch.place_of(turn)
        code = _COMMENT.sub("", self._snapshot.source(span.path).text[span.start : span.end])
        statement = batch.statements[turn.node_id]
        return naming.Branch(statement.owner, code, name, statement.signer_role)

    def gaps(self, covers: Sequence[Cover]) -> list[Gap]:
        """Lists what has no scenario. A statement under a branch that is listed is not listed itself."""
        found: dict[tuple[FileSpan, str], Gap] = {}
        taken: set[tuple[FileSpan, str]] = set()
        for (batch, _), cover in zip(self._open, covers, strict=True):
            taken.update(batch.place_of(turn) for _, turns in cover.scenarios for turn in turns)
            doubts: dict[Turn, str | None] = dict.fromkeys(cover.impossible) | dict(cover.undecided)
            for turn in _unexplained(batch, doubts):
                place, clause = batch.place_of(turn), self._branch(batch, turn).clause
                if (doubt := doubts[turn]) is not None:
                    message = (
                        f"It is undecided whether there is a run in which {clause}: {doubt.rstrip('.')}."
                    )
                    found[place] = Gap(*place, True, message)
                else:
                    found.setdefault(place, Gap(*place, False, f"There is no run in which {clause}."))
        return sorted(gap for place, gap in found.items() if place not in taken)

    def never_called(self) -> list[Gap]:
        """Lists the declarations that no entry calls and no scenario runs, each at its first statement."""
        firsts = [
            (batch, one) for batch in self._batches for one in batch.statements.values() if one.is_first
        ]
        reached = {one.span for batch, one in firsts if one.owner in batch.reached}
        idle = {one.span: one.owner for _, one in firsts if not self._covered.get(one.span, Covered()).count}
        return [
            Gap(span, "", False, f"No entry calls `{name_of(owner)}`.")
            for span, owner in sorted(idle.items())
            if span not in reached
        ]


def _unexplained(batch: _Batch, missed: Collection[Turn]) -> Iterator[Turn]:
    """Yields each branch that was missed, and each statement that was missed although a run leads to it."""
    follows_a_run = {node_id for node_id, statement in batch.statements.items() if statement.is_first}
    for start in batch.starts:
        for graph in compiled(start.program).loaded.document.execution_graphs:
            for edge in graph.edges:
                source = batch.statements.get(edge.from_node_id)
                # A call with a fallback also has a `failure` edge, which no run takes.
                is_edge_of_run = source and (not source.branches or edge.role in source.branches)
                if is_edge_of_run and not any(
                    Turn(edge.from_node_id, role) in missed for role in ("", edge.role)
                ):
                    follows_a_run.add(edge.to_node_id)
    for turn in missed:
        if turn.role or (turn.node_id in follows_a_run and not batch.statements[turn.node_id].branches):
            yield turn
