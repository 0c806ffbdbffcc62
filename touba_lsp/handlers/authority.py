"""Shows authority in hovers and lenses, and answers the `touba.authority` command."""

from __future__ import annotations

import asyncio
import atexit
import hashlib
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams

from touba_core.base.refs import Ref, ref_kind
from touba_core.base.spans import FileOffset
from touba_core.ide.authority.inputs import Lenses, ReviewInput, packed
from touba_core.ide.card import Card
from touba_core.ide.graphs.drawing import MAPPED_KINDS, DrawingLocator, declaration_at
from touba_core.ide.names import name_at
from touba_core.manifest.json_values import string_at
from touba_core.project.atomic_writes import replace_file
from touba_core.project.disk import is_json
from touba_core.project.program import Program
from touba_core.project.snapshot import UnreadableError
from touba_core.review.places import SourcePlace
from touba_core.semantics.facts import Term
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_lsp.documents import View
from touba_lsp.previews import position_from, view_for
from touba_lsp.protocol import location_json
from touba_lsp.reviews import Freshness, LastReview
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.review.reports import Row

COMMAND = "touba.authority"
STALE = "Stale: the program has errors, so this is its authority from when it last compiled."
_UNKNOWN = "Authority is unknown until the program's errors are fixed"
_MARKED = {"current": "{}", "pending": "Updating: {}", "stale": "Stale: {}"}
_USAGE = f"{COMMAND} takes one object: {{uri, position?, ref?, changes?: boolean, against?, show?: boolean}}."
_KINDS = {"ref": str, "against": str, "changes": bool, "show": bool}
_WITHOUT_AUTHORITY = ("type", "constant", "function")


class _PlaceLinker:
    """Finds the places of the reviewed program in the current text."""

    def __init__(self, view: View, given: ReviewInput) -> None:
        self._view = view
        # For each source, a program that contains it.
        self._programs = {path: one.program for one in (*given.related, given) for path, _ in one.sources}
        self._places: dict[Program, DrawingLocator] = {}

    def location(self, place: SourcePlace | None) -> types.Location | None:
        if place is None or (program := self._programs.get(place.path)) is None:
            return None
        if program not in self._places:
            try:
                self._places[program] = DrawingLocator(
                    program, self._view.snapshot.program(program.entry.path)
                )
            except UnreadableError:
                return None
        span = self._places[program].carried(place.owner, place.head)
        return self._view.location(span) if span else None

    def link(self, text: str, place: SourcePlace | None) -> str:
        if (found := self.location(place)) is None:
            return text
        return f"[{text}]({quote(found.uri, safe=':/%', errors='replace')}#L{found.range.start.line + 1})"


def subject_at(view: View, at: FileOffset) -> str | None:
    """Returns the ref or the secret's handle that is named at an offset."""
    name = name_at(view.snapshot, at)
    if name and isinstance(name.meaning, Term) and name.meaning.category == "secret":
        return name.meaning.text
    return str(name.meaning) if name and isinstance(name.meaning, Ref) else None


def with_authority(ls: ToubaServer, view: View, card: Card, at: FileOffset, *, has_links: bool) -> Card:
    """Adds the latest review's routes to a hover, without waiting for a new review."""
    subject = subject_at(view, at)
    if is_json(view.path) or not (subject and view.documents.find(view.uri) and _has_routes(subject)):
        return card
    reviewed, freshness = ls.reviews.of(view), ls.reviews.freshness(view)
    if reviewed is None:
        facts = [f"{_UNKNOWN}." if freshness == "stale" else "Its routes are still being computed."]
    elif reviewed.summary.unavailable:
        facts = [reviewed.summary.unavailable]
    else:
        link = _PlaceLinker(view, reviewed.input).link if has_links else lambda text, _: text
        facts = [fact.text(link) for fact in reviewed.summary.hover(subject)]
        if freshness == "stale":
            facts.insert(0, STALE if facts else f"{_UNKNOWN}.")
        elif freshness == "pending":
            facts.insert(0, "Its routes are being recomputed, and may have changed.")
    return replace(card, facts=[*card.facts, *facts])


def _has_routes(subject: str) -> bool:
    ref = Ref.parse(subject)
    return ref.kind in MAPPED_KINDS if ref else not ref_kind(subject)


def lenses_on(reviewed: LastReview | None, chunk: Chunk, freshness: Freshness) -> Lenses:
    if reviewed and isinstance(chunk.item, tree.Declaration) and chunk.item.name.text:
        found = reviewed.summary.lenses.get(chunk.item.name.text, ())
    else:
        found = (
            reviewed.summary.lenses.get("", ())
            if reviewed and isinstance(chunk.item, tree.ModuleLine)
            else ()
        )
    return tuple((_MARKED[freshness].format(title), is_of_changes) for title, is_of_changes in found)


def staleness_lens(view: View, reviewed: LastReview | None) -> Lenses:
    """Makes the lens for the module line of a program with errors, where none would mean "unchanged"."""
    declarations = view.snapshot.program(view.path).entry.scope.outline.declarations.values()
    if not any(kind in MAPPED_KINDS for _, kind in declarations):
        return ()
    return (("Authority is stale: the program has errors" if reviewed else _UNKNOWN, False),)


def lens_command(lens: tuple[str, bool], uri: str, declaration: Ref | None) -> types.Command:
    title, is_of_changes = lens
    argument = {"uri": uri, "ref": declaration and str(declaration), "changes": is_of_changes, "show": True}
    # VS Code would draw an author's `$(name)` as an icon.
    return types.Command(title.replace("$(", "$\u200b("), COMMAND, arguments=[argument])


class _AuthorityRequest(NamedTuple):
    """The checked arguments of the command."""

    view: View
    # A ref or a secret's handle, or None for the whole program.
    subject: str | None
    # Empty unless changes are asked for.
    against: str
    shows: bool


def authority(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, object]]:
    """Handles `touba.authority`. It takes its view of the buffers at once, and answers later."""
    return asyncio.create_task(_answer(ls, _parsed(ls, arguments)))


async def _answer(ls: ToubaServer, request: _AuthorityRequest) -> dict[str, object]:
    view, subject, against, shows = request
    reviewed = ls.reviews.input_for(view, subject)
    ask = ls.reviews.reviewer.report
    report = await ask(packed(view.snapshot, reviewed), against, subject) if reviewed else None
    if reviewed is None or report is None:
        raise JsonRpcInvalidParams("The program has errors. Fix them to see its authority.")
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.review.reports import markdown

    is_stale = bool(view.snapshot.program(view.path).errors)
    title, notes, warnings = report.title, report.notes, report.warnings
    if is_stale:
        title, notes, warnings = f"Stale: {title}", [STALE, *notes], [STALE, *warnings]
    facts = report.facts
    # Only a complete comparison of the current text may claim "not widened".
    if warnings and facts.get("widened") is False:
        facts = facts | {"widened": None}
    locator = _PlaceLinker(view, reviewed)
    located = cache(lambda place: (found := locator.location(place)) and location_json(found))

    def plain(row: Row) -> dict[str, object]:
        words = {"text": row.text, "note": row.note, "tone": row.tone}
        return words | {"location": located(row.place), "rows": list(map(plain, row.rows))}

    text = markdown(
        title, report.sections, notes, cache(lambda place: locator.link(f"line {place.line}", place))
    )
    if shows:
        await _show(ls, view, text)
    rows = list(map(plain, report.sections))
    return {
        "title": title,
        "stale": is_stale,
        "notes": notes,
        "warnings": warnings,
        "sections": rows,
        "markdown": text,
        **facts,
    }


def _parsed(ls: ToubaServer, arguments: tuple[object, ...]) -> _AuthorityRequest:
    match arguments:
        case [{"uri": str(uri), **given}] if all(
            isinstance(given.get(key), kind | None) for key, kind in _KINDS.items()
        ):
            view = view_for(ls, uri)
        case _:
            raise JsonRpcInvalidParams(_USAGE)
    if is_json(view.path):
        raise JsonRpcInvalidParams(f"{uri} is JSON. Ask about a Touba source.")
    subject, against = (string_at(given, key) for key in ("ref", "against"))
    if subject is not None and Ref.parse(subject) is None:
        raise JsonRpcInvalidParams("A `ref` looks like `skill:shop.orders/Ship`.")
    if subject is None and (position := position_from(given.get("position"), _USAGE)):
        around = declaration_at(view.snapshot.program(view.path), at := view.at(position))
        near = (one for one in (subject_at(view, at), around and str(around)) if one)
        subject = next((one for one in near if ref_kind(one) not in _WITHOUT_AUTHORITY), None)
    is_of_changes, settings = given.get("changes") or against, ls.settings
    if is_of_changes and not settings.is_trusted:
        raise JsonRpcInvalidParams("git is not run in a workspace that is not trusted.")
    against = (against or settings.against or "HEAD") if is_of_changes else ""
    return _AuthorityRequest(view, subject, against, bool(given.get("show")))


@cache
def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="touba-authority-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


async def _show(ls: ToubaServer, view: View, text: str) -> None:
    """Opens a report in the editor. Each source keeps one file, so a second report reuses the tab."""
    try:
        path = _folder() / hashlib.sha256(bytes(view.path)).hexdigest()[:8] / "authority.md"
        replace_file(path, text.encode(errors="replace"))
    except OSError as error:
        raise JsonRpcInternalError(
            f"The report cannot be written to a temporary file: {error.strerror}."
        ) from error
    params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
    try:
        is_shown = (
            ls.client_supports("window.show_document.support")
            and (await ls.window_show_document_async(params)).success
        )
    except JsonRpcException:
        is_shown = False
    if not is_shown:
        ls.show_message(types.MessageType.Info, f"The report is in {path}")
