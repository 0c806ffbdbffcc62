"""What an editor offers to do about a failed run: commands that are a view's buttons, and quick fixes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol import types

from touba_core.base.refs import name_of, ref_kind
from touba_core.manifest.scaffolding import EMPTY_SETTINGS
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.runner.errors import CannotRunError
from touba_lsp.connection import as_message
from touba_lsp.documents import View
from touba_lsp.running.command_table import OPEN_HOST_FILE, RETRY
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_lsp.run_arguments import RunArguments

BIND = "touba.bind"

_UNBOUND = (
    *("ToolBindingManifestMissing", "ToolBindingMissing", "MemoryBindingMissing", "ToolCapabilityNotGranted"),
    *("MemoryGrantMissing", "SecretReadGrantMissing", "MemoryNotGrantedToBinding"),
    *("SecretRequiredButNotBound", "SecretNotGrantedToAgent"),
)
_IN_THE_PROFILE = ("SecretNotResolved", "SecretHandleRevoked", "SecretHandleExpired", "SecretsInvalid")
# Besides those whose remedy names the file.
_IN_THE_SETTINGS = (
    *("SettingsInvalid", "DecisionProviderInvalid", "InvalidAgentDecisionProvider"),
    *("AgentDecisionProviderUnavailable", "HumanApprovalAuthorityUnavailable"),
)
_IN_THE_MANIFEST = (
    *("ManifestInvalid", "BudgetExceeded", "ToolPayloadConstraintViolation", "ToolApprovalPolicyConflict"),
    *(
        "ToolHandlerProcessError",
        "ToolHandlerTimeout",
        "ToolHandlerPayloadTooLarge",
        "ToolHandlerOutputTooLarge",
    ),
    *("TriggerDisabled", "TriggerSourceMismatch", "TriggerLimitExceeded", "TriggerRateLimited"),
)


class HostFiles(NamedTuple):
    """The project of a failed run, and the files that the run used."""

    root: Path
    manifest: Path | None
    secrets: Path | None


def remedy_commands(
    view: View, files: HostFiles, code: str, remedy: str, chain: list[str]
) -> list[types.Command]:
    """Lists the commands that help to carry out a remedy. `view` is of the source that ran."""
    commands = []
    if code in _UNBOUND or (code == "SecretNotResolved" and files.secrets is None):
        tools = [ref for ref in chain[-1:] if ref_kind(ref) == "tool"]
        title = f"Bind {name_of(tools[0])}…" if tools else "Bind the Tools…"
        asked = {"uri": view.uri, **({"tools": tools} if tools else {})}
        commands.append(types.Command(title, BIND, arguments=[asked]))
    for is_wanted, name, path in (
        (code in _IN_THE_SETTINGS or SETTINGS_FILE in remedy, SETTINGS_FILE, files.root / SETTINGS_FILE),
        (code in _IN_THE_PROFILE, "the Secrets Profile", files.secrets),
        (code in _IN_THE_MANIFEST or "`run_limits`" in remedy, "the Manifest", files.manifest),
    ):
        if is_wanted and path:
            commands.append(
                types.Command(f"Open {name}", OPEN_HOST_FILE, arguments=[{"uri": view.uri_of(path)}])
            )
    return commands


def retry_command(uri: str, run_id: str) -> types.Command:
    asked = {"uri": uri, "runId": run_id, "interactive": True}
    return types.Command("Retry from the Call That Failed", RETRY, arguments=[asked])


def failure_actions(ls: ToubaServer, view: View, at: types.Range) -> Iterator[types.CodeAction]:
    """Yields the quick fixes of the last run's failure, on the line of its diagnostic."""
    for found in ls.diagnostics.runtime.current(view.snapshot, view.path) if ls.settings.is_trusted else ():
        if at.start.line <= found.diagnostic.range.start.line <= at.end.line:
            for command in found.commands:
                yield types.CodeAction(
                    command.title, types.CodeActionKind.QuickFix, [found.diagnostic], command=command
                )


def open_host_file(ls: ToubaServer, asked: RunArguments) -> None:
    """Shows a file. A project that has no settings file gets an empty one."""
    if (view := ls.documents.view(asked.uri)) is None:
        raise CannotRunError(f"{asked.uri} is not a file.")
    if view.path.name == SETTINGS_FILE and not os.path.lexists(view.path):
        try:
            with view.path.open("x", encoding="utf-8", newline="") as file:
                file.write(EMPTY_SETTINGS)
        except OSError as error:
            raise CannotRunError(f"{view.path} cannot be written: {error.strerror}.") from error
    elif not os.path.isfile(view.path):
        raise CannotRunError(f"There is no file {view.path}.")
    if ls.client_supports("window.show_document.support"):
        ls.window_show_document(types.ShowDocumentParams(view.uri, take_focus=True))
    else:
        ls.show_message(types.MessageType.Info, as_message(f"Edit {view.path}"))
