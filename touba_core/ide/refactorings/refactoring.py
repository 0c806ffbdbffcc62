"""A refactoring as it is offered, and its result once it is chosen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn

from touba_core.base.spans import FileOffset
from touba_core.ide.edits import Change

RefactoringKind = Literal["refactor.extract", "refactor.inline", "refactor.move"]


class RefactoringError(Exception):
    """The refactoring would change what the program does, or break it. The message tells the author why."""


class TooSlowError(RefactoringError):
    """Working out the edit was given up, so trying another form of it would only block the editor again."""


class Result(NamedTuple):
    change: Change
    # The start of a name that was made up, in the text after the change. The editor offers to rename it.
    new_name: FileOffset | None = None
    # What the author still has to do by hand, such as a handler's line with an old ref.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Refactoring:
    """A code action whose edit is worked out only when it is chosen, since editors ask at every selection."""

    title: str
    kind: RefactoringKind
    # It raises `RefactoringError` for an obstacle that only a search of the whole project finds.
    build: Callable[[], Result]
    # Why it cannot be chosen.
    disabled: str | None = None
    # Where a move goes. An editor that can ask for the module shows one action in place of all that have it.
    module: str | None = None
    # Some editors do not let a server create files.
    creates_file: bool = False
    # Looks for an obstacle in the rest of the project, and raises it as `build` would. It is much less work.
    search: Callable[[], object] | None = None


def disabled(title: str, kind: RefactoringKind, reason: str) -> Refactoring:
    def refuse() -> NoReturn:
        raise RefactoringError(reason)

    return Refactoring(title, kind, refuse, reason)
