"""Standard output and the files of a run. Once it has run, one that fails does not keep back the others."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from touba_core.cli.json_text import InputError, indented
from touba_core.cli.messages import is_terminal
from touba_core.cli.out_files import check_writable, is_stream, write_file
from touba_core.cli.run.checkpoints import write_checkpoint
from touba_core.cli.run.flags import Flags, checkpoint_to_resume
from touba_core.cli.run.output import message_line, printed
from touba_core.cli.run.refusals import bad_usage
from touba_core.cli.streams import Refusal, write_output
from touba_core.project.disk import real_path
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.state.journal import JournalError
from touba_core.runtime.state.store import Store

_CHECKPOINTS = ("--human-checkpoint-out", "--parallel-checkpoint-out")
_WRITTEN = ("--trace-out", *_CHECKPOINTS, "--effect-journal", "--state")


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
                check_writable(self._flags[flag], flag)
                self._check_alone(flag)
            except InputError as error:
                raise bad_usage(str(error)) from error
            self._checked[flag] = self._flags[flag]
        if sys.stdout is None:
            raise bad_usage("Standard output is closed.")

    def _check_alone(self, flag: str) -> None:
        """Only a checkpoint may take the place of another."""
        path, resumed = self._flags[flag], checkpoint_to_resume(self._flags)
        for other, named in self._flags.items():
            is_renewal = flag in _CHECKPOINTS and (other in _CHECKPOINTS or named is resumed)
            is_same = other != flag and isinstance(named, Path) and real_path(named) == real_path(path)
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
