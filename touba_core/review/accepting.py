"""The comments that accept a finding: `# touba: accept CODE because REASON`.

One stands at the end of a statement's first line, or on a line just above it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Code, VerifyError, Warn
from touba_core.base.diagnostic import listing, shortened
from touba_core.base.spans import FileSpan
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.program import Report
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

ACCEPTABLE = (
    Warn.ArgumentNotApproved,
    Warn.ModelControlsWrite,
    Warn.RuntimeFailurePossible,
    Warn.BranchNeverTaken,
)
# The reason that an editor's action writes. It accepts nothing until the author has replaced it.
REASON_PLACEHOLDER = "<reason>"

_FORM = "Write `# touba: accept CODE because REASON`."
_COMMENT = re.compile(r"#[^\r\n]*")
_MARK = re.compile(r"touba[ \t:]++(?:acc?ep|allow|ignore|disable|suppress)", re.IGNORECASE)
# Any comment that was probably meant as one, so that a near miss is reported and not ignored.
_ATTEMPT = re.compile(rf"#+\s*(?:{_MARK.pattern})", re.IGNORECASE)
_WELL_FORMED = re.compile(r"#\s*touba:\s*accept\s+(?P<code>\w+)(?:\s+because\b(?P<reason>.*))?")


class AcceptComment(NamedTuple):
    span: FileSpan
    code: Code
    reason: str
    # The name of the declaration that holds the statement.
    owner: str
    # The statement's first line: its number, counted from 1, and its code without any comment.
    line: int
    statement: str


class AcceptComments(NamedTuple):
    valid: list[AcceptComment]
    # A warning for each comment that looks like one and accepts nothing.
    malformed: list[Report]


def accept_comments(path: Path, file: SourceFile) -> AcceptComments:
    """Lists the comments of a file that accept a finding, in order."""
    found = AcceptComments([], [])
    comments = dict(_comments(path, file)) if _MARK.search(file.text) else {}
    for line, span in comments.items():
        if _ATTEMPT.match(file.text, span.start, span.end):
            read = _read(file, span, line, comments)
            if isinstance(read, AcceptComment):
                found.valid.append(read)
            else:
                found.malformed.append(read)
    return found


def accepted_code(comment: str) -> Code | None:
    """The code of the finding that a comment's text names, if it has the form that accepts one."""
    parts = _WELL_FORMED.fullmatch(comment.strip())
    return next((code for code in ACCEPTABLE if parts and code == parts["code"]), None)


def accepting_edit(path: Path, file: SourceFile, offset: int, code: Code) -> tuple[FileSpan, str]:
    """Builds the insertion that puts a comment above the line at `offset`. The author adds the reason."""
    start, text = file.line(file.line_start(offset)[0])
    indent = text[: len(text) - len(text.lstrip(" \t"))]
    line_break = "\r\n" if "\r\n" in file.text else "\n"
    comment = f"{indent}# touba: accept {code} because {REASON_PLACEHOLDER}{line_break}"
    return FileSpan(path, start, start), comment


def unused(comment: AcceptComment) -> Report:
    message = f"This comment accepts `{comment.code}`, but line {comment.line} has no such finding."
    help = "Remove it, or it will hide a finding that a later change brings."
    return Report(comment.span, Warn.AcceptCommentUnused, message, help)


def _comments(path: Path, file: SourceFile) -> Iterator[tuple[int, FileSpan]]:
    """Yields each comment with its line. They are read from the tree, since a string may hold a `#`."""
    for offset, chunk in zip(file.offsets, file.chunks, strict=False):
        for leaf in chunk.leaves:
            for found in _COMMENT.finditer(leaf.prefix):
                start = offset + leaf.start - len(leaf.prefix) + found.start()
                yield file.line_start(start)[0], FileSpan(path, start, start + len(found[0].rstrip()))


def _read(
    file: SourceFile, span: FileSpan, line: int, comments: dict[int, FileSpan]
) -> AcceptComment | Report:
    def invalid(message: str, help: str | None = _FORM) -> Report:
        return Report(span, Warn.AcceptCommentInvalid, message, help)

    def code_on(number: int) -> str:
        start, text = file.line(number)
        return (text[: comments[number].start - start] if number in comments else text).strip("\ufeff \t")

    parts = _WELL_FORMED.fullmatch(file.text, span.start, span.end)
    if parts is None:
        return invalid("This comment does not have the form that accepts a finding, so it accepts nothing.")
    if parts["code"] in list(VerifyError):
        return invalid(
            "A comment cannot accept a broken or undecided rule.", "Change the program or the rule."
        )
    code = accepted_code(parts[0])
    if code is None:
        help = did_you_mean(nearest(parts["code"], ACCEPTABLE)) or f"The findings are {listing(ACCEPTABLE)}."
        return invalid(f"`{shortened(parts['code'])}` is not the code of a finding.", help)
    reason = (parts["reason"] or "").strip()
    if reason == REASON_PLACEHOLDER or not any(map(str.isalnum, reason)):
        return invalid("This comment gives no reason, so it accepts nothing.", "Say why after `because`.")
    # The reason may go on in further comment lines, and another finding may be accepted there.
    while line in comments and not code_on(line):
        line += 1
    item = file.chunks[file.index_at(file.line(line)[0])].item
    if not (code_on(line) and isinstance(item, tree.Declaration)):
        help = "Put it at the end of the statement's first line, or on the line above."
        return invalid("No statement follows this comment, so it accepts nothing.", help)
    return AcceptComment(span, code, reason, item.name.text, line + 1, code_on(line))
