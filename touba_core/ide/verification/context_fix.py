"""The fix that adds the arguments of a call to the context of the approvals before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of
from touba_core.base.spans import FileSpan, Span
from touba_core.ide.edits import INDENT, Change, Edit, insertion, joined, unused_name
from touba_core.ide.quick_fixes.site import EditSite, block_of, first_comment_above, holds, item_at, stem_for
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.semantics.types import APPROVAL, BUILTINS, TEXT, Type
from touba_core.syntax import tree

# With these, a value that is computed earlier may fail where a condition used to prevent that.
_DIVISIONS = ("/", "//", "%")
# Each inlined `bind` may name the one before it twice, which doubles the text.
_MAX_LENGTH = 400


class CannotShowError(Exception):
    """The values cannot be added to the context. The message says why, as a sentence."""


class _Value(NamedTuple):
    """An expression as source text."""

    text: str
    type: Type
    # Whether it needs parentheses as an operand.
    is_compound: bool = False

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.is_compound else self.text


class _Rewriter:
    """Writes expressions as they can be read at an earlier offset, by inlining the `bind`s after it.

    With no offset it inlines every `bind`, so that one value has one spelling.
    """

    def __init__(self, site: EditSite, offset: int | None = None) -> None:
        assert site.item.facts is not None
        self._site, self._meanings, self._offset = site, site.item.facts.meanings, offset
        self._sources: dict[object, tree.Expression] = {}
        # The nodes of the expressions that were used.
        self.nodes: list[tree.Node] = []
        for node in tree.descendants(site.item.node):
            if isinstance(node, tree.Bind):
                self._sources[node.name] = node.value
            elif isinstance(node, tree.For | tree.Each):
                self._sources[node.item] = node.collection

    def value(self, source: tree.Expression | Local, fields: Sequence[str] = ()) -> _Value:
        """Writes an expression or a field of it. For the item of a later loop, it writes the whole list."""
        if isinstance(source, Local):
            if not self._is_inlined(source):
                return self._with_fields(_Value(self._name(source), source.type), fields)
            return self.value(self._sources[source.name], fields if source.origin == "bind" else ())
        match node := tree.without_parentheses(source):
            case tree.Name() if isinstance(local := self._meanings.get(node.token), Local):
                return self.value(local, fields)
            case tree.FieldAccess() if not _is_enum_member(node):
                return self.value(node.base, [node.name.text, *fields])
            case tree.Record() | tree.Copy() if fields:
                if given := next((one for one in node.settings if one.name.text == fields[0]), None):
                    return self.value(given.value, fields[1:])
                if isinstance(node, tree.Copy):
                    return self.value(node.base, fields)
        whole = _Value(self._text(node), self._site.type_of(node), isinstance(node, tree.Binary | tree.Not))
        return self._with_fields(whole, fields)

    def shown_by(self, context: tree.Expression) -> Iterator[str]:
        """Yields what a context shows: itself, and the fields, items and holes that it is built from."""
        yield self.value(context).text
        parts: list[tree.Expression] = []
        match node := tree.without_parentheses(context):
            case tree.Name() if isinstance(local := self._meanings.get(node.token), Local):
                parts = [self._sources[local.name]] if local.origin == "bind" else []
            case tree.Record() | tree.Copy():
                parts = [setting.value for setting in node.settings]
            case tree.Template():
                parts = [part.value for part in node.parts if isinstance(part, tree.Hole)]
            case tree.ListLiteral():
                parts = node.elements
            case tree.BuiltinForm() if node.keyword.text == "text":
                parts = node.arguments
        for part in parts:
            yield from self.shown_by(part)

    def _is_inlined(self, local: Local) -> bool:
        if self._offset is None:
            return local.origin == "bind"
        return local.name in self._sources and local.name.start > self._offset

    def _name(self, local: Local) -> str:
        if self._offset is not None and self._offset < local.name.start:
            raise CannotShowError(f"`{local.name.text}` gets its value only after the approval.")
        return local.name.text

    def _text(self, expression: tree.Expression) -> str:
        pieces, done, nodes = [], expression.start, list(tree.descendants(expression))
        self.nodes += nodes
        for name in sorted((one for one in nodes if isinstance(one, tree.Name)), key=lambda one: one.start):
            local = self._meanings.get(name.token)
            # The item of a comprehension is declared inside the expression.
            if isinstance(local, Local) and not holds(expression, local.name):
                is_bind = local.origin == "bind"
                pieces.append(self._site.text(Span(done, name.start)))
                pieces.append(self.value(local).operand if is_bind else self._name(local))
                done = name.end
        text = "".join(pieces) + self._site.text(Span(done, expression.end))
        if len(text) > expression.end - expression.start + _MAX_LENGTH:
            raise CannotShowError("The value is computed after the approval, in too many steps to repeat.")
        return text

    def _with_fields(self, value: _Value, fields: Sequence[str]) -> _Value:
        for name in fields:
            record = value.type.declaration and self._site.environment.symbol(value.type.declaration)
            if not (record and name in record.fields):
                # As for an optional or an approval, the whole shows its parts.
                break
            value = _Value(f"{value.operand}.{name}", record.fields[name].type)
        return value


class ContextFix:
    """What each approval before a call lacks. Creating one raises `CannotShowError` if there is no fix.

    `call` and `approval` lie in the first lines of their statements. `paths` are as in a rule's `shown`.
    """

    def __init__(
        self, snapshot: Snapshot, call: FileSpan, approval: FileSpan, tool: str, paths: Sequence[str]
    ) -> None:
        program = snapshot.program(call.path)
        if program.errors:
            raise CannotShowError("The program has errors.")
        self._site = site = EditSite(snapshot, program, item_at(program, call.start))
        self._tool = name_of(tool)
        statement, named = self._statement_at(call), self._statement_at(approval)
        if not isinstance(statement, tree.Call | tree.Parallel) or self._target(statement) != tool:
            raise CannotShowError(f"The arguments of `{self._tool}` are not written in this statement.")
        if not isinstance(named, tree.Approval):
            raise CannotShowError("The approval is in another declaration, which does not have the values.")
        if named.start > statement.start:
            raise CannotShowError("The approval is given in an earlier iteration, before the values exist.")
        self._call = statement
        nodes = tree.descendants(site.item.node)
        earlier = [one for one in nodes if isinstance(one, tree.Approval) and self._may_lead_to_call(one)]
        # A value counts as shown only if every signer sees it.
        self._additions = {
            one: values
            for one in dict.fromkeys([named, *earlier])
            if (values := self._values(one, paths if one is named else self._not_shown(one, paths)))
        }

    def change(self) -> Change:
        """Builds the edits, and checks that they compile. Raises `CannotShowError` if they do not."""
        for may_use_template in (True, False):
            importer, types = Importer(self._site), dict[tuple[str, ...], str]()
            edits = [
                (may_use_template and self._as_template(approval, values))
                or self._as_record(approval, values, importer, types)
                for approval, values in self._additions.items()
            ]
            declared = "".join(
                "\n".join([f"type {name}", *(INDENT + line for line in lines), "\n"])
                for lines, name in types.items()
            )
            if not Trial(self._site, edits, importer.imported, declared).added_errors:
                return Change(joined([*importer.imports(), *self._above(declared), *edits]))
        raise CannotShowError("The context would not compile with these values in it.")

    def _statement_at(self, place: FileSpan) -> tree.Invocation | None:
        item = self._site.item
        start = place.start - item.offset
        is_inside = place.path == item.path and 0 <= start < len(item.chunk.text)
        return self._site.innermost(tree.Invocation, Span(start, start + 1)) if is_inside else None

    def _target(self, call: tree.Call | tree.Parallel) -> str | None:
        symbol = self._site.named((call.target if isinstance(call, tree.Parallel) else call.keyword).text)
        return str(symbol.ref) if symbol else None

    def _may_lead_to_call(self, approval: tree.Approval) -> bool:
        """Whether a run that is granted this approval may go on to the call."""
        if approval.end > self._call.start:
            return False
        for node in reversed(self._site.nodes_around(approval)):
            if holds(node, self._call):
                # The arms of one statement exclude each other.
                return not isinstance(node, tree.If | tree.Match) or self._are_in_else(node, approval)
            block = block_of(node)
            if any(holds(one, approval) for one in block) and isinstance(block[-1], tree.Give | tree.Stop):
                return False
        return False

    def _are_in_else(self, node: tree.If | tree.Match, approval: tree.Approval) -> bool:
        block = block_of(node)
        return all(any(holds(statement, one) for statement in block) for one in (approval, self._call))

    def _argument(self, rewriter: _Rewriter, path: str) -> _Value:
        parameter, *fields = path.split(".")
        facts = self._site.item.facts
        passed = facts.implicit_args.get(self._call.keyword, []) if facts else []
        sources: list[tree.Expression | Local] = [
            *(line.value for line in self._call.every(tree.With) if line.name.text == parameter),
            *(local for local in passed if local.name.text == parameter),
        ]
        if not sources:
            raise CannotShowError(f"The call does not give `{parameter}`.")
        return rewriter.value(sources[0], fields)

    def _not_shown(self, approval: tree.Approval, paths: Sequence[str]) -> list[str]:
        rewriter = _Rewriter(self._site)
        shown = tuple(f"{text}." for text in rewriter.shown_by(_context_of(approval)))
        return [path for path in paths if not f"{self._argument(rewriter, path).text}.".startswith(shown)]

    def _values(self, approval: tree.Approval, paths: Sequence[str]) -> dict[str, _Value]:
        """Writes the arguments as they can be read at an approval, each under a label."""
        rewriter, found = _Rewriter(self._site, approval.start), dict[str, _Value]()
        for path in paths:
            if (value := self._argument(rewriter, path)) not in found.values():
                is_list = "List" in value.type.wrappers and value.text.isidentifier()
                found[unused_name(value.text if is_list else path.rpartition(".")[2], found)] = value
        if any(map(_can_fail, rewriter.nodes)) and self._has_condition_after(approval):
            raise CannotShowError(f"{listing(paths)} may fail if it is computed before the later conditions.")
        return found

    def _has_condition_after(self, approval: tree.Approval) -> bool:
        nodes = tree.descendants(self._site.item.node)
        choices = (one for one in nodes if isinstance(one, tree.If | tree.Match | tree.While))
        return any(approval.end <= one.start < self._call.start for one in choices)

    def _as_template(self, approval: tree.Approval, values: dict[str, _Value]) -> Edit | None:
        """Extends a template, or makes one of a single value, if each value can be a hole."""
        site, context = self._site, _context_of(approval)
        old = _Value(site.text(context), site.type_of(context))
        if not all(self._is_scalar(value.type) for value in (old, *values.values())):
            return None
        # As part of a longer text, a literal would no longer be a value that the signer is shown.
        if isinstance(context, tree.Scalar):
            return None
        start = old.text[:-1] if isinstance(context, tree.Template) else f'f"{_hole(old)}'
        added = ", ".join(f"{label}: {_hole(value)}" for label, value in values.items())
        return site.replace(context, f'{start} ({added})"')

    def _is_scalar(self, of_type: Type) -> bool:
        symbol = of_type.declaration and self._site.environment.symbol(of_type.declaration)
        return symbol.is_enum if symbol else of_type in BUILTINS.values() and of_type != APPROVAL

    def _as_record(
        self,
        approval: tree.Approval,
        values: dict[str, _Value],
        importer: Importer,
        types: dict[tuple[str, ...], str],
    ) -> Edit:
        """Wraps the context in a record. `types` collects the new types' names, by their fields."""
        site, context = self._site, _context_of(approval)
        old = _Value(site.text(context), site.type_of(context))
        stem = old.text if old.text.isidentifier() and old.text.islower() else stem_for(old.type, "summary")
        fields = {unused_name(stem, values): old} | values
        lines = []
        for label, value in fields.items():
            if (written := importer.type(value.type)) is None:
                raise CannotShowError(f"The type `{value.type}` cannot be imported here.")
            lines.append(f"{label} is {written}")
        names = (f"{self._tool}Context{number if number > 1 else ''}" for number in count(1))
        free = next(name for name in names if importer.is_free(name) and name not in types.values())
        settings = ", ".join(f"{label} as {value.text}" for label, value in fields.items())
        return site.replace(context, f"record {types.setdefault(tuple(lines), free)} {{ {settings} }}")

    def _above(self, text: str) -> list[Edit]:
        """Inserts declarations above this one and its comments."""
        site = self._site
        start, _ = site.file.line(first_comment_above(site.file, site.line_number(site.item.node.start)))
        return [insertion(site.snapshot, site.item.path, start, text)] if text else []


def _context_of(approval: tree.Approval) -> tree.Expression:
    return next(line.value for line in approval.every(tree.With) if line.name.text == "context")


def _is_enum_member(node: tree.FieldAccess) -> bool:
    return isinstance(node.base, tree.Name) and node.base.token.kind == "upper"


def _hole(value: _Value) -> str:
    return f"{{{value.text}}}" if value.type == TEXT else f"{{text({value.text})}}"


def _can_fail(node: tree.Node) -> bool:
    if isinstance(node, tree.Binary):
        return node.operator.text in _DIVISIONS
    is_date = isinstance(node, tree.BuiltinForm) and node.keyword.text == "date"
    return is_date or isinstance(node, tree.Record | tree.Copy)
