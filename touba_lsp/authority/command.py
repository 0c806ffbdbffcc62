"""The `touba.authority` command. docs/authority.md describes it."""

from __future__ import annotations

import atexit
import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams

from touba_core.base.spans import Ref
from touba_core.ide.authority.subject import packed
from touba_core.ide.graphs.drawing import declaration_at
from touba_core.manifest.json_values import string_at
from touba_core.project.disk import is_json, replace_file
from touba_lsp.authority.showing import COMMAND, STALE, Locator, subject_at
from touba_lsp.documents import View
from touba_lsp.previews import position_from, view_for
from touba_lsp.protocol import plain_location
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.ide.authority.outline import Row

_USAGE = f"{COMMAND} takes one object: {{uri, position?, ref?, changes?: boolean, against?, show?: boolean}}."
_KINDS = {"ref": str, "against": str, "changes": bool, "show": bool}
_WITHOUT_AUTHORITY = ("type:", "constant:", "function:")


class Asked(NamedTuple):
    view: View
    # A ref or a secret's handle, or None for the whole program.
    subject: str | None
    # Empty unless changes are asked for.
    against: str
    shows: bool


async def answer(ls: ToubaServer, asked: Asked) -> dict[str, object]:
    view, subject, against, shows = asked
    reviewed = ls.reviews.subject(view, subject)
    ask = ls.reviews.reviewer.report
    report = await ask(packed(view.snapshot, reviewed), against, subject) if reviewed else None
    if reviewed is None or report is None:
        raise JsonRpcInvalidParams("The program has errors. Its authority can be told once it compiles.")
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.ide.authority import outline

    is_stale = bool(view.snapshot.program(view.path).errors)
    title, notes, warnings = report.title, report.notes, report.warnings
    if is_stale:
        title, notes, warnings = f"Stale: {title}", [STALE, *notes], [STALE, *warnings]
    facts = report.facts
    # "Not widened" may be said only of a comparison that covered all, as it is now.
    if warnings and facts.get("widened") is False:
        facts = facts | {"widened": None}
    locator = Locator(view, reviewed)
    located = cache(lambda place: (found := locator.location(place)) and plain_location(found))

    def plain(row: Row) -> dict[str, object]:
        words = {"text": row.text, "note": row.note, "tone": row.tone}
        return words | {"location": located(row.place), "rows": list(map(plain, row.rows))}

    text = outline.document(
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


def parsed(ls: ToubaServer, arguments: tuple[object, ...]) -> Asked:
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
        subject = next((one for one in near if not one.startswith(_WITHOUT_AUTHORITY)), None)
    is_of_changes, settings = given.get("changes") or against, ls.settings
    if is_of_changes and not settings.is_trusted:
        raise JsonRpcInvalidParams("git is not run in a workspace that is not trusted.")
    against = (against or settings.against or "HEAD") if is_of_changes else ""
    return Asked(view, subject, against, bool(given.get("show")))


@cache
def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="touba-authority-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


async def _show(ls: ToubaServer, view: View, text: str) -> None:
    """Always in the same file, so that a second report reuses the editor's tab."""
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
            ls.client_offers("window.show_document.support")
            and (await ls.window_show_document_async(params)).success
        )
    except JsonRpcException:
        is_shown = False
    if not is_shown:
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Info, f"The report is in {path}"))
