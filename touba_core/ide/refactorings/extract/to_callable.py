"""Extracts statements to a function if pure, to a strategy if they call an agent, or else to a skill."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Span
from touba_core.ide.edits import INDENT, Change, Edit, add_declaration, edited_text, joined, replacement
from touba_core.ide.quick_fixes.site import EditSite, stem_for, visible_locals
from touba_core.ide.quick_fixes.trial import Importer
from touba_core.ide.refactorings import control_flow as flow
from touba_core.ide.refactorings.extract.names import capitalized, declaration_name, local_name
from touba_core.ide.refactorings.extract.obstacles import inferred_entries, obstacles
from touba_core.ide.refactorings.extract.selection import Selection, callee, selected_statements
from touba_core.ide.refactorings.finishing import declared_at, finished
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.passed_by_name import read_too_soon, unset_parameters
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.project.layout import PROJECT_FILE
from touba_core.semantics.types import BOOLEAN, Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES

_Kind = Literal["function", "skill", "strategy"]
# The most results whose names are joined into the name of their record.
_MAX_NAMED_FIELDS = 3


@dataclass(frozen=True)
class _Ending:
    """What the new declaration gives, and what its caller does with that."""

    # The locals that it gives: one as it is, and several in a record.
    results: Mapping[str, Type] = field(default_factory=dict)
    # What it gives if there are no such locals. It must declare something in order to be called.
    type: Type = BOOLEAN
    # The caller's next statement, if the selection ended every path.
    then: Literal["give the result", "give", "stop"] | None = None
    # The call whose unnamed result is the last of `results`.
    unnamed: tree.Call | None = None


def to_callable(site: EditSite, at: Span, folders: Sequence[Path]) -> Iterator[Refactoring]:
    s = selected_statements(site, at)
    if s is None or has_errors(site.item) or (len(s.nodes) == 1 and flow.is_terminal(s.statements)):
        return
    kind = _kind(s)
    title = f"Extract to a {kind}"
    if agents := list(dict.fromkeys(one.ref.name for one in s.callees if one.ref.kind == "agent")):
        title += f", and add a `callable_by` for it to {listing(agents)}"
    try:
        for reason in obstacles(s):
            raise RefactoringError(reason)
        ending = _ending(s)
        importer = _importer(s, ending)
    except RefactoringError as error:
        yield disabled(title, "refactor.extract", str(error))
    else:
        build = partial(_extracted, s, kind, ending, importer, folders)
        yield Refactoring(title, "refactor.extract", build, search=partial(_check_callers, s, folders))


def _check_callers(s: Selection, folders: Sequence[Path]) -> None:
    """Refuses to pass on a parameter that a caller in any module leaves unset."""
    for reason in read_too_soon(unset_parameters(s.site, folders), s.inputs):
        raise RefactoringError(reason)


def _kind(s: Selection) -> _Kind:
    called = {target.ref.kind for target in s.callees}
    if "agent" in called:
        return "strategy"
    has_effect = any(isinstance(node, tree.Interaction | tree.Approval | tree.Parallel) for node in s.nodes)
    return "skill" if has_effect or called - {"function"} else "function"


def _ending(s: Selection) -> _Ending:
    if flow.is_terminal(s.statements):
        return _ending_of_tail(s)
    if not flow.last_value_is_result(s.site, s.statements[-1], is_after=True):
        return _Ending(s.outputs)
    producers = (one for one in reversed(s.statements) if any(map(flow.produces_value, flow.nodes_in([one]))))
    last = next(producers, None)
    if last and (local := flow.declared_by(last, s.facts)) and local.name.text not in UNREADABLE_NAMES:
        return _Ending({**s.outputs, local.name.text: local.type})
    if isinstance(last, tree.Call) and not last.first(tree.Into):
        target = callee(s.site, last)
        visible = visible_locals(s.site, Span(last.start, last.start))
        # With an `into`, a bare call has to name its arguments.
        if (
            target
            and target.type
            and (
                last.clauses
                or all(p.name in visible and visible[p.name].fits(p.type) for p in target.parameters)
            )
        ):
            name = local_name(s.site, stem_for(target.type, "result"))
            return _Ending({**s.outputs, name: target.type}, unnamed=last)
    raise RefactoringError(flow.implicit_result_reason(s.site, "the new call"))


def _ending_of_tail(s: Selection) -> _Ending:
    gives = [node for node in s.nodes if isinstance(node, tree.Give)]
    if not gives:
        return _Ending(then="stop")
    if s.owner.type:
        return _Ending(type=s.owner.type, then="give the result")
    given, *others = {give.value and s.site.type_of(give.value) for give in gives}
    if others:
        raise RefactoringError(
            f"`{s.owner.ref.name}` has no `gives`, and these `give` statements do not agree on a type, "
            "which the new declaration needs."
        )
    return _Ending(type=given, then="give the result") if given else _Ending(then="give")


def _importer(s: Selection, ending: _Ending) -> Importer:
    """Collects the imports of the types that the new signature names."""
    importer = Importer(s.site)
    results = ending.results or {"": ending.type}
    for name, of_type in (*s.inputs.items(), *results.items()):
        if importer.type(of_type) is None:
            holder = f"`{name}`" if name else "the result"
            raise RefactoringError(
                f"The type of {holder}, `{of_type.qualified}`, cannot be named in this module: "
                "its name is taken, or it cannot be imported."
            )
    return importer


def _extracted(
    s: Selection, kind: _Kind, ending: _Ending, importer: Importer, folders: Sequence[Path]
) -> Result:
    site, snapshot, path = s.site, s.site.snapshot, s.site.item.path
    _check_callers(s, folders)
    name = declaration_name(importer, f"New{kind.capitalize()}")
    record = _record_name(importer, name, ending) if len(ending.results) > 1 else None
    lines = s.lines()
    start, last = site.file.line(lines[-1])
    moved = FileSpan(path, site.file.line(lines[0])[0], start + len(last))
    indent = site.indent_at(s.span.start)
    call = "\n".join(indent + line for line in _call(s, name, record, ending))
    declaration = "\n".join(_declaration(s, kind, name, record, ending, _body(s, moved, ending)))
    added = add_declaration(snapshot, site.item, declaration)
    # Selected comments may lie below the end of the item.
    if added.span.start < moved.end:
        added = added._replace(span=FileSpan(path, moved.end, moved.end))
    change = finished(
        snapshot,
        Change(joined([replacement(snapshot, moved, call), added])),
        folders,
        imports={path: importer.imported},
        through=Ref(kind, s.owner.ref.module, name),
    )
    note = (
        f"`{PROJECT_FILE}` names no entry, so every strategy is one. `touba verify` and `touba authority` "
        f"now start at `{name}` too. To prevent that, list the others in `entrypoints`."
    )
    return Result(change, declared_at(snapshot, change, path, name), [note] if inferred_entries(s) else [])


def _record_name(importer: Importer, callable_name: str, ending: _Ending) -> str:
    """Such as `FeeAndTotal`, which stays true when the author renames the new declaration."""
    words = list(filter(None, map(capitalized, ending.results)))
    stem = "And".join(words) if 1 < len(words) <= _MAX_NAMED_FIELDS else f"{callable_name}Result"
    return declaration_name(importer, stem, [callable_name])


def _call(s: Selection, name: str, record: str | None, ending: _Ending) -> Iterator[str]:
    """The lines that take the place of the statements."""
    yield name
    yield from (f"{INDENT}with {parameter} as {parameter}" for parameter in s.inputs)
    if record:
        whole = local_name(s.site, "results", ending.results)
        yield f"{INDENT}into {whole}"
        yield from (
            f"bind {local} as {of_type} = {whole}.{local}" for local, of_type in ending.results.items()
        )
    elif ending.then == "give the result":
        result = local_name(s.site, stem_for(ending.type, "result"))
        yield f"{INDENT}into {result}"
        yield f"give {result}"
    elif ending.then:
        yield ending.then
    else:
        yield from (f"{INDENT}into {local}" for local in s.outputs)


def _declaration(
    s: Selection, kind: _Kind, name: str, record: str | None, ending: _Ending, body: list[str]
) -> Iterator[str]:
    """The lines of the new declaration, without its `uses` and memory scopes."""
    if record:
        yield f"type {record}"
        for local, of_type in ending.results.items():
            yield f"{INDENT}{local} {'are' if of_type.wrappers[:1] == ('List',) else 'is'} {of_type}"
        yield ""
        fields = ", ".join(f"{local} as {local}" for local in ending.results)
        gives, value = record, f"record {record} {{ {fields} }}"
    else:
        value, of_type = next(iter(ending.results.items()), ("true", ending.type))
        gives = str(of_type)
    yield f"{kind} {name}"
    if s.inputs:
        yield f"{INDENT}takes {', '.join(f'{local} as {of_type}' for local, of_type in s.inputs.items())}"
    yield f"{INDENT}gives {gives}"
    yield f"{INDENT}do"
    for line in body if ending.then else [*body, f"give {value}"]:
        yield line and INDENT * 2 + line


def _body(s: Selection, moved: FileSpan, ending: _Ending) -> list[str]:
    """The lines that move, without the indentation of their block."""
    site = s.site
    edits: list[Edit] = []
    if ending.then == "give":
        edits += (site.insert(node.end, " true") for node in s.nodes if isinstance(node, tree.Give))
    if call := ending.unnamed:
        target = callee(site, call)
        names = dict(target.parameters) if target and not call.clauses else {}
        clauses = [*(f"with {name} as {name}" for name in names), f"into {list(ending.results)[-1]}"]
        edits.append(site.add_under(call, call.end, clauses))
    growth = sum(len(edit.text) for edit in edits)
    text = edited_text(site.file, edits)[moved.start : moved.end + growth]
    depth = len(site.indent_at(s.span.start))
    # A comment may be indented less than its block.
    return [(line[:depth].lstrip() + line[depth:]).rstrip("\r") for line in text.split("\n")]
