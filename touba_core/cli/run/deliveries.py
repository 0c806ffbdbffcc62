"""Standard output and the files of a run. Once it has run, one that fails does not keep back the others."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from touba_core.cli.json_text import InputError, indented, read_json
from touba_core.cli.messages import is_terminal
from touba_core.cli.out_files import Output, check_writable, is_same_file, is_stream, write_file
from touba_core.cli.run.checkpoints import write_checkpoint
from touba_core.cli.run.flags import Flags, checkpoint_to_resume
from touba_core.cli.run.output import message_line, printed
from touba_core.cli.run.refusals import bad_usage
from touba_core.cli.streams import Refusal, write_output
from touba_core.manifest import json_values
from touba_core.runtime.options import Options
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.state.journal import JournalError
from touba_core.runtime.state.store import Store

_CHECKPOINTS = ("--human-checkpoint-out", "--parallel-checkpoint-out")
_WRITTEN: dict[str, Output] = {
    "--trace-out": "report",
    "--human-checkpoint-out": "checkpoint",
    "--parallel-checkpoint-out": "checkpoint",
    "--effect-journal": "ledger",
    "--state": "ledger",
}
_HOST_FILES = {"--manifest": "manifest", "--secrets": "secrets"}


class Deliveries:
    def __init__(self, flags: Flags) -> None:
        self.mode: str = flags.get("--output", "show")
        self.faults: list[str] = []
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
        """Only a checkpoint may take the place of another."""
        path, resumed = self._flags[flag], checkpoint_to_resume(self._flags)
        for other, named in self._flags.items():
            is_renewal = flag in _CHECKPOINTS and (other in _CHECKPOINTS or named is resumed)
            is_same = other != flag and isinstance(named, Path) and is_same_file(named, path)
            if is_same and not is_renewal and not is_stream(path):
                raise InputError(f"{flag} and {other} name the same file.")

    @property
    def prints_messages_at_once(self) -> bool:
        """In a terminal, a message must come before the question that follows it, and not a second time."""
        return self.mode == "show" and is_terminal(sys.stdout)

    def print_message(self, text: str) -> None:
        self._messages_printed += 1
        self.print(message_line(text))

    def print(self, text: str) -> None:
        if not text or sys.stdout is None:
            return
        try:
            write_output(text)
        except (Refusal, BrokenPipeError) as error:
            # A reader that has left, as `head` does, has all that it wanted.
            self.faults += [error.message] if isinstance(error, Refusal) else []
            # Python would try the rest of its buffer again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def deliver(self, outcome: Outcome, store: Store | None) -> None:
        if path := self._checked.get("--trace-out"):
            with self._attempt(path):
                write_file(path, indented(outcome.result["trace"]))
        if store and outcome.generation is not None and outcome.status == "stopped":
            for path in filter(None, map(self._checked.get, _CHECKPOINTS)):
                with self._attempt(path):
                    write_checkpoint(path, store, outcome.run_id, outcome.generation)
        self.print(printed(outcome, self.mode, self._messages_printed))

    @contextmanager
    def _attempt(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, JournalError) as error:
            self.faults.append(f"{path} cannot be written: {getattr(error, 'strerror', None) or error}.")


def _files_of(options: Options) -> Iterator[tuple[Path, str, bool]]:
    """Each file that a run uses, with what it is and whether a ledger's flag may name it."""
    for path, what in (
        (options.manifest, "manifest"),
        (options.secrets, "secrets profile"),
        (options.resource_bindings, "resource bindings"),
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
    """Admission reports a file that cannot be read. A pipe can be read only once, so it is left to that."""
    try:
        return read_json(path) if os.path.isfile(path) and not is_stream(path) else None
    except InputError:
        return None
