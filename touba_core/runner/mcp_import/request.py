"""What an author asks an import for, and which server that means given the last import."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePath
from urllib.parse import parse_qsl, urlsplit

from touba_core.manifest.mcp.binding import InvalidServerError, Server, is_loopback, with_search_path
from touba_core.runner.errors import InputError

_CREDENTIAL = re.compile(
    r"(?:.*[_-])?(?:(?:access|auth)?token|secret|password|passwd|(?:api|access|secret|private)[_-]?key)", re.I
)
# Programs, and their subcommands, that only start another: `npx A` and `npx B` are different servers.
_LAUNCHER = re.compile(
    r"(?:npx|npm|pnpm|yarn|bunx?|node|deno|tsx|uvx?|pipx|py|python[0-9.]*|docker|podman|java|dotnet|go|ruby"
    r"|env|sh|bash|cmd|c|run|exec|dlx|tool)(?:\.exe|\.cmd)?",
    re.I,
)
_OPTIONS_BEFORE_A_PROGRAM = ("-y", "--yes", "-m", "-jar")
_VERSION = re.compile(r"(?<=.)(?:@|==|:)[\w.^~-]+$")


@dataclass(frozen=True)
class ImportRequest:
    module: str
    # By default, that of the last import. If it is that one but has no options, it gets those too.
    server: Server | None = None
    # Without `server`: options, as `Server.parse` reads them, to replace those of the last import.
    options: tuple[str, ...] = ()
    # The server's or Touba's names of tools to import, besides those that are imported already.
    tools: tuple[str, ...] = ()
    # Import every tool, even if the last import chose some.
    wants_all: bool = False
    # For each call of the tools, and for listing them.
    timeout_ms: int | None = None
    # Where the author and the server have changed one line, take the server's instead of refusing.
    is_forced: bool = False
    # Keep the grants and effect contracts even if the server is on another host or is another program.
    keeps_grants: bool = False


def server_of(request: ImportRequest, earlier: Server | None, root: Path) -> Server:
    """The server to list. `earlier` is that of the last import."""
    if server := request.server:
        if earlier and _address(earlier) == _address(server):
            server = (
                earlier if server == _address(server) else replace(server, path=server.path or earlier.path)
            )
        server = with_search_path(server, root)
    elif earlier is None:
        raise InputError(
            f"`{request.module}` has not been imported, so name its server with `--url URL` or `-- COMMAND`."
        )
    elif request.options:
        server = parsed_server([*request.options, *_address(earlier).arguments])
        server = replace(server, path=server.path or earlier.path)
    else:
        server = earlier
    _refuse_credentials(server)
    return server


def parsed_server(arguments: list[str]) -> Server:
    try:
        return Server.parse(arguments)
    except InvalidServerError as error:
        raise InputError(str(error)) from None


def is_same_server(one: Server, other: Server) -> bool:
    """Whether the address and the plain options are the same. A variable or header may choose an account."""
    return _address(one) == _address(other) and all(
        sorted(mine) == sorted(theirs)
        for mine, theirs in ((one.env, other.env), (one.headers, other.headers))
    )


def is_same_host_or_program(one: Server, other: Server) -> bool:
    """Whether one may be the other at a new port, path or version, so that its grants still hold."""
    if one.url and other.url:
        return (is_loopback(one.url) and is_loopback(other.url)) or _host(one.url) == _host(other.url)
    return _program(one.command) == _program(other.command)


def _program(command: Sequence[str]) -> list[str]:
    """The words that tell which program a command runs, without their folders and versions.

    After a launcher, a word that follows an option may be that option's value, so the next word counts too.
    """
    words: list[str] = []
    for before, word in pairwise(["", *command]):
        if word.startswith("-") or _LAUNCHER.fullmatch(PurePath(word).name):
            continue
        words.append(_VERSION.sub("", word if word.startswith("@") else PurePath(word).name))
        if not before.startswith("-") or before in _OPTIONS_BEFORE_A_PROGRAM:
            break
    return words


def _host(url: str) -> str | None:
    return urlsplit(url).hostname


def _address(server: Server) -> Server:
    return Server(server.command, server.url)


def _refuse_credentials(server: Server) -> None:
    """Refuses a value whose name says that it is a key, since it would be written to the manifest."""
    places = (
        ("variable", server.env, "--secret-env NAME=HANDLE"),
        ("header", server.headers, "--secret-header NAME=HANDLE"),
        ("URL's parameter", parse_qsl(urlsplit(server.url or "").query), "--bearer or --secret-header"),
    )
    for what, pairs, flag in places:
        for name, value in pairs:
            if value and _CREDENTIAL.fullmatch(name):
                raise InputError(
                    f"The {what} `{name}` looks like a key, and its value would be written to the manifest. "
                    f"Store it with `touba secret set HANDLE`, and pass it with {flag}."
                )
