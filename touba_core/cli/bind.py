"""`touba bind`, which asks what only the author knows, and then binds tools to handlers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from touba_core.base.diagnostic import listing
from touba_core.cli.console import Refusal, command_line, is_interactive, near_path, say
from touba_core.cli.inputs import with_lookup
from touba_core.cli.questions import YES_OR_NO, Declined, choice
from touba_core.manifest.json_values import members_at, parse_or_none, string_at
from touba_core.manifest.scaffolding import LANGUAGES, Language
from touba_core.manifest.secret_store import STORE_FILE
from touba_core.project.disk import real_path
from touba_core.project.host_files import path_from, project_around
from touba_core.project.layout import LookupOptions
from touba_core.project.workspace import Workspace
from touba_core.runner.binding.gaps import Gaps, ProjectBindings
from touba_core.runner.binding.plans import (
    CONTRACTS,
    KEY_QUESTION,
    MEANINGS,
    WRITES_QUESTION,
    Answers,
    Effect,
    Plan,
    plan_bindings,
    replanned,
    written,
)
from touba_core.runner.errors import CannotRunError
from touba_core.runner.local_secrets import LocalStore


@dataclass(frozen=True)
class _Flags:
    names: Sequence[str]
    effects: Mapping[Effect, Sequence[str]]
    language: Language | None
    has_consent: bool


@click.command()
@click.argument("names", metavar="[TOOL]...", nargs=-1)
@click.option("--read-only", metavar="TOOL", multiple=True, help="This tool changes nothing outside the run.")
@click.option("--writes", metavar="TOOL", multiple=True, help="This tool writes outside the run.")
@click.option(
    "--idempotent",
    metavar="TOOL",
    multiple=True,
    help="This tool writes to a service that takes an idempotency key, so a retry is safe.",
)
@click.option("--yes", "-y", is_flag=True, help="Write the files without asking for consent.")
@click.option(
    "--language",
    type=click.Choice(list(LANGUAGES)),
    help="The language of new handlers. By default, that of the project or of its handlers.",
)
@click.option(
    "--project",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder. By default, the project around the working directory.",
)
@click.option(
    "--manifest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The manifest to write. By default, the one that a run of the project uses.",
)
@with_lookup
def bind(
    lookup: LookupOptions,
    names: tuple[str, ...],
    read_only: tuple[str, ...],
    writes: tuple[str, ...],
    idempotent: tuple[str, ...],
    yes: bool,
    language: str | None,
    folder: Path | None,
    manifest: Path | None,
) -> None:
    """Bind tools to handlers: the named ones, or else all that lack something.

    It shows what each tool requires, asks whether it writes outside the run, and on consent writes the
    binding with its grants, the secrets profile, a stub of the handler and the generated module.

    Without a terminal, give each unbound tool to --read-only, --writes or --idempotent, and add --yes.
    Each of the three may be repeated, or take names with commas between them.
    """
    stated: dict[Effect, Sequence[str]] = {"read-only": read_only, "writes": writes, "idempotent": idempotent}
    flags = _Flags(names, stated, LANGUAGES[language] if language else None, yes)
    workspace = Workspace(lookup)
    root = project_around(workspace.snapshot, real_path(folder or Path()))

    def surveyed() -> ProjectBindings:
        workspace.refresh()
        return ProjectBindings(workspace.snapshot, root, manifest and real_path(manifest))

    try:
        project = surveyed()
        plan = _agreed_plan(project, flags)
        if plan.files:
            plan = replanned(project := surveyed(), plan)
            with written(plan.files):
                pass
        _show_result(project, plan)
    except CannotRunError as error:
        raise Refusal(str(error)) from error
    except Declined:
        say("Nothing was written.")
        raise SystemExit(1) from None


def _agreed_plan(project: ProjectBindings, flags: _Flags) -> Plan:
    if not project.programs:
        start = command_line("new", "module", "app.main")
        raise Refusal(f"{project.root} has no Touba source. Add one with `{start}`, or use --project.")
    effects, can_ask = _stated_effects(project, flags), is_interactive()
    tools: list[Gaps] = []
    for tool in project.wanting(flags.names):
        _show_tool(project, tool)
        if tool.widens_binding and not _may_widen(tool, flags, can_ask=can_ask):
            continue
        tools.append(tool)
        if tool.is_unbound and tool.ref in effects:
            _show_fact("Effect", MEANINGS[effects[tool.ref]])
        elif tool.is_unbound and can_ask:
            effects[tool.ref] = _asked_effect()
        say()
    language = flags.language
    if language is None and project.needs_language(tools) and can_ask:
        language = choice("Which language are the handlers in? (python or javascript)", LANGUAGES)
    lacks_language = language is None and project.needs_language(tools)
    unstated = [project.label(tool.ref) for tool in tools if tool.is_unbound and tool.ref not in effects]
    if unstated or lacks_language:
        raise _missing_answers(unstated, lacks_language=lacks_language, lacks_consent=not flags.has_consent)
    plan = plan_bindings(project, Answers(tools, effects, language))
    _show_files(plan)
    if warning := plan.answers.read_only_warning:
        say(("Warning: ", "warning"), f"{warning} If a tool does write, bind it as one that writes.")
    if plan.files and not flags.has_consent:
        if not can_ask:
            raise _missing_answers([], lacks_language=False, lacks_consent=True)
        if not choice("Write these files? (yes or no)", YES_OR_NO):
            raise Declined
    return plan


def _stated_effects(project: ProjectBindings, flags: _Flags) -> dict[str, Effect]:
    """Reads the flags that say whether tools write. One that would have no effect must already be true."""
    effects: dict[str, Effect] = {}
    chosen = set(map(project.tool_named, flags.names))
    for effect, values in flags.effects.items():
        for name in (name.strip() for value in values for name in value.split(",") if name.strip()):
            ref = project.tool_named(name)
            # `--writes X --idempotent X` says one thing.
            if effects.get(ref) == "read-only" and effect != "read-only":
                raise Refusal(f"`{name}` is given to both --read-only and --{effect}.")
            if chosen and ref not in chosen:
                raise Refusal(f"--{effect} names `{name}`, which is not among the tools to bind.")
            effects[ref] = effect
    for ref, effect in effects.items():
        bound = members_at(project.bindings, ref, "effect_contract")
        if bound and not CONTRACTS[effect].items() <= bound.items():
            raise Refusal(
                f"`{project.label(ref)}` is already bound with another effect than --{effect} states. "
                f"To change that, edit its `effect_contract` in `{project.shown(project.manifest)}`."
            )
    return effects


def _may_widen(tool: Gaps, flags: _Flags, *, can_ask: bool) -> bool:
    """Whether to add rights to a reviewed binding. A bare --yes does not cover that: they may be withheld."""
    if flags.names:
        return True
    if can_ask and not flags.has_consent and choice("  Grant these too? (yes or no)", YES_OR_NO):
        return True
    say(("  Left as it is. ", "warning"), f"To grant these, name it: {command_line('bind', tool.ref)}")
    say()
    return False


def _asked_effect() -> Effect:
    if not choice(f"  {WRITES_QUESTION} (yes or no)", YES_OR_NO):
        return "read-only"
    has_key = choice(f"  {KEY_QUESTION} (yes, or Enter for no)", YES_OR_NO | {"": False})
    return "idempotent" if has_key else "writes"


def _missing_answers(unstated: list[str], *, lacks_language: bool, lacks_consent: bool) -> Refusal:
    lines = ["There is no terminal to ask in, so nothing was written."]
    if unstated:
        names = listing(unstated, max_shown=len(unstated))
        lines += [
            f"Say whether {names} can write outside the run, with one of:",
            "  --read-only TOOL    it changes nothing outside the run",
            "  --writes TOOL       it writes, such as to pay, send or save something",
            "  --idempotent TOOL   it writes, to a service that takes an idempotency key",
        ]
    if lacks_language:
        lines.append("Give the handlers' language with --language python or --language javascript.")
    if lacks_consent:
        lines.append("Add --yes to consent to what is shown above.")
    return Refusal(*lines)


def _show_tool(project: ProjectBindings, tool: Gaps) -> None:
    state = "is not bound" if tool.is_unbound else "is bound, but lacks"
    facts = tool.described()
    if tool.is_unbound:
        state += ", and requires" if facts else ", and requires no permission, secret or memory"
    else:
        facts += [("Profile", f"an entry for {', '.join(tool.unlisted)}")] if tool.unlisted else []
        facts += [("Handler", project.shown(tool.missing_handler))] if tool.missing_handler else []
    say((tool.name, "strong"), (f" ({tool.ref}) ", "faint"), state + (":" if facts else "."))
    for label, text in facts:
        _show_fact(label, text)


def _show_fact(label: str, text: str) -> None:
    say((f"  {label:<12} ", "margin"), text)


def _show_files(plan: Plan) -> None:
    rows = [("Create" if file.old is None else "Update", file.path, file.role) for file in plan.files]
    rows += (("Keep", path, "a handler that exists") for path in plan.kept)
    width = max((len(near_path(path)) for _, path, _ in rows), default=0)
    for verb, path, role in rows:
        say((f"{verb:<7}", "strong"), f"{near_path(path):<{width}}  ", (role, "faint"))


def _show_result(project: ProjectBindings, plan: Plan) -> None:
    tools = plan.answers.tools
    if tools:
        say(("Bound ", "good"), f"{listing(tool.name for tool in tools)}.")
    elif plan.files:
        say(("Updated ", "good"), "the generated code.")
    elif not project.gaps:
        say("The project has no tools, so there is nothing to bind.")
    else:
        say(
            "Nothing was written." if project.wanting() else "Every tool is bound, with all that it requires."
        )
    if note := plan.drafts_note:
        say(("Warning: ", "warning"), f"{note} Finish it with `{command_line('bind')}`, or remove it.")
    steps = [f"Write the handler in {near_path(path)}" for path in plan.stubs]
    steps += (f"Set a secret: {command_line('secret', 'set', one)}" for one in _unset_secrets(project, plan))
    if steps:
        say()
        say(("Next:", "strong"))
    for step in steps:
        say(f"  {step}")


def _unset_secrets(project: ProjectBindings, plan: Plan) -> list[str]:
    """The tools' handles that the profile reads from the local store, and that have no value there."""
    handles = dict.fromkeys(handle for tool in plan.answers.tools for handle in project.secrets_of(tool.ref))
    if not handles:
        return []
    texts = {file.path: file.new for file in plan.files}
    records = members_at(
        parse_or_none(texts.get(project.profile) or project.text_of(project.profile)), "secrets"
    )
    stored: list[str] = []
    # `touba secret set` says what is wrong with a store that cannot be read.
    with suppress(CannotRunError):
        stored = LocalStore(project.root).handles()
    return [
        name
        for handle in handles
        if path_from(project.profile.parent, string_at(records, handle, "path") or "")
        == project.root / STORE_FILE
        and (name := string_at(records, handle, "name") or handle) not in stored
    ]
