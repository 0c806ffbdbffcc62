"""Replaces one call of a function or a skill with its body.

Every argument is first bound to its parameter, which plainly keeps the meaning. Those `bind`s are then
inlined where that reads better and is safe.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from touba_core.base.spans import Member, Span
from touba_core.ide.edits import unused_name
from touba_core.ide.quick_fixes.site import EditSite, holds, last_comment_below, visible_locals
from touba_core.ide.refactorings.accepted import accepted_on
from touba_core.ide.refactorings.clauses import Body
from touba_core.ide.refactorings.control_flow import declared_by, guarded_call, is_terminal
from touba_core.ide.refactorings.inline.binds import local_of, without_bind
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft, Replacement, replaced
from touba_core.ide.refactorings.inline.evaluation import (
    may_be_result,
    statements_around,
)
from touba_core.ide.refactorings.inline.substitution import names_needed
from touba_core.ide.refactorings.passed_by_name import read_too_soon
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.refactorings.steps import check_passed_values
from touba_core.semantics import literals
from touba_core.semantics.facts import Local
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES


def check_can_be_inlined(callee: DeclarationDraft) -> None:
    """Refuses a function or skill whose body cannot replace any call."""
    name, symbol = callee.name, callee.symbol
    if any(site.role == "call" and site.target == symbol.ref for site in callee.facts.sites):
        raise RefactoringError(f"`{name}` calls itself.")
    if guarded_call(callee.node):
        raise RefactoringError(f"`{name}` has an `on failure`, which cannot move into its caller.")
    if len(dict(symbol.parameters)) < len(symbol.parameters):
        raise RefactoringError(f"`{name}` has two parameters with the same name.")
    if not is_terminal(callee.body) and _last_value(callee) is None:
        raise RefactoringError(f"`{name}` can end without `give`, so its result has no place in the text.")


def body_lines(callee: DeclarationDraft) -> Span:
    """The lines under `do`. They may end below the draft's text, where indented comments follow it."""
    do = callee.parents[callee.body[0]]
    site = callee.site
    last = last_comment_below(site.file, site.line_number(do.start), site.line_number(do.end))
    return Span(callee.lines(Span(do.start, do.start)).end, site.file.line(last + 1)[0] - site.item.offset)


def has_early_give(callee: DeclarationDraft) -> bool:
    return any(isinstance(node, tree.Give) and node is not callee.body[-1] for node in callee.nodes)


def check_call(draft: DeclarationDraft, call: tree.Call, callee: DeclarationDraft) -> None:
    """Refuses a call that its place in the caller keeps from being inlined. This needs no rewrite."""
    if call is guarded_call(draft.node):
        raise RefactoringError(
            f"The `on failure` of `{draft.name}` guards this call. It would guard other code, or none."
        )
    for accepted in accepted_on(draft.chunk, call):
        raise RefactoringError(
            f"A comment accepts `{accepted.code}` for this call, and would then cover other code. "
            "Extract the argument that it is for to a `bind` first."
        )
    if has_early_give(callee) and _give_of_result(draft, call) is None:
        around = statements_around(draft, call)
        if any(draft.following(one) or isinstance(one, tree.For | tree.While) for one in around):
            raise RefactoringError(
                f"`{callee.name}` has a `give` before its end, which would now leave `{draft.name}`. "
                "It can be inlined only where the caller gives its result at once."
            )


def _give_of_result(draft: DeclarationDraft, call: tree.Call) -> tree.Give | None:
    """The statement directly after a call, if it gives the call's result."""
    give, into = next(iter(draft.following(call)), None), declared_by(call, draft.facts)
    return give if isinstance(give, tree.Give) and into and draft.meaning(give.value) is into else None


def without_call(
    draft: DeclarationDraft,
    call: tree.Call,
    callee: DeclarationDraft,
    comments: Sequence[str] = (),
    *,
    is_tidy: bool = True,
) -> DeclarationDraft:
    """The draft with the callee's body in place of the call, under the call's comments and these."""
    check_call(draft, call, callee)
    expansion = _Expansion(draft, call, callee)
    lines = expansion.replaced_lines
    parts = [*callee.body, *expansion.written_types()]
    after = draft.edited([(lines, expansion.text(comments))], names_needed(draft, callee, parts))
    if after.facts.implicit_args:
        site = draft.site
        old, new = Body(site.program, draft.item), Body(site.program, after.item)
        check_passed_values(old, new, callee.symbol.ref)
    for name in reversed(expansion.optional_binds() if is_tidy else []):
        binds = (node for node in after.nodes if isinstance(node, tree.Bind) and node.start >= lines.start)
        bind = next(b for b in binds if b.name.text == name and after.indent(b) == draft.indent(call))
        if _reads_better_inlined(after, bind):
            # The `bind` stays wherever it is needed.
            with suppress(RefactoringError):
                after = without_bind(after, bind, owns_comments_above=False)
    return after


def _reads_better_inlined(draft: DeclarationDraft, bind: tree.Bind) -> bool:
    """Whether the value is simple, or else would still be written and computed at most once."""
    value = tree.without_parentheses(bind.value)
    while isinstance(value, tree.FieldAccess):
        value = value.base
    reads = draft.reads(local_of(draft, bind))
    if isinstance(value, tree.Name | tree.NoneOf) or literals.literal(value) or not reads:
        return True
    for around in draft.ancestors(reads[0]):
        match around:
            case tree.For(collection=once) | tree.Comprehension(collection=once) if holds(once, reads[0]):
                pass
            case tree.For() | tree.While() | tree.Comprehension() if around.start > bind.start:
                return False
            case tree.With() if isinstance(draft.parents[around], tree.Parallel):
                return False
    return len(reads) == 1


def _last_value(callee: DeclarationDraft) -> Local | None:
    """The local that is the result of a body that runs off its end, if its last statement declares one."""
    local = declared_by(callee.body[-1], callee.facts)
    return local if local and local.type == callee.symbol.type else None


def _indented(text: str, old: str, new: str) -> Iterator[str]:
    for line in text.removesuffix("\n").split("\n") if text else ():
        rest = line.removeprefix(old) if line.startswith(old) else line.lstrip()
        yield new + rest.rstrip() if rest.strip() else ""


@dataclass(frozen=True)
class _Expansion:
    """The text that replaces a call: a `bind` for each argument, the body, and a `bind` for the result."""

    draft: DeclarationDraft
    call: tree.Call
    callee: DeclarationDraft

    @cached_property
    def _into(self) -> Local | None:
        return declared_by(self.call, self.draft.facts)

    @cached_property
    def _final_give(self) -> tree.Give | None:
        last = self.callee.body[-1]
        return last if isinstance(last, tree.Give) else None

    @cached_property
    def _leaves_early(self) -> bool:
        return has_early_give(self.callee)

    @cached_property
    def _next_give(self) -> tree.Give | None:
        """The `give` of the call's result directly after it, if the body's own take its place."""
        is_same_type = self.draft.symbol.type == self.callee.symbol.type
        return _give_of_result(self.draft, self.call) if self._leaves_early or is_same_type else None

    @cached_property
    def _keeps_gives(self) -> bool:
        """Whether the body's `give` statements stay, and so leave the caller."""
        return self._leaves_early or self._next_give is not None

    @cached_property
    def _top_level(self) -> list[Local]:
        return [
            local for statement in self.callee.body if (local := declared_by(statement, self.callee.facts))
        ]

    @cached_property
    def _result_local(self) -> Local | None:
        """The body's local that holds the result, if it can simply take the `into` name."""
        callee, give = self.callee, self._final_give
        if self._keeps_gives or (self._into and self._into.name.text in UNREADABLE_NAMES):
            return None
        local = callee.meaning(give.value) if give else _last_value(callee)
        if not (isinstance(local, Local) and local in self._top_level and local.type == callee.symbol.type):
            return None
        if (
            self._into
            and local.name.text != self._into.name.text
            and local.name.text in callee.taken_by_name()
        ):
            return None
        is_last = local is declared_by(callee.body[-2 if give else -1], callee.facts)
        return local if is_last or not may_be_result(self.draft, self.call) else None

    @cached_property
    def _visible(self) -> dict[str, Type]:
        draft, site = self.draft, self.draft.site
        return visible_locals(EditSite(site.snapshot, site.program, draft.item), self.call.keyword)

    @cached_property
    def _arguments(self) -> dict[str, tuple[str, tree.With | None]]:
        """The text and line of each argument, in the order of evaluation.

        It leaves out a parameter that the caller's own local of that name and type can stand for.
        """
        lines = {line.name.text: line for line in self.call.every(tree.With)}
        found = {}
        for name, wanted in self.callee.symbol.parameters:
            line, own = lines.get(name), self._visible.get(name)
            if line is None and not (own and own.fits(wanted)):
                raise RefactoringError(f"This call passes no `{name}` of type `{wanted}`.")
            text = self.draft.source(line.value) if line else name
            if line is None and own != wanted:
                for reason in read_too_soon(self.draft.unset, [name]):
                    raise RefactoringError(reason)
            # A written argument is read at the call, which fails if it is an unset parameter.
            if text != name or own != wanted or (line and name in self.draft.unset):
                found[name] = (text, line)
        return found

    @cached_property
    def _names(self) -> dict[Local | Member, str]:
        """The name in the caller of each local and bound parameter. It changes only on a clash."""
        draft, callee, result = self.draft, self.callee, self._result_local
        into = self._into.name.text if self._into and not self._next_give else None
        rest = [] if self._next_give else draft.following(self.call)
        after_call = Span(self.call.end, rest[-1].end if rest else self.call.end)
        # A comprehension's item may hide a local, but that draws a warning.
        later = {local.name.text for local in draft.locals if holds(after_call, local.name)}
        # A name that cannot be read, such as `date`, can still be declared only once.
        visible = {*self._visible, *draft.words.intersection(UNREADABLE_NAMES)}
        passed_on = draft.taken_by_name(self.call.start)
        taken = {*draft.words, *callee.words, *passed_on, *callee.taken_by_name()}
        is_result_renamed = bool(result and into and result.name.text != into)
        names: dict[Local | Member, str] = {}
        parameters = [Member(callee.symbol.ref, name) for name in self._arguments]
        for one in [*parameters, *callee.locals]:
            assert isinstance(one, Local | Member)
            name = one.name.text if isinstance(one, Local) else one.name
            clashes = is_result_renamed and name == into
            if isinstance(one, Local) and one.origin == "comprehension":
                clashes |= name in self._visible
            else:
                stays_visible = isinstance(one, Member) or one in self._top_level
                clashes |= name in visible or name in passed_on
                clashes |= stays_visible and (name in later or name == into)
            names[one] = into if one is result and into else unused_name(name, taken) if clashes else name
            taken.add(names[one])
        self._check_passed_by_name(names)
        return names

    def _check_passed_by_name(self, names: dict[Local | Member, str]) -> None:
        """Checks that the body's bare calls get the same values in the caller."""
        callee = self.callee
        own = {*dict(callee.symbol.parameters), *(local.name.text for local in self._top_level)}
        callers = {*self._visible, *(local.name.text for local in self.draft.locals)}
        wanted = callee.taken_by_name()
        for one, new in names.items():
            old = one.name.text if isinstance(one, Local) else one.name
            if old != new and old in wanted:
                raise RefactoringError(
                    f"`{callee.name}` passes `{old}` to `{wanted[old]}` by name, "
                    f"and `{self.draft.name}` has another use for that name."
                )
        for name in sorted(wanted.keys() & callers - own):
            raise RefactoringError(
                f"`{wanted[name]}` takes its arguments by name, so it would start to receive `{name}`."
            )

    @cached_property
    def _result_name(self) -> str | None:
        """The name of the `bind` that takes the result, if one is written."""
        has_result = self._final_give or _last_value(self.callee)
        if self._keeps_gives or self._result_local or not has_result:
            return None
        taken = {*self.draft.words, *self.callee.words, *self._names.values(), *self.draft.taken_by_name()}
        return self._into.name.text if self._into else unused_name("result", taken)

    def _parameter_name(self, name: str) -> str:
        return self._names[Member(self.callee.symbol.ref, name)]

    def optional_binds(self) -> list[str]:
        """The names of the `bind`s that the author did not ask for, in their order."""
        unread = [self._result_name] if self._result_name and not self._into else []
        return [*map(self._parameter_name, self._arguments), *unread]

    def written_types(self) -> Iterator[tree.TypeName]:
        for node in self.callee.nodes:
            if (isinstance(node, tree.Parameter) and node.name.text in self._arguments) or (
                isinstance(node, tree.Gives) and self._result_name
            ):
                yield node.type

    @property
    def replaced_lines(self) -> Span:
        return self.draft.lines(Span(self.call.start, (self._next_give or self.call).end))

    def text(self, comments: Sequence[str]) -> str:
        draft, callee = self.draft, self.callee
        indent, call_lines = draft.indent(self.call), draft.lines(self.call)
        heading, binds = draft.comments(call_lines), []
        types = dict(callee.symbol.parameters)
        for name, (value, line) in self._arguments.items():
            comment = draft.end_comment(line) if line else ""
            binds.append(f"bind {self._parameter_name(name)} as {types[name]} = {value}{comment}")
            if comment:
                heading.remove(comment.strip())
        closing = draft.comments(Span(call_lines.end, self.replaced_lines.end))
        if not self._final_give:
            heading, closing = [*heading, *closing], []
        lines = [indent + line for line in (*heading, *comments, *binds)]
        lines += _indented(self._body(closing), callee.indent(callee.body[0]), indent)
        is_open_ended = not draft.source(self.replaced_lines).endswith("\n")
        return "\n".join(lines).strip("\n") + ("" if is_open_ended else "\n")

    def _body(self, closing: list[str]) -> str:
        """The body with its new names and its new ending. The `closing` comments go above its last `give`."""
        callee, give, lines = self.callee, self._final_give, body_lines(self.callee)
        indent, ending = callee.indent(callee.body[0]), ""
        edits: list[Replacement] = []
        for one, name in self._names.items():
            edits += callee.renaming(one, name)
        bind = f"bind {self._result_name} as {callee.symbol.type} ="
        if give is None:
            last = _last_value(callee)
            if last and (self._result_name or self._keeps_gives):
                ending = f"{indent}{bind if self._result_name else 'give'} {self._names[last]}\n"
        elif self._result_local:
            edits = [edit for edit in edits if not holds(give, edit[0])]
            edits.append(
                (callee.lines(give), callee.comments_above(give, callee.comments(callee.lines(give)))[1])
            )
        else:
            edits.append(callee.comments_above(give, closing))
            edits += [(give.keyword, bind)] if self._result_name else []
        if unread := self._unread_into():
            edits = [*(edit for edit in edits if not holds(unread, edit[0])), (unread, "")]
        start = callee.site.item.offset
        text = replaced(callee.site.file.text[start : start + lines.end], edits)[lines.start :]
        return f"{text.rstrip()}\n{ending}".lstrip("\r\n")

    def _unread_into(self) -> Span | None:
        """The `into` line whose only reader was the `give`, if the caller ignores the result."""
        callee, local = self.callee, self._result_local
        if (
            self._into
            or not local
            or len(callee.reads(local)) > 1
            or local.name.text in callee.taken_by_name()
        ):
            return None
        *_, statement, line = tree.nodes_around(callee.node, local.name)
        if not isinstance(statement, tree.Call) or callee.comments(callee.lines(line)):
            return None
        return callee.lines(line)
