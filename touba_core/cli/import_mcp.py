"""`touba import mcp`, which declares and binds the tools of an MCP server."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from touba_core.base.diagnostic import counted, listing
from touba_core.cli.console import (
    Refusal,
    command_line,
    indented,
    is_interactive,
    near_path,
    say,
    write_output,
)
from touba_core.cli.inputs import with_lookup
from touba_core.cli.questions import YES_OR_NO, Declined, choice
from touba_core.project.disk import real_path
from touba_core.project.host_files import project_around
from touba_core.project.layout import LookupOptions
from touba_core.project.workspace import Workspace
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.binding.plans import written
from touba_core.runner.errors import CannotRunError
from touba_core.runner.mcp_import.earlier import earlier_import
from touba_core.runner.mcp_import.listing import Listing, ServerError, list_server
from touba_core.runner.mcp_import.plans import (
    ChosenToolsGoneError,
    Consent,
    EditConflictError,
    ImportPlan,
    PlannedTool,
    changes_since_import,
    last_record,
    plan_import,
)
from touba_core.runner.mcp_import.request import ImportRequest, parsed_server

_SERVER_OPTIONS = ("env", "secret_env", "header", "secret_header", "bearer")
# Our options that servers seldom have, unlike `--read-only` or `--env`.
_OWN_OPTIONS = ("--check", "--dry-run", "--grant", "--tool")


class _Command(click.Command):
    """Takes the server's command only after `--`, so that a mistyped argument is never started."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        if ctx.args:
            raise click.UsageError("There are too many arguments. The server's command goes after `--`.", ctx)
        ctx.params["address"] = args[end:]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[--url URL | -- COMMAND...]"]


@click.group("import")
def import_tools() -> None:
    """Declare and bind tools that exist already."""


@import_tools.command(cls=_Command, context_settings={"allow_extra_args": True})
@click.argument("module")
@click.option("--url", metavar="URL", help="The address of a streamable HTTP server.")
@click.option("--tool", "tools", metavar="NAME", multiple=True, help="Import this tool, and not all of them.")
@click.option(
    "--all", "wants_all", is_flag=True, help="Import every tool, though the last import chose some."
)
@click.option(
    "--check", is_flag=True, help="Write nothing, and exit with 1 if the server's tools have changed."
)
@click.option("--grant", is_flag=True, help="Grant what the tools require: all of them, or those of --tool.")
@click.option("--read-only", metavar="TOOL", multiple=True, help="This tool changes nothing outside the run.")
@click.option("--writes", metavar="TOOL", multiple=True, help="Undo --read-only for this tool.")
@click.option(
    "--env", metavar="NAME=VALUE", multiple=True, help="A variable for the command. It is no secret."
)
@click.option("--secret-env", metavar="NAME[=HANDLE]", multiple=True, help="A variable that holds a secret.")
@click.option("--header", metavar="NAME=VALUE", multiple=True, help="A header for the URL. It is no secret.")
@click.option("--secret-header", metavar="NAME=HANDLE", multiple=True, help="A header that holds a secret.")
@click.option("--bearer", metavar="HANDLE", multiple=True, help="Send this secret as a bearer token.")
@click.option(
    "--timeout-ms",
    type=click.IntRange(1, 2**31 - 1),
    metavar="N",
    help="How long the listing may take, and each call of the tools.",
)
@click.option("--force", is_flag=True, help="Where you and the server changed one line, take the server's.")
@click.option(
    "--keep-grants", is_flag=True, help="Keep the grants though the server's host or program is new."
)
@click.option("--dry-run", is_flag=True, help="Show what an import would do, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Ask nothing, and print the result as one object.")
@click.option(
    "--project",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder. By default, the project around the working directory.",
)
@with_lookup
def mcp(lookup: LookupOptions, folder: Path | None, **flags: Any) -> None:
    """Declare the tools of an MCP server in MODULE, and bind them.

    Each tool is bound as an external write and is granted nothing, until you say otherwise in a terminal or
    with --read-only and --grant. A command starts in the project's root.

    Importing again updates the module, and keeps your approvals and grants. The server, its options and the
    choice of tools may then be left out.
    """
    workspace = Workspace(lookup)
    root = project_around(workspace.snapshot, real_path(folder or Path()))

    def surveyed() -> ProjectBindings:
        workspace.refresh()
        return ProjectBindings(workspace.snapshot, root)

    where = ["--project", str(folder)] if folder else []
    try:
        request = _request(flags)
        if flags["check"]:
            _check(surveyed(), request, flags, where)
            return
        if misplaced := [word for word in _OWN_OPTIONS if word in flags["address"]]:
            _question_misplaced(surveyed(), request, misplaced)
        listed = list_server(surveyed(), request)
        plan = plan_import(project := surveyed(), listed)
        consent = Consent(
            (request.tools or [tool.wire_name for tool in plan.tools]) if flags["grant"] else (),
            *(_split(flags[key], plan) for key in ("read_only", "writes")),
        )
        if consent != Consent((), [], []):
            plan = plan_import(project, listed, consent)
        if not flags["as_json"]:
            _show_tools(plan)
        if is_interactive() and not (flags["as_json"] or flags["dry_run"]):
            answers = _asked(plan, consent)
            # An edit that was made during the questions must neither be lost nor widen what is granted.
            if plan_import(project := surveyed(), listed, consent).tools != plan.tools:
                raise Refusal("The project changed while you were being asked. Nothing was written.")
            plan = plan_import(project, listed, answers)
        if not flags["dry_run"]:
            with written(plan.files):
                pass
    except ServerError as error:
        output = ["The server printed:", *(f"  {line}" for line in error.output.splitlines())]
        raise Refusal(str(error), *(output if error.output.strip() else ())) from error
    except EditConflictError as error:
        remedy = "Undo your edit, or use --force to take the server's line and keep yours as a comment."
        raise Refusal(str(error), remedy) from error
    except ChosenToolsGoneError as error:
        raise Refusal(str(error), "Name them with --tool, or use --all.") from error
    except CannotRunError as error:
        raise Refusal(str(error)) from error
    except Declined:
        say("Nothing was written.")
        raise SystemExit(1) from None
    if flags["as_json"]:
        write_output(indented(_as_json(request, plan)))
        return
    _show_files(plan, is_written=not flags["dry_run"])
    if not flags["dry_run"]:
        _show_next_steps(project, listed, plan, where)


def _request(flags: dict[str, Any]) -> ImportRequest:
    secret_env = [one if "=" in one else f"{one}={one}" for one in flags["secret_env"]]
    values = flags | {"secret_env": secret_env}
    options = [word for key in _SERVER_OPTIONS for one in values[key] for word in (_flag(key), one)]
    address = [*(("--url", flags["url"]) if flags["url"] is not None else ()), *flags["address"]]
    return ImportRequest(
        flags["module"],
        parsed_server([*options, *address]) if address else None,
        tuple(options),
        flags["tools"],
        flags["wants_all"],
        flags["timeout_ms"],
        flags["force"],
        flags["keep_grants"],
    )


def _question_misplaced(project: ProjectBindings, request: ImportRequest, options: list[str]) -> None:
    """Points out our options in the server's command. A check must not turn into an import that passes."""
    earlier = earlier_import(project, request.module).server
    new = [option for option in options if not (earlier and option in earlier.command)]
    advice = "Options of `touba import mcp` go before `--`."
    if earlier and "--check" in new:
        raise Refusal(
            "`--check` comes after `--`, so it would go to the server. Nothing was written.", advice
        )
    if new:
        say(("Warning: ", "warning"), f"The server gets {listing(new)}, as it gets all after `--`. {advice}")


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _split(values: Iterable[str], plan: ImportPlan) -> list[str]:
    """The names in a flag's values, which may have commas between them."""
    whole = {tool.wire_name for tool in plan.tools}
    names = (name for value in values for name in ([value] if value in whole else value.split(",")))
    return [name.strip() for name in names if name.strip()]


def _check(project: ProjectBindings, request: ImportRequest, flags: dict[str, Any], where: list[str]) -> None:
    if writing := [
        _flag(key) for key in ("grant", "read_only", "writes", "force", "keep_grants") if flags[key]
    ]:
        raise Refusal(f"--check writes nothing, so it cannot go with {writing[0]}.")
    last_record(project, request.module)
    changes = changes_since_import(project, list_server(project, request))
    if flags["as_json"]:
        write_output(indented({"ok": not changes, "module": request.module, "changes": changes}))
    elif changes:
        say(("Changed: ", "bad"), f"the server's tools are not as `{request.module}` imported them.")
        for change in changes:
            say(f"  {change}")
        server = request.server.arguments if request.server else request.options
        update = command_line("import", "mcp", request.module, *where, *server)
        say(f"Review that, and then update the module: {update}")
    else:
        say(("Unchanged: ", "good"), f"the server's tools are as `{request.module}` imported them.")
    if changes:
        raise SystemExit(1)


def _asked(plan: ImportPlan, consent: Consent) -> Consent:
    """Asks only about new tools, since what an older one lacks may have been withheld."""
    new = [tool for tool in plan.tools if tool.is_new]
    if (hinted := _unconfirmed(new)) and not (consent.read_only or consent.writes):
        say(f"The server says that these only read: {', '.join(tool.name for tool in hinted)}.")
        say("Nothing checks that. A call of a read-only tool is sent again after a crash.")
        if choice("Bind them as read-only? (yes or no)", YES_OR_NO):
            consent = replace(consent, read_only=[tool.wire_name for tool in hinted])
    if lacking := [tool for tool in new if tool.lacks.adds_rights]:
        say(f"These cannot be called until they are granted: {', '.join(tool.name for tool in lacking)}.")
        for label, text in dict.fromkeys(fact for tool in lacking for fact in tool.lacks.described()):
            say((f"  {label:<12} ", "margin"), text)
        if choice("Grant that? (yes or no)", YES_OR_NO):
            consent = replace(consent, granted=[*consent.granted, *(tool.wire_name for tool in lacking)])
    return consent


def _unconfirmed(tools: Iterable[PlannedTool]) -> list[PlannedTool]:
    return [tool for tool in tools if tool.suggests_read_only and not tool.is_read_only]


def _show_tools(plan: ImportPlan) -> None:
    for change in plan.changes:
        say(("Changed ", "warning"), change)
    width = max(len(tool.name) for tool in plan.tools)
    for tool in plan.tools:
        hint = ", though the server says that it only reads" if tool.suggests_read_only else ""
        effect = "read-only" if tool.is_read_only else f"external write{hint}"
        say(
            (f"{'Add' if tool.is_new else 'Keep':<8}", "strong"), f"{tool.name:<{width}}  ", (effect, "faint")
        )
    for name, reason in plan.skipped:
        say(("Skipped ", "warning"), f"{name}: {reason}")
    for omission in plan.omissions:
        say(("Note    ", "warning"), omission)
    if plan.unchosen:
        say(f"Not chosen: {listing(plan.unchosen)}. Add one with --tool NAME, or all with --all.")
    say()


def _show_files(plan: ImportPlan, *, is_written: bool) -> None:
    for file in plan.files:
        verb = "Create" if file.old is None else "Update"
        say((f"{verb:<8}", "strong"), f"{near_path(file.path)}  ", (file.role, "faint"))
    for warning in plan.warnings:
        say(("Warning: ", "warning"), warning)
    if not plan.files:
        say("The import is up to date, so nothing was written.")
    elif is_written:
        say(("Imported ", "good"), f"{counted(len(plan.tools), 'tool', zero='no')}.")
    else:
        say("Nothing was written.")


def _show_next_steps(project: ProjectBindings, listed: Listing, plan: ImportPlan, where: list[str]) -> None:
    again = ["import", "mcp", listed.request.module, *where]
    steps = []
    if lacking := [tool for tool in plan.tools if tool.lacks.adds_rights]:
        some = [] if lacking == plan.tools else [word for one in lacking for word in ("--tool", one.name)]
        rights = dict.fromkeys(one for tool in lacking for one in (*tool.lacks.grants, *tool.lacks.secrets))
        what = listing(rights, max_shown=len(rights)) or "the secrets of their agents"
        steps.append(
            f"Grant {what}, without which a call is refused: {command_line(*again, '--grant', *some)}"
        )
    if hinted := _unconfirmed(plan.tools):
        command = command_line(*again, "--read-only", ",".join(tool.name for tool in hinted))
        steps.append(f"If you trust the server's word on which tools only read: {command}")
    first = next((tool for tool in plan.tools if tool.is_read_only or tool.suggests_read_only), plan.tools[0])
    # A run of the project would accept only the entries that its project file lists.
    run = ["run", near_path(plan.source), "--entry", first.ref, "--manifest", near_path(project.manifest)]
    run += ["--secrets", near_path(project.profile)] if listed.server.handles else []
    steps.append(f"Call a tool, and be asked for its arguments: {command_line(*run, '--output', 'result')}")
    steps.append(f"Use one in a source: import tool {first.name} from {listed.request.module}")
    say()
    say(("Next:", "strong"))
    for step in steps:
        say(f"  {step}")


def _as_json(request: ImportRequest, plan: ImportPlan) -> dict[str, object]:
    tools = [
        {
            "ref": tool.ref,
            "wire_name": tool.wire_name,
            "read_only": tool.is_read_only,
            "read_only_hint": tool.suggests_read_only,
            "granted": not tool.lacks.adds_rights,
        }
        for tool in plan.tools
    ]
    return {
        "ok": True,
        "module": request.module,
        "source": str(plan.source),
        "files": [str(file.path) for file in plan.files],
        "tools": tools,
        "skipped": [{"wire_name": name, "reason": reason} for name, reason in plan.skipped],
        "changes": plan.changes,
        "warnings": [*plan.omissions, *plan.warnings],
    }
