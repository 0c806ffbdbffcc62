"""Handles code actions, in sources and in Touba's JSON files."""

from __future__ import annotations

from collections.abc import Callable

from lsprotocol import types

from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Action
from touba_core.ide.host.host_actions import BindAction, host_actions
from touba_core.ide.quick_fixes.code_actions import source_actions
from touba_core.project.disk import is_json
from touba_lsp.conversions import REFACTORING_KINDS, diagnostic_of, workspace_edit
from touba_lsp.documents import View
from touba_lsp.handlers.deferred_actions import (
    COMMAND,
    DeferredAction,
    chosen_action,
    fingerprint_of,
    out_of_date,
)
from touba_lsp.handlers.verification import accept_actions, problem_actions
from touba_lsp.previews import KIND as PREVIEW_KIND
from touba_lsp.previews import preview_command
from touba_lsp.running import code_lenses as run_lenses
from touba_lsp.running.command_table import ACTION_KIND
from touba_lsp.running.remedies import BIND, failure_actions
from touba_lsp.server import ToubaServer

_CAPABILITIES = "text_document.code_action"


def code_actions(ls: ToubaServer, params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
    view = ls.current_view(params.text_document)
    if view is None:
        return []
    wants, span = _kind_filter(params), view.span(params.range)
    available = _available_actions(ls, view, span, wants)
    refactorings = _refactorings(ls, view, span, params)
    has_preview = wants(PREVIEW_KIND) and not is_json(view.path)
    preview = preview_command(view, params.range.start) if has_preview else None
    running = run_lenses.code_actions(ls, view, params.range.start) if wants(ACTION_KIND) else []
    commands = [(command, ACTION_KIND) for command in running] + (
        [(preview, PREVIEW_KIND)] if preview else []
    )
    on_problems = []
    if wants("quickfix"):
        on_problems = [*failure_actions(ls, view, params.range), *problem_actions(ls, view, span)]
    if not ls.client_supports(f"{_CAPABILITIES}.disabled_support"):
        on_problems = [action for action in on_problems if not action.disabled]
    if ls.client_supports(f"{_CAPABILITIES}.code_action_literal_support"):
        wrapped = (types.CodeAction(command.title, kind, command=command) for command, kind in commands)
        literals = (_literal(ls, view, action, edit) for action, edit in available)
        return [*on_problems, *literals, *refactorings, *wrapped]
    # Such a client runs a command, which then asks it to apply the edit.
    can_apply = ls.client_supports("workspace.apply_edit")
    return [
        *(action.command for action in on_problems if action.command),
        *(
            _command(view, span, action)
            for action, _ in available
            if can_apply or isinstance(action, BindAction)
        ),
        *refactorings,
        *(command for command, _ in commands),
    ]


def _refactorings(
    ls: ToubaServer, view: View, span: FileSpan, params: types.CodeActionParams
) -> list[types.Command | types.CodeAction]:
    wants = _kind_filter(params)
    if is_json(view.path) or not any(map(wants, REFACTORING_KINDS)):
        return []
    # Imported here, so that a cursor that only moves never loads it.
    from touba_lsp.handlers.refactorings import refactoring_actions

    is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
    return list(refactoring_actions(ls, view, span, wants, is_automatic=is_automatic))


def resolve(ls: ToubaServer, action: types.CodeAction) -> types.CodeAction:
    """Works out a refactoring's edit. Clients resolve the other actions too, which are already whole."""
    if action.data is None:
        return action
    from touba_lsp.handlers.refactorings import resolved

    return resolved(ls, action, chosen_action(ls, action.data, types.CODE_ACTION_RESOLVE))


def apply_action(ls: ToubaServer, *arguments: object) -> None:
    """Recomputes an action, and applies it only if it is still the one that was offered."""
    chosen = chosen_action(ls, arguments, COMMAND)
    if chosen.kind in REFACTORING_KINDS:
        from touba_lsp.handlers.refactorings import apply_refactoring

        return apply_refactoring(ls, chosen)
    for action, edit in _available_actions(ls, chosen.view, chosen.span, lambda kind: kind == chosen.kind):
        if _fingerprint(action) == chosen.fingerprint:
            ls.workspace_apply_edit(types.ApplyWorkspaceEditParams(edit, action.title))
            return None
    raise out_of_date(ls)


def _available_actions(
    ls: ToubaServer, view: View, span: FileSpan, wants: Callable[[str], bool]
) -> list[tuple[Action, types.WorkspaceEdit]]:
    """Returns the actions with their edits, except those that need file operations the client lacks."""
    actions = [] if is_json(view.path) else source_actions(view.snapshot, span, wants)
    if wants("quickfix") or wants("source"):
        actions += (action for action in host_actions(view.snapshot, span) if wants(action.kind))
    if wants("quickfix"):
        actions += accept_actions(ls, view, span)
    return [(action, edit) for action in actions if (edit := workspace_edit(ls, view, action.change))]


def _kind_filter(params: types.CodeActionParams) -> Callable[[str], bool]:
    only = params.context.only
    if only:
        return lambda kind: any(not asked or f"{kind}.".startswith(f"{asked}.") for asked in only)
    if params.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
        return lambda _: True
    # The cursor only moved. An action that applies nearly anywhere would keep the light bulb lit.
    has_selection = params.range.start != params.range.end
    return lambda kind: kind == "quickfix" or (has_selection and kind.startswith("refactor"))


def _literal(ls: ToubaServer, view: View, action: Action, edit: types.WorkspaceEdit) -> types.CodeAction:
    is_preferred = action.is_preferred and ls.client_supports(f"{_CAPABILITIES}.is_preferred_support")
    return types.CodeAction(
        action.title,
        action.kind,
        diagnostics=[diagnostic_of(view, action.fixes)] if action.fixes else None,
        is_preferred=is_preferred or None,
        edit=None if isinstance(action, BindAction) else edit,
        command=_bind_command(view, action) if isinstance(action, BindAction) else None,
    )


def _command(view: View, span: FileSpan, action: Action) -> types.Command:
    if isinstance(action, BindAction):
        return _bind_command(view, action)
    return DeferredAction(view, span, action.kind, _fingerprint(action)).command(action.title)


def _bind_command(view: View, action: BindAction) -> types.Command:
    manifest = {"manifest": view.uri_of(action.manifest)} if action.manifest else {}
    return types.Command(action.title, BIND, arguments=[{"uri": view.uri, "tools": action.tools, **manifest}])


def _fingerprint(action: Action) -> str:
    return fingerprint_of(action.title, action.change)
