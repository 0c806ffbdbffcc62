"""Joins a run to the terminal: what is shown as it happens, and which waits are asked about."""

from __future__ import annotations

import sys
from collections.abc import Callable

from touba_core.cli.messages import is_terminal, say
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.keyboard import Keyboard, is_attended
from touba_core.cli.run.places import Sources
from touba_core.cli.run.progress import Progress
from touba_core.cli.run.prompts import Prompts
from touba_core.cli.run.waits import show_wait
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Wait
from touba_core.runtime.values import Value


def lacks_approval_host(wait: Wait, options: Options) -> bool:
    return wait.kind == "approval" and wait.context["needs_evidence"] and not options.approval_host


class Attendant:
    def __init__(self, flags: Flags, options: Options, sources: Sources, *, is_resumed: bool) -> None:
        self._options = options
        self._sources = sources
        self._asks_all = is_attended() and flags.keys().isdisjoint({"--no-prompt", "--cancel-on-pause"})
        # This flag reads prepared answers too. Without it, a line typed before its question is dropped.
        self._reads_lines_in_order = "--interactive-user-inputs" in flags
        self._asks_questions = self._asks_all or self._reads_lines_in_order
        self._progress = Progress(is_rehearsal=options.rehearse, is_resumed=is_resumed)
        self._keyboard = Keyboard()
        self._is_left = False
        self.shown_waits: set[str] = set()

    def attend(self, controls: Controls, print_message: Callable[[str], None] | None) -> None:
        if is_terminal(sys.stderr):
            controls.on_event = self._progress.on_event
            controls.on_message = print_message or self._progress.on_message
        else:
            controls.on_event = self._progress.on_notice
        if self._asks_questions:
            controls.on_wait = self._ask

    async def _ask(self, wait: Wait) -> Value:
        # A decision that nobody can attest would fail the run, where a pause lets it go on with a host.
        if (
            self._is_left
            or not (self._asks_all or wait.kind == "question")
            or lacks_approval_host(wait, self._options)
        ):
            return None
        with self._progress.held():
            if wait.kind == "approval" or (wait.kind == "question" and not self._reads_lines_in_order):
                self._keyboard.forget_typing()
            if self._asks_all:
                say()
            show_wait(wait, self._sources, is_rehearsal=self._options.rehearse)
            self.shown_waits.add(wait.id)
            answer = await Prompts(self._keyboard, is_rehearsal=self._options.rehearse).answer(wait)
            if self._asks_all:
                say()
        self._is_left = answer is None
        return answer
