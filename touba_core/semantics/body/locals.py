"""The names that are visible at a point of a body."""

from __future__ import annotations

from touba_core.base.codes import Code, Error, Hint, Warn
from touba_core.base.places import Member, Ref
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.context import Context, note
from touba_core.semantics.facts import Local, LocalOrigin
from touba_core.semantics.remedies import UnknownLocal
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.tokens import Token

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
            c.report(code, name, f"`{name.text}` is already declared.", help, notes)

    def read(self, name: Token, code_if_unknown: Code) -> Type:
        local = self.visible.get(name.text)
        if local is None:
            self._report_unknown(name, code_if_unknown)
            return UNKNOWN
        self._record(name, local)
        self._unread.pop(local, None)
        return local.type

    def hand_over(self, target: Token, passed: list[Local]) -> None:
        self._c.facts.handed_over[target] = passed
        for local in passed:
            self._unread.pop(local, None)

    def _record(self, name: Token, local: Local) -> None:
        self._c.means(name, Member(self.owner, name.text) if local.origin == "takes" else local)

    def _report_unknown(self, name: Token, code: Code) -> None:
        c = self._c
        meant = self._ended.get(name.text)
        if c.is_in_damage(name.text) or (meant and c.damage.layout):
            return
        notes, near = [], None
        if meant:
            help: str | None = "A name ends with the block that declares it."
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
