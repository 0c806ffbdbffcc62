"""Converts the core's reports, cards, symbol kinds and edits to LSP types that the client supports."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, get_args

from lsprotocol import types
from lsprotocol.types import SymbolKind
from pygls.exceptions import JsonRpcException

from touba_core.base.codes import Error, Hint, HostError, HostWarn, VerifyError, Warn
from touba_core.ide.edits import Change, Edit, by_file
from touba_core.ide.semantic_tokens import Modifier, TokenType
from touba_core.manifest.json_values import members_at
from touba_core.project.disk import is_handler_code
from touba_core.project.program import Report
from touba_lsp.connection import Connection
from touba_lsp.documents import View

if TYPE_CHECKING:
    from touba_core.ide.card import Card
    from touba_core.ide.document_structure import Kind
    from touba_core.ide.goto_definition import DefinitionLink

LEGEND = types.SemanticTokensLegend(get_args(TokenType), get_args(Modifier))
REFACTORING_KINDS = (
    types.CodeActionKind.RefactorExtract.value,
    types.CodeActionKind.RefactorInline.value,
    types.CodeActionKind.RefactorMove.value,
)


class RequestFailedError(JsonRpcException):
    """A valid request that is refused. The message tells the user why."""

    CODE = types.LSPErrorCodes.RequestFailed.value


_SEVERITIES = {
    Error: types.DiagnosticSeverity.Error,
    Warn: types.DiagnosticSeverity.Warning,
    HostError: types.DiagnosticSeverity.Error,
    HostWarn: types.DiagnosticSeverity.Warning,
    VerifyError: types.DiagnosticSeverity.Error,
    Hint: types.DiagnosticSeverity.Hint,
}


def diagnostic_of(view: View, report: Report) -> types.Diagnostic:
    is_removable = isinstance(report.code, Hint) or report.code is Error.UnreachableStatement
    related = [types.DiagnosticRelatedInformation(view.location(span), text) for span, text in report.related]
    return types.Diagnostic(
        range=view.range(report.span),
        message=f"{report.message}\n{report.help}" if report.help else report.message,
        severity=_SEVERITIES[type(report.code)],
        code=report.code.value,
        source="touba",
        tags=[types.DiagnosticTag.Unnecessary] if is_removable else None,
        related_information=related or None,
    )


def markup(card: Card, formats: Sequence[types.MarkupKind] | None) -> types.MarkupContent | str:
    """Renders a card in a format that the client shows. One that lists none may not know `MarkupContent`."""
    if not formats:
        return card.plain()
    if types.MarkupKind.Markdown in formats:
        return types.MarkupContent(types.MarkupKind.Markdown, card.markdown())
    return types.MarkupContent(types.MarkupKind.PlainText, card.plain())


# The best kind comes first. The last is one of LSP's first eighteen, which every client knows.
_SYMBOL_KINDS: dict[Kind, tuple[SymbolKind, ...]] = {
    "module": (SymbolKind.Module,),
    "limits": (SymbolKind.Namespace,),
    "parameter": (SymbolKind.Variable,),
    "constant": (SymbolKind.Constant,),
    "type": (SymbolKind.Struct, SymbolKind.Class),
    "field": (SymbolKind.Field,),
    "enum": (SymbolKind.Enum,),
    "member": (SymbolKind.EnumMember, SymbolKind.Constant),
    "memory": (SymbolKind.Variable,),
    "function": (SymbolKind.Function,),
    "tool": (SymbolKind.Interface,),
    "skill": (SymbolKind.Method,),
    "strategy": (SymbolKind.Method,),
    "agent": (SymbolKind.Class,),
    "trigger": (SymbolKind.Event, SymbolKind.Function),
}


def symbol_kind(ls: Connection, kind: Kind, *, in_workspace: bool = False) -> SymbolKind:
    """Picks the best kind that the client lists. It has separate lists for document and workspace symbols."""
    request = "workspace.symbol" if in_workspace else "text_document.document_symbol"
    known = ls.capability(f"{request}.symbol_kind.value_set") or ()
    choices = _SYMBOL_KINDS[kind]
    return next((choice for choice in choices if choice in known), choices[-1])


FILE_START = types.Range(types.Position(0, 0), types.Position(0, 0))

Targets = list[types.Location] | list[types.LocationLink]
_DocumentChange = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


def locations(ls: Connection, view: View, link: DefinitionLink, request: str) -> Targets:
    target = view.location(link.target)
    if ls.client_supports(f"text_document.{request}.link_support"):
        # The origin lets the editor underline the whole of a qualified name.
        return [types.LocationLink(target.uri, target.range, target.range, view.range(link.origin))]
    return [target]


def text_edits(view: View, edits: Iterable[Edit]) -> list[types.TextEdit]:
    return [types.TextEdit(_replaced_range(view, edit), edit.text) for edit in edits]


def _replaced_range(view: View, edit: Edit) -> types.Range:
    """An edit's range. For generated code, it also covers the text that the edit itself would leave.

    We do not see that file's unsaved text, which may be the result of the same fix, and longer than that on
    the disk. LSP takes a line past the end to mean the end.
    """
    found = view.range(edit.span)
    if is_handler_code(edit.span.path) and (lines := edit.text.count("\n")) > found.end.line:
        return types.Range(found.start, types.Position(lines, 0))
    return found


def workspace_edit(ls: Connection, view: View, change: Change) -> types.WorkspaceEdit | None:
    """Converts a change. Returns None if it creates or moves a file and the client cannot."""
    operations = ls.capability("workspace.workspace_edit.resource_operations") or ()
    if (change.created and "create" not in operations) or (change.moved and "rename" not in operations):
        return None
    deleted = change.emptied if deletes_emptied_files(ls) else ()
    kept = by_file(edit for edit in change.edits if edit.span.path not in deleted)
    edits = {view.uri_of(path): text_edits(view, found) for path, found in kept.items()}
    if not (
        change.created
        or change.moved
        or deleted
        or ls.client_supports("workspace.workspace_edit.document_changes")
    ):
        return types.WorkspaceEdit(changes=edits)
    changes: list[_DocumentChange] = [_document_edit(ls, uri, found) for uri, found in edits.items()]
    # Neovim gives an empty file one line, which stays as a blank last line unless the edit replaces it.
    empty = types.Range(FILE_START.start, types.Position(1, 0)) if ls.client_name == "Neovim" else FILE_START
    for path, text in change.created.items():
        uri = view.uri_of(path)
        changes += [types.CreateFile(uri), _document_edit(ls, uri, [types.TextEdit(empty, text)])]
    for old, new in change.moved.items():
        # A new name that differs only in case must not get the URI of the old one's buffer.
        changes.append(types.RenameFile(view.uri_of(old), ls.documents.uri_in_folder(new)))
    changes += (types.DeleteFile(view.uri_of(path)) for path in deleted)
    return types.WorkspaceEdit(document_changes=changes)


def deletes_emptied_files(ls: Connection) -> bool:
    """Whether the client's Undo brings a deleted file back.

    LSP's own `delete` does not say so. Neovim removes the file for good, before the moved text is saved.
    """
    return members_at(ls.capability("experimental")).get("toubaUndoesDeletion") is True


def _document_edit(ls: Connection, uri: str, edits: list[types.TextEdit]) -> types.TextDocumentEdit:
    document = ls.documents.find(uri)
    version = document.version if document else None
    return types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, version), edits)
