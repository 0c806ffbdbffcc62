"""Describes an MCP server, and builds and parses the handler of a binding that calls one of its tools.

The handler is an ordinary process, the bridge, so the manifest stays valid for any host. The server and the
tool are in its arguments, where a reviewer sees them. They name secret handles, and never hold a value.
"""

from __future__ import annotations

import ipaddress
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from touba_core.base.processes.command_lookup import env_interpreter, find_on, server_search_path
from touba_core.manifest.model import Binding, Handler

BRIDGE_MODULE = "touba_core.mcp_bridge"
# A key of our runtime's request to a wrapped bridge. It says that no earlier attempt made the write.
SAFE_TO_RESEND = "is_safe_to_resend"
# `-P` keeps the project's folder off `sys.path`, so that no file in it can stand in for the bridge.
_PYTHON_ARGUMENTS = ["-P", "-m", BRIDGE_MODULE]
_PYTHON = re.compile(r"(?:python|pypy)[0-9.]*t?(?:\.exe)?", re.IGNORECASE)
_HANDLE = re.compile(r"[A-Z][A-Z0-9_]*")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")
# The options that take `NAME=VALUE`, each with its field of `Server`.
_PAIRS = {
    "--env": "env",
    "--secret-env": "secret_env",
    "--header": "headers",
    "--secret-header": "secret_headers",
}

Pairs = tuple[tuple[str, str], ...]


class InvalidServerError(ValueError):
    """A server's description cannot be used. The message is a sentence, and repeats no value."""


@dataclass(frozen=True)
class Server:
    """How to reach an MCP server: a command to speak to over stdio, or the URL of a streamable HTTP one.

    Making one that is not valid raises `InvalidServerError`.
    """

    command: tuple[str, ...] = ()
    url: str | None = None
    # For a command: variables with their values, and variables with the handles that give theirs.
    env: Pairs = ()
    secret_env: Pairs = ()
    # For a command: folders to put first on its PATH. A relative one counts from where the server starts.
    path: tuple[str, ...] = ()
    # For a URL: headers with their values, and headers with the handles that give theirs.
    headers: Pairs = ()
    secret_headers: Pairs = ()
    # For a URL: the handle of the token to send as `Authorization: Bearer TOKEN`.
    bearer: str | None = None

    def __post_init__(self) -> None:
        if problem := _problem(self):
            raise InvalidServerError(problem)

    @property
    def handles(self) -> list[str]:
        """The secret handles that every tool of this server must declare."""
        named = [handle for _, handle in (*self.secret_env, *self.secret_headers)]
        return list(dict.fromkeys(named if self.bearer is None else [*named, self.bearer]))

    @property
    def arguments(self) -> list[str]:
        """The options of the bridge that name this server. `Server.parse` reads them back."""
        found = [
            word
            for option, field in _PAIRS.items()
            for name, value in getattr(self, field)
            for word in (option, f"{name}={value}")
        ]
        found += (word for folder in self.path for word in ("--path", folder))
        found += ("--bearer", self.bearer) if self.bearer else ()
        return [*found, "--url", self.url] if self.url else [*found, "--", *self.command]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Server:
        fields: dict[str, Any] = {}
        words = iter(arguments)
        for option in words:
            if option == "--":
                fields["command"] = tuple(words)
            elif option not in (*_PAIRS, "--path", "--url", "--bearer"):
                known = ", ".join(f"`{one}`" for one in (*_PAIRS, "--path", "--bearer", "--url"))
                raise InvalidServerError(f"The options of a server are {known} and `-- COMMAND`.")
            elif (value := next(words, None)) is None:
                raise InvalidServerError(f"`{option}` needs a value.")
            elif option in _PAIRS:
                name, equals, value = value.partition("=")
                if not equals:
                    right = "HANDLE" if "secret" in option else "VALUE"
                    raise InvalidServerError(f"`{option}` takes `NAME={right}`.")
                fields[_PAIRS[option]] = (*fields.get(_PAIRS[option], ()), (name, value))
            elif option == "--path":
                fields["path"] = (*fields.get("path", ()), value)
            elif fields.setdefault(option[2:], value) != value:
                raise InvalidServerError(f"`{option}` is given twice.")
        return cls(**fields)


def _problem(server: Server) -> str | None:
    if bool(server.command) == (server.url is not None):
        return "Name the server either by `--url URL` or by `-- COMMAND`."
    if not all(map(_HANDLE.fullmatch, server.handles)):
        return (
            "A secret is named by its handle, such as `API_TOKEN`, and never by its value. A handle has only "
            "capital letters, digits and `_`."
        )
    if server.url is not None:
        return _http_problem(server, server.url)
    if server.headers or server.secret_headers or server.bearer:
        return "Only a server with a URL takes headers or a bearer token."
    if not server.command[0].strip():
        return "The server's command is blank."
    names = [name for name, _ in (*server.env, *server.secret_env)]
    if not all(map(_VARIABLE.fullmatch, names)):
        return "The name of an environment variable has only letters, digits and `_`."
    return "An environment variable is given twice." if len(set(names)) < len(names) else None


def _http_problem(server: Server, url: str) -> str | None:
    if server.env or server.secret_env or server.path:
        return "Only a server that is started by a command takes environment variables or a path."
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or " " in url:
        return "The server's URL must be `http://` or `https://`, a host, and an optional port and path."
    if parts.username is not None:
        return "The server's URL holds a user name or a password. Send it in a header, from a secret handle."
    if server.handles and parts.scheme == "http" and not is_loopback(url):
        return "A secret is not sent over plain HTTP to another machine. Use an `https://` URL."
    names = [name.lower() for name, _ in (*server.headers, *server.secret_headers)]
    names += ["authorization"] if server.bearer else []
    if not all(map(_HEADER.fullmatch, names)):
        return "The name of a header has only letters, digits and signs such as `-`."
    if not all(HEADER_VALUE.fullmatch(value) for _, value in server.headers):
        return "The value of a header must be printable ASCII, with no space at either end."
    if any(name.lower() == "authorization" for name, _ in server.headers):
        return "The `Authorization` header would be written to the manifest. Take it from a secret handle."
    return "A header is given twice." if len(set(names)) < len(names) else None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class BridgeCall(NamedTuple):
    """What a binding asks of the bridge."""

    # The import record's path, from the handler's folder.
    record: str
    # The tool's name on the wire.
    tool: str
    server: Server

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> BridgeCall:
        if len(arguments) < 2:
            raise InvalidServerError("The bridge takes an import record, a tool's name and a server.")
        return cls(arguments[0], arguments[1], Server.parse(arguments[2:]))

    def handler(self, root: Path, cwd: str = ".") -> dict[str, Any]:
        """The binding's `handler`, as JSON. `cwd` leads from the manifest's folder to the project's root."""
        arguments = [*_PYTHON_ARGUMENTS, self.record, self.tool, *self.server.arguments]
        return {"kind": "process", "command": _from(root, sys.executable), "args": arguments, "cwd": cwd}


def is_bridge(handler: Handler) -> bool:
    """Whether a handler is some Python that starts the bridge. A wrapper around that is not."""
    name = re.split(r"[/\\]", handler.command)[-1]
    return handler.args[:3] == _PYTHON_ARGUMENTS and bool(_PYTHON.fullmatch(name))


def bridge_call(handler: Handler) -> BridgeCall | None:
    """None for an ordinary handler. For the bridge with bad arguments, it raises `InvalidServerError`."""
    return BridgeCall.parse(handler.args[3:]) if is_bridge(handler) else None


def names_bridge(arguments: Iterable[str]) -> bool:
    """Whether a handler with these arguments starts the bridge, directly or through a wrapper."""
    return f"-m {BRIDGE_MODULE}" in " ".join(arguments)


def without_key_retries(binding: Binding) -> Binding:
    """A bridge's binding as a run uses it. MCP has no place for an idempotency key, so no server gets one."""
    if binding.effect_contract.retry_mode != "idempotency_key":
        return binding
    contract = binding.effect_contract.model_copy(update={"retry_mode": "none"})
    return binding.model_copy(update={"effect_contract": contract})


def with_search_path(server: Server, root: Path) -> Server:
    """Adds the folders without which a bridge that gets no PATH could not start the server.

    They are the command's, and that of the interpreter which its first line names, as `npx` names `node`.
    """
    if not server.command:
        return server
    usual = server_search_path(root, server.path, os.environ.get("PATH", ""))
    program = find_on(server.command[0], usual, root)
    folders = list(server.path)
    for name in filter(None, (server.command[0], program and env_interpreter(program))):
        found, bare = (find_on(name, path, root) for path in (usual, server_search_path(root, folders, "")))
        # A link to a Python is not the same program, since its place decides its packages.
        if found and not (bare and os.path.samefile(os.path.dirname(found), os.path.dirname(bare))):
            folders.append(_from(root, os.path.dirname(found)))
    return replace(server, path=tuple(folders))


def _from(root: Path, path: str) -> str:
    """A path relative to the project if it lies in it, and else in full."""
    # Only the folder is resolved: a virtual environment's Python is a link to one outside it.
    full = Path(path).parent.resolve() / Path(path).name
    if not full.is_relative_to(root := root.resolve()):
        return path
    relative = full.relative_to(root).as_posix()
    return relative if "/" in relative else f"./{relative}"
