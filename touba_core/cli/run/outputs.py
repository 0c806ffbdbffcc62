"""Standard output and the output files of a run. One that cannot be written does not hold back the others."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from touba_core.base.printable import visible
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import Refusal, indented, write_output
from touba_core.cli.out_files import (
    Output,
    check_writable,
    is_same_file,
    is_stream,
    write_file,
    write_private_file,
)
from touba_core.cli.run.flags import Flags, bad_usage, checkpoint_to_resume
from touba_core.manifest import json_values
from touba_core.runner.checkpoints import checkpoint_of
from touba_core.runner.errors import InputError
from touba_core.runner.events import was_refused
from touba_core.runner.files import read_json
from touba_core.runner.history import Store
from touba_core.runner.run_summary import run_summary
from touba_core.runner.runs import Options
from touba_core.runner.trace_store import store_trace
from touba_core.runner.types import Outcome

_CHECKPOINTS = ("--human-checkpoint-out", "--parallel-checkpoint-out")
_WRITTEN: dict[str, Output] = {
    "--trace-out": "report",
    "--human-checkpoint-out": "checkpoint",
    "--parallel-checkpoint-out": "checkpoint",
    "--effect-journal": "ledger",
    "--state": "ledger",
    "--trace-store": "ledger",
}
_HOST_FILES = {"--manifest": "manifest", "--secrets": "secrets"}


class RunOutputs:
    def __init__(self, flags: Flags) -> None:
        self.mode: str = flags.get("--output", "show")
        self.errors: list[str] = []
        self._flags = flags
        self._checked: dict[str, Path] = {}
        self._messages_printed = 0

    def check(self) -> None:
        for flag in filter(self._flags.__contains__, _WRITTEN):
            try:
                check_writable(self._flags[flag], flag, _WRITTEN[flag])
                self._check_alone(flag)
            except InputError as error:
                raise bad_usage(str(error)) from error
            self._checked[flag] = self._flags[flag]
            # A refusal writes its trace too, and may come before the options are known.
            named = {key: self._flags[name] for name, key in _HOST_FILES.items() if name in self._flags}
            self.protect_files_of(Options(**named))
        if sys.stdout is None:
            raise bad_usage("Standard output is closed.")

    def add_trace(self, path: Path, program: Path) -> None:
        """Takes the file that a run plan names for the trace, as if `--trace-out` had named it."""
        self._flags = {**self._flags, "the plan's `air`": program, "--trace-out": path}
        self.check()

    def protect_files_of(self, options: Options) -> None:
        """Refuses an output that is a file which the run uses. A plan or the journal may be what names it."""
        clashes = [
            (flag, what)
            for used, what, may_be_ledger in (_files_of(options) if self._checked else ())
            for flag, path in self._checked.items()
            if is_same_file(path, used)
            and not is_stream(path)
            and not (may_be_ledger and _WRITTEN[flag] == "ledger")
        ]
        for flag, _ in clashes:
            self._checked.pop(flag, None)
        for flag, what in clashes:
            raise bad_usage(f"{flag} would overwrite {self._flags[flag]}, which is {what}.")

    def _check_alone(self, flag: str) -> None:
        """Refuses two flags that name one file, except that a new checkpoint may replace the resumed one."""
        path, resumed = self._flags[flag], checkpoint_to_resume(self._flags)
        for other, named in self._flags.items():
            is_renewal = flag in _CHECKPOINTS and (other in _CHECKPOINTS or named is resumed)
            is_same = other != flag and isinstance(named, Path) and is_same_file(named, path)
            if is_same and not is_renewal and not is_stream(path):
                raise InputError(f"{flag} and {other} name the same file.")

    @property
    def prints_messages_at_once(self) -> bool:
        """Whether each `show` is printed as it happens, to come before the next question."""
        return self.mode == "show" and is_terminal(sys.stdout)

    def print_message(self, text: str) -> None:
        self._messages_printed += 1
        self.print(_message_line(text))

    def print(self, text: str) -> None:
        if not text or sys.stdout is None:
            return
        try:
            write_output(text)
        except (Refusal, BrokenPipeError) as error:
            # A reader that has left, as `head` does, has all that it wanted.
            self.errors += [error.message] if isinstance(error, Refusal) else []
            # Python would try the rest of its buffer again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def write(self, outcome: Outcome, store: Store | None) -> None:
        if path := self._checked.get("--trace-out"):
            with self._attempt(path):
                write_file(path, indented(outcome.result["trace"]))
        if path := self._checked.get("--trace-store"):
            with self._attempt(path):
                store_trace(path, outcome.result["trace"])
        if store and outcome.generation is not None and outcome.status == "stopped":
            for path in filter(None, map(self._checked.get, _CHECKPOINTS)):
                with self._attempt(path):
                    write_private_file(
                        path,
                        indented(checkpoint_of(store, outcome.run_id, outcome.generation, outcome.waits)),
                    )
        if self.mode == "run-summary":
            self.print(indented(run_summary(outcome, self._checked.get("--trace-out"))))
        else:
            self.print(_printed(outcome, self.mode, self._messages_printed))

    @contextmanager
    def _attempt(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            self.errors.append(f"{path} cannot be written: {getattr(error, 'strerror', None) or error}.")


def _files_of(options: Options) -> Iterator[tuple[Path, str, bool]]:
    """Yields each file that a run uses, with what it is and whether a ledger's flag may name it."""
    for path, what in (
        (options.manifest, "manifest"),
        (options.secrets, "secrets profile"),
        (options.resource_bindings, "resource bindings"),
        *((path, "resource bindings") for path in options.more_resource_bindings),
        (options.provider, "provider"),
        (options.approval_host, "approval host"),
    ):
        if path:
            yield path, f"the run's {what}", False
    for ledger in filter(None, (options.effect_journal, options.trigger_state)):
        for suffix in ("", "-journal"):
            yield Path(f"{ledger}{suffix}"), "a ledger of the run", not suffix
    if profile := options.secrets:
        for record in json_values.members_at(_json_or_none(profile), "secrets").values():
            if name := json_values.string_at(record, "path"):
                yield profile.parent / name, f"a file of secrets that {profile.name} names", False
    if manifest := options.manifest:
        for ref, binding in json_values.members_at(_json_or_none(manifest), "bindings").items():
            cwd = json_values.string_at(binding, "handler", "cwd")
            folder = (options.folder or Path()) if cwd is None else manifest.parent / cwd
            arguments = (word for _, word in json_values.strings_at(binding, "handler", "args"))
            for word in (json_values.string_at(binding, "handler", "command") or "", *arguments):
                if os.path.isfile(folder / word):
                    yield folder / word, f"a file of the handler of `{ref}`", True


def _json_or_none(path: Path) -> object:
    # Admission reports a file that cannot be read. A pipe can be read only once, so only admission reads it.
    try:
        return read_json(path) if os.path.isfile(path) and not is_stream(path) else None
    except InputError:
        return None


def _message_line(text: str) -> str:
    # A pipe gets the text as it is.
    if is_terminal(sys.stdout):
        text = "\n".join("\t".join(map(visible, line.split("\t"))) for line in text.split("\n"))
    return f"{text}\n"


def _printed(outcome: Outcome, mode: str, messages_printed: int) -> str:
    result = outcome.result
    if mode in ("json", "trace"):
        return indented(result if mode == "json" else result["trace"])
    if was_refused(outcome):
        return ""
    if mode == "result":
        return indented(result["result"])
    shown = "".join(_message_line(message["text"]) for message in result["messages"][messages_printed:])
    if mode == "show":
        return shown
    sections = {"show": shown, "result": indented(result["result"]), "trace": indented(result["trace"])}
    return "\n".join(f"[{title}]\n{text}" for title, text in sections.items() if text)
