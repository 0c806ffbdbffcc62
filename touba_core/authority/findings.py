"""The `Finding` that every analysis over AIR yields, and helpers that quote names in its text."""

from __future__ import annotations

import json
from enum import auto
from pathlib import Path
from typing import Any, Literal, NamedTuple

from touba_core.air.model import SourceRef
from touba_core.base.codes import Code
from touba_core.base.diagnostic import shortened
from touba_core.base.paths import portable_path
from touba_core.base.refs import name_of, ref_kind, without_kind

ChangeKind = Literal[
    "tool", "agent", "capability", "secret", "memory", "caller", "approval", "limit", "trigger",
    "binding", "grant", "constraint", "handler", "write", "entry", "rule", "file",
    "rename", "prose", "comment", "code",
]  # fmt: skip
_MAX_QUOTE_LENGTH = 400


class ChangeCode(Code):
    """The codes of findings that compare two versions of a program or a manifest."""

    AuthorityGained = auto()
    AuthorityLost = auto()
    # A change that is listed for the reader, and is neither of those.
    AuthorityNote = auto()


class Witness(NamedTuple):
    """A scenario that the runtime has played, and in which something that was found happens."""

    # Its JSON text, in which the paths of the two files below are only their names.
    scenario: str
    source: Path
    manifest: Path | None
    # The run in words, a line for each step. They quote authors' text as it is.
    steps: tuple[str, ...] = ()

    def saved_in(self, folder: Path) -> dict[str, Any]:
        """The scenario as a file in `folder` must have it."""
        files = {"program": self.source, "manifest": self.manifest}
        paths = {key: portable_path(path, folder) for key, path in files.items() if path}
        return dict(json.loads(self.scenario)) | paths


class Finding(NamedTuple):
    """One fact that an analysis has found about a declaration, a module or the manifest."""

    code: Code
    # The ref of a declaration or a module, or `manifest`.
    subject: str
    # What follows the subject's name, such as "now reaches the tool `Pay`". Use `quoted` for authors' text.
    text: str
    help: str | None = None
    # The statement of the subject that it is about. None means the subject as a whole.
    source_ref: SourceRef | None = None
    # A tool or an agent. The subject's route to it is shown as the explanation.
    target: str | None = None
    # What has changed. Only a finding with a `ChangeCode` has one.
    kind: ChangeKind | None = None
    witness: Witness | None = None
    # The declaration that has the statement at `source_ref`, if that is not the subject.
    owner: str | None = None

    @property
    def message(self) -> str:
        return f"{named(self.subject)} {self.text}"

    @property
    def is_gain(self) -> bool:
        return self.code is ChangeCode.AuthorityGained


def quoted(text: object) -> str:
    """Makes a Markdown code span of an author's text. A backtick in it is replaced by a look-alike."""
    return f"`{shortened(str(text), _MAX_QUOTE_LENGTH).replace('`', chr(0x2CB)) or ' '}`"


def named(ref: str) -> str:
    """Quotes the name of a declaration or a module, given its ref."""
    return quoted(without_kind(ref) if ref_kind(ref) == "module" else name_of(ref))
