"""Asks an MCP server for its tools, with the secrets that a run of the project would give it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from touba_core.manifest.json_values import members_at, parse_or_none
from touba_core.manifest.mcp.binding import Server
from touba_core.manifest.project_files import SecretsProfile
from touba_core.manifest.secret_store import STORE_FILE, InvalidStoreError, parse_store, store_record
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.binding.plans import profile_text
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.files import as_model, read_text
from touba_core.runner.mcp_import.differences import differences
from touba_core.runner.mcp_import.earlier import earlier_import
from touba_core.runner.mcp_import.request import ImportRequest, server_of

_LISTING_TIMEOUT_MS = 60_000

ListedTool = Mapping[str, Any]


class ServerError(CannotRunError):
    """The server could not be started, reached or understood."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        # The last that it printed, with no secret in it.
        self.output = output


@dataclass(frozen=True)
class Listing:
    """What a server has listed for a request. It holds no secret."""

    request: ImportRequest
    server: Server
    # In the wire's spelling.
    tools: tuple[ListedTool, ...]


class Change(NamedTuple):
    """How one tool differs from its last import."""

    # Its name on the server.
    tool: str
    text: str

    def __str__(self) -> str:
        return f"{self.tool}: {self.text}"


def list_server(project: ProjectBindings, request: ImportRequest) -> Listing:
    """Starts or contacts the server, and waits for its list. It raises `CannotRunError`."""
    return asyncio.run(list_server_async(project, request))


async def list_server_async(project: ProjectBindings, request: ImportRequest) -> Listing:
    from touba_core.runtime.errors import AdmissionError
    from touba_core.runtime.mcp.listing import ListingError, list_tools
    from touba_core.runtime.secrets import Secrets

    server = server_of(request, earlier_import(project, request.module).server, project.root)
    try:
        secrets = Secrets(_profile_with(project, server.handles), project.profile.parent)
        known = [secrets, Secrets(_stored(project), project.profile.parent)]
    except AdmissionError as error:
        raise InputError(str(error)) from None
    words: list[Any] = [*server.arguments, unquote(server.url or "")]
    if any(one.found_in(words) for one in known):
        raise InputError(
            "The server's command, URL or options hold the value of a secret, which would be written to the "
            "manifest. Pass its handle with --secret-env, --secret-header or --bearer."
        )
    for handle in filter(secrets.refusal, server.handles):
        command = secrets.command_to_set(handle)
        advice = f" Set it with `{command}`, and import again." if command else ""
        raise InputError(f"The secret `{handle}` {secrets.refusal_text(handle)}.{advice}")
    timeout_ms = request.timeout_ms or _LISTING_TIMEOUT_MS
    try:
        tools: list[Any] = await list_tools(
            server, project.root, secrets.environment(server.handles), timeout_ms
        )
    except ListingError as error:
        raise ServerError(f"{error}{_quoting_advice(server, project.root)}", error.output) from None
    if any(one.found_in(tools) for one in known):
        raise ServerError("The server's list of tools holds the value of a secret, so it is not used.")
    return Listing(request, server, tuple(tools))


def changes(old: Sequence[ListedTool], new: Sequence[ListedTool]) -> Iterator[Change]:
    """What a server has changed in its list. The order of tools and of keys is no change."""
    were, are = by_name(old), by_name(new)
    for name, tool in are.items():
        if name in were:
            yield from (Change(name, text) for text in tool_differences(were[name], tool))
        else:
            yield Change(name, "the tool is new")
    yield from (Change(name, "the tool is gone") for name in were if name not in are)


def tool_differences(old: ListedTool, new: ListedTool) -> list[str]:
    """Compares what an import uses. Icons and `_meta` may differ at each listing, and mean nothing here."""
    keys = ("title", "description", "inputSchema", "outputSchema", "annotations", "execution")
    before, after = ({key: one[key] for key in keys if key in one} for one in (old, new))
    return list(differences(before, after))


def by_name(tools: Sequence[ListedTool]) -> dict[str, ListedTool]:
    """Of two tools with one name, the first counts."""
    found: dict[str, ListedTool] = {}
    for tool in tools:
        found.setdefault(str(tool.get("name")), tool)
    return found


def _quoting_advice(server: Server, root: Path) -> str:
    program = server.command[0] if server.command else ""
    if " " in program and not os.path.exists(root / program):
        return " If that is a command with its arguments, give them as separate words, without the quotes."
    return ""


def _profile_with(project: ProjectBindings, handles: list[str]) -> SecretsProfile:
    """The project's secrets profile as the import will leave it."""
    listed = members_at(project.profile_value, "secrets")
    value = project.profile_value
    if (unlisted := [handle for handle in handles if handle not in listed]) or value is None:
        value = parse_or_none(profile_text(project, unlisted))
    return as_model(SecretsProfile, value, project.profile)


def _stored(project: ProjectBindings) -> SecretsProfile:
    """A profile of all that the local store has, since `touba secret set` comes before a handle is listed."""
    handles: list[str] = []
    with suppress(InputError, InvalidStoreError):
        handles = list(members_at(parse_store(read_text(project.root / STORE_FILE)), "secrets"))
    records = {
        f"STORED_{index}": store_record(handle, project.root, project.profile)
        for index, handle in enumerate(handles)
    }
    return as_model(
        SecretsProfile, {"secrets_version": "touba-secrets-v1", "secrets": records}, project.profile
    )
