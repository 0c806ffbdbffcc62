"""The last review in hovers and lenses. None of it waits for a new one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import quote

from lsprotocol import types

from touba_core.base.spans import FileOffset, Ref
from touba_core.ide.authority.subject import Subject
from touba_core.ide.authority.summary import Lenses, Place
from touba_core.ide.card import Card
from touba_core.ide.graphs.drawing import MAPPED_KINDS, Places
from touba_core.ide.names import name_at
from touba_core.project.disk import is_json
from touba_core.project.program import Program
from touba_core.project.snapshot import UnreadableError
from touba_core.semantics.facts import Term
from touba_core.semantics.outline import kind_of
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_lsp.authority.reviews import Freshness, Reviewed
from touba_lsp.documents import View

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

COMMAND = "touba.authority"
STALE = "Stale: the program has errors, so this is its authority from when it last compiled."
_UNKNOWN = "Authority is unknown until the program's errors are fixed"
_MARKED = {"current": "{}", "pending": "Updating: {}", "stale": "Stale: {}"}


class Locator:
    """From a place in the program that was reviewed to the text as it is now."""

    def __init__(self, view: View, subject: Subject) -> None:
        self._view = view
        # By each source, a program that has it.
        self._programs = {path: one.program for one in (*subject.related, subject) for path, _ in one.sources}
        self._places: dict[Program, Places] = {}

    def location(self, place: Place | None) -> types.Location | None:
        if place is None or (program := self._programs.get(place.path)) is None:
            return None
        if program not in self._places:
            try:
                self._places[program] = Places(program, self._view.snapshot.program(program.entry.path))
            except UnreadableError:
                return None
        span = self._places[program].carried(place.owner, place.head)
        return self._view.location(span) if span else None

    def link(self, text: str, place: Place | None) -> str:
        if (found := self.location(place)) is None:
            return text
        return f"[{text}]({quote(found.uri, safe=':/%', errors='replace')}#L{found.range.start.line + 1})"


def subject_at(view: View, at: FileOffset) -> str | None:
    """The ref, or the handle of a secret, that is named there."""
    name = name_at(view.snapshot, at)
    if name and isinstance(name.meaning, Term) and name.meaning.category == "secret":
        return name.meaning.text
    return str(name.meaning) if name and isinstance(name.meaning, Ref) else None


def with_authority(ls: ToubaServer, view: View, card: Card, at: FileOffset, *, has_links: bool) -> Card:
    subject = subject_at(view, at)
    if is_json(view.path) or not (subject and view.documents.find(view.uri) and _has_routes(subject)):
        return card
    reviewed, freshness = ls.reviews.of(view), ls.reviews.freshness(view)
    if reviewed is None:
        facts = [f"{_UNKNOWN}." if freshness == "stale" else "Its routes are still being worked out."]
    elif reviewed.digest.excuse:
        facts = [reviewed.digest.excuse]
    else:
        link = Locator(view, reviewed.subject).link if has_links else lambda text, _: text
        facts = [fact.text(link) for fact in reviewed.digest.facts(subject)]
        if freshness == "stale":
            facts.insert(0, STALE if facts else f"{_UNKNOWN}.")
        elif freshness == "pending":
            facts.insert(0, "Its routes are being worked out again, and may have changed.")
    return replace(card, facts=[*card.facts, *facts])


def _has_routes(subject: str) -> bool:
    ref = Ref.parse(subject)
    return ref.kind in MAPPED_KINDS if ref else ":" not in subject


def lenses_on(reviewed: Reviewed | None, chunk: Chunk, freshness: Freshness) -> Lenses:
    if reviewed and isinstance(chunk.item, tree.Declaration) and chunk.item.name.text:
        found = reviewed.digest.lenses.get(chunk.item.name.text, ())
    else:
        found = (
            reviewed.digest.lenses.get("", ()) if reviewed and isinstance(chunk.item, tree.ModuleLine) else ()
        )
    return tuple((_MARKED[freshness].format(title), is_of_changes) for title, is_of_changes in found)


def staleness_lens(view: View, reviewed: Reviewed | None) -> Lenses:
    """For the module line of a program with errors, where having no lens would mean "unchanged"."""
    declarations = view.snapshot.program(view.path).entry.scope.outline.declarations.values()
    if not any(kind_of(node) in MAPPED_KINDS for _, node in declarations):
        return ()
    return (("Authority is stale: the program has errors" if reviewed else _UNKNOWN, False),)


def lens_command(lens: tuple[str, bool], uri: str, declaration: Ref | None) -> types.Command:
    title, is_of_changes = lens
    argument = {"uri": uri, "ref": declaration and str(declaration), "changes": is_of_changes, "show": True}
    # VS Code would draw an author's `$(name)` as an icon.
    return types.Command(title.replace("$(", "$\u200b("), COMMAND, arguments=[argument])
