"""Keeps the node ids in saved answers right, and checks the JSON that names a new or inlined declaration."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from touba_core.base.refs import NODE_ID_PATTERN, REF_PATTERN, Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import Edit
from touba_core.ide.navigation.references import loads, text_of
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.refactorings.steps import Pair, Step
from touba_core.ide.rename.preconditions import place
from touba_core.manifest.file_kinds import json_kind
from touba_core.manifest.json_data import data_test
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.project.discovery import files_under, project_roots
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, program_of

# An approval's or an interaction's ref has its graph and then its node.
_NODE_IN_GRAPH = re.compile(rf"graph:{REF_PATTERN.pattern}:(?P<node>{NODE_ID_PATTERN.pattern})", re.ASCII)
# In bytes. A larger file is data, AIR or a trace.
_MAX_SIZE = 256 * 1024


def check_not_named(
    draft: Draft, files: Iterable[HostFile], ref: Ref, home: Path, *, is_new: bool, is_gone: bool
) -> None:
    """Refuses to extract or inline a declaration if a JSON file would then mean something else by its ref."""
    snapshot = draft.before if is_new else draft.after
    for file in files:
        text = text_of(snapshot, file.path)
        found = [one for one in REF_PATTERN.finditer(text) if one[0] == str(ref)]
        if found:
            is_data = data_test(file.kind, text)
            found = [one for one in found if not is_data(one.start())]
        if found and file.kind == "scenario":
            program, root = program_of(draft.before, file), parse_json(text)
            expected = root and root.get("expect")
            if not (program and loads(program, home)):
                continue
            if expected and not is_new and any(expected.start < one.start() < expected.end for one in found):
                where = place(snapshot, FileSpan(file.path, *found[-1].span()))
                raise RefactoringError(f"The scenario at {where} counts the calls of `{ref.name}`.")
        if found and (is_new or is_gone):
            where = place(snapshot, FileSpan(file.path, *found[0].span()))
            outcome = "would start to refer to the new" if is_new else "names this"
            raise RefactoringError(f"`{ref}` at {where} {outcome} {ref.kind}. Change that file first.")


def node_id_edits(draft: Draft, pairs: Sequence[Pair]) -> Iterator[Edit]:
    """Follows the statements that files for `--human-decisions` and `--user-inputs` name by their nodes.

    A node is numbered by its position, so a stale id could give a saved decision to another approval.
    """
    owners = {str(pair.old.owner) for pair in pairs}
    for path in _answer_files(draft) if pairs else ():
        text = text_of(draft.before, path)
        root = parse_json(text)
        for string in root.strings() if root else ():
            found = _NODE_IN_GRAPH.search(string.written)
            if found and found["owner"] in owners:
                new_ids = _followed(
                    found["node"], [one for one in pairs if str(one.old.owner) == found["owner"]]
                )
                if new_ids and new_ids != [found[0]]:
                    yield _with_ids(draft.before, path, string, found, new_ids)


def _answer_files(draft: Draft) -> Iterator[Path]:
    """The project's JSON files that hold a node's id and are not Touba's own, such as AIR and traces."""
    snapshot, files = draft.before, draft.before.files
    roots = project_roots(snapshot, [path for path in draft.sources if not draft.is_created(path)])
    for path in files_under(snapshot, roots, ".json").paths:
        is_small = path in files.buffers or ((stamp := files.disk[path].stamp) and stamp.size <= _MAX_SIZE)
        text = text_of(snapshot, path) if is_small and path not in draft.texts else ""
        if NODE_ID_PATTERN.search(text) and not json_kind(path.name, text):
            yield path


def _followed(node_id: str, pairs: list[Pair]) -> list[str]:
    """The graph and node of each statement that this node's has become."""
    found = (new for old, new in pairs if _node_id(old) == node_id)
    return list(dict.fromkeys(f"graph:{new.owner}:{new_id}" for new in found if (new_id := _node_id(new))))


def _node_id(step: Step) -> str | None:
    # Imported here because it loads the compiler and the runtime.
    from touba_core.runner.scenarios.preparation import statements_of

    program = step.body.program
    spans = {} if program.errors else statements_of(program).spans
    return next((one for one, at in spans.items() if FileOffset(at.path, at.start) == step.start), None)


def _with_ids(snapshot: Snapshot, path: Path, string: JsonNode, old: re.Match[str], ids: list[str]) -> Edit:
    """Replaces an id. A statement that now has several copies gets its answer once for each."""
    text, parent = text_of(snapshot, path), string.parent
    value = parent.members.get(string.string or "") if parent else None
    end = value.end if value and value.key and value.key.start == string.start else string.end
    if end == string.end and ids[1:]:
        where = place(snapshot, FileSpan(path, string.start, end))
        raise RefactoringError(f"The id at {where} names a statement of which there would be several.")
    indent = text[text.rfind("\n", 0, string.start) + 1 : string.start]
    gap = ", " if indent.strip() else f",\n{indent}"
    copies = (text[string.start : end].replace(old[0], new, 1) for new in ids)
    return Edit(FileSpan(path, string.start, end), gap.join(copies))
