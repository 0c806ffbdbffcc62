"""The locals that are visible at a point of a body, and the type that is expected of an expression there."""

from __future__ import annotations

from touba_core.base.codes import Code, Error, Hint, Warn
from touba_core.base.diagnostic import Note
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import Anchor, Member, Spanned
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.context import Context, note
from touba_core.semantics.facts import Local, LocalOrigin
from touba_core.semantics.fix_hints import TypeMismatch, UnknownLocal
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.tokens import Token


@light_dataclass(slots=True, frozen=True)
class Expected:
    type: Type
    # The declaration that asks for this type.
    origin: Spanned | Anchor | None = None
    code: Code = Error.IncompatibleExpressionType

    def inside(self, wrapper: str) -> Expected | None:
        inner = self.type.unwrapped(wrapper)
        return None if inner is None else Expected(inner, self.origin)


# For a value whose context already has an error. Any type is accepted, even an untyped `[]`.
ANYTHING = Expected(UNKNOWN)
A_CONDITION = Expected(BOOLEAN)
SOME_TEXT = Expected(TEXT)


def report_mismatch(c: Context, at: Spanned, found: Type, expected: Expected) -> None:
    wanted = expected.type
    names = (wanted.qualified, found.qualified) if str(wanted) == str(found) else (wanted, found)
    notes: list[Note] = note(expected.origin, "The type is set here.") if expected.origin else []
    message = f"Expected `{names[0]}`, found `{names[1]}`."
    c.report(expected.code, at, message, conversion(found, wanted), notes, TypeMismatch(wanted))


def conversion(found: Type, wanted: Type) -> str | None:
    """Help on converting one type to the other, where there is a usual way."""
    if wanted.unwrapped("Optional") == found:
        return "Wrap the value in `some(…)`."
    if found.unwrapped("Optional") == wanted:
        return "Open the optional first, with `if present … as name`."
    if found == APPROVAL and wanted in (TEXT, BOOLEAN):
        return "An approval is a record. Its `.decision` is `Text`, and only an approved run gets this far."
    if wanted == BOOLEAN and found.unwrapped("Optional"):
        return "To test an optional, write `if present … as name`."
    if wanted == BOOLEAN and found.unwrapped("List"):
        return "A list is neither true nor false. Count it: `sum([1 for _item in items]) > 0`."
    if wanted == BOOLEAN and found in (TEXT, INT, FLOAT):
        empty = '""' if found == TEXT else "0"
        return f"Nothing is converted to a `Boolean`. Compare it, as with `!= {empty}`."
    if wanted == TEXT and found in (INT, FLOAT, BOOLEAN, DATE):
        return "Convert it with `text(…)`."
    if (found, wanted) == (TEXT, DATE):
        return "Convert it with `date(…)`."
    if (found, wanted) == (FLOAT, INT):
        return "A `Float` never narrows. `/` always gives one; `//` divides two `Int`s."
    if found.wrappers == wanted.wrappers and (found.name, wanted.name) == ("Int", "Float"):
        return "An `Int` widens to `Float` only on its own, not inside a list or an optional."
    if found.name == wanted.name and found.module != wanted.module:
        return "These are two different types that share a name."
    return None


_FOREIGN_VALUES = {
    "null": "There is no null. An absent value is `none(Type)`, of type `Optional of Type`.",
    "payload": "`payload` exists only in the `with` lines of a `request` trigger.",
}


class Locals:
    def __init__(self, c: Context, owner: Ref) -> None:
        self._c = c
        self.owner = owner
        self.visible: dict[str, Local] = {}
        # Each declared local with the one that it hides, to be undone when its block ends.
        self._declared: list[tuple[Local, Local | None]] = []
        self._ended: dict[str, Local] = {}
        self._unread: dict[Local, None] = {}

    def mark(self) -> int:
        return len(self._declared)

    def end_block(self, mark: int) -> None:
        while len(self._declared) > mark:
            local, hidden = self._declared.pop()
            self._ended[local.name.text] = local
            if hidden:
                self.visible[local.name.text] = hidden
            else:
                del self.visible[local.name.text]

    def declare(
        self, name: Token, of_type: Type, origin: LocalOrigin, *, may_go_unread: bool = False
    ) -> None:
        if not name.text:
            return
        c = self._c
        hidden = self.visible.get(name.text)
        local = Local(name, of_type, origin)
        self._record(name, local)
        if hidden and origin != "takes":
            self._report_clash(local, hidden)
            self._unread.pop(hidden, None)
            if origin != "comprehension" and hidden.type != of_type:
                local.type = UNKNOWN
        elif name.text in UNREADABLE_NAMES:
            message = f"`{name.text}` can never be read: in an expression, the word is the built-in."
            c.report(Warn.UnreadableLocal, name, message, "Give it another name.")
        elif origin != "takes" and not may_go_unread and not c.is_muted:
            self._unread[local] = None
        self.visible[name.text] = local
        self._declared.append((local, hidden))

    def _report_clash(self, local: Local, hidden: Local) -> None:
        c, name = self._c, local.name
        notes = note(hidden.name, f"The first `{name.text}` is here.")
        if local.origin == "comprehension":
            message = f"This item hides the `{name.text}` declared before it."
            c.report(Warn.ShadowedLocal, name, message, "Give it another name.", notes)
        elif not (c.damage.layout and hidden.origin != "takes"):
            is_binding = local.origin in ("bind", "present")
            code = Error.DuplicateLocalBinding if is_binding else Error.DuplicateResultBinding
            help = "A local never changes, so a new value needs a new name."
            if c.may_suggest and self._is_from_outside_a_loop(hidden):
                help += " A loop cannot add to one: use `sum` or a comprehension, and `parallel` for calls."
            c.report(code, name, f"`{name.text}` is already declared.", help, notes)

    def _is_from_outside_a_loop(self, local: Local) -> bool:
        return any(one.origin == "for" and one.name.start > local.name.start for one in self.visible.values())

    def read(self, name: Token, code_if_unknown: Code) -> Type:
        local = self.visible.get(name.text)
        if local is None:
            self._report_unknown(name, code_if_unknown)
            return UNKNOWN
        self._record(name, local)
        if local in self._unread:
            del self._unread[local]
        return local.type

    def pass_implicitly(self, target: Token, passed: list[Local]) -> None:
        self._c.facts.implicit_args[target] = passed
        for local in passed:
            self._unread.pop(local, None)

    def _record(self, name: Token, local: Local) -> None:
        c = self._c
        if local.origin == "takes":
            c.means(name, c.facts.meanings.get(local.name) or Member(self.owner, name.text))
        else:
            c.means(name, local)

    def _report_unknown(self, name: Token, code: Code) -> None:
        c = self._c
        meant = self._ended.get(name.text)
        if c.is_in_damage(name.text) or (meant and c.damage.layout):
            return
        notes, near = [], None
        if meant:
            help: str | None = (
                "A name ends with the block that declares it. "
                "To get a value out of a branch, `give` it from a function."
            )
            notes = note(meant.name, f"This `{name.text}` is no longer visible.")
        elif c.may_suggest and (near := nearest(name.text, [*self.visible, "true", "false"])):
            help, meant = did_you_mean(near), self.visible.get(near)
        else:
            help = _FOREIGN_VALUES.get(
                name.text, "A name comes from `takes`, or from an earlier `bind` or `into`."
            )
        if meant:
            self._unread.pop(meant, None)
        c.report(
            code, name, f"There is no parameter or local `{name.text}` here.", help, notes, UnknownLocal(near)
        )

    def report_unread(self) -> None:
        for local in self._unread:
            name = local.name
            if not name.text.startswith("_") and not self._c.is_in_damage(name.text):
                help = f"If that is meant, name it `_{name.text}`."
                self._c.report(Hint.UnusedLocal, name, f"`{name.text}` is never read.", help)
