"""The strings by which AIR, manifests and traces name things, and the one place that takes them apart.

Hand-edited AIR and foreign traces may hold any string, so nothing here raises.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, cast, get_args

DeclarationKind = Literal[
    "constant", "type", "memory", "function", "tool", "skill", "agent", "strategy", "trigger"
]
MODULE_PATTERN = r"[a-z_]\w*+(?:\.[a-z_]\w*+)*+"
REF_PATTERN = re.compile(
    rf"\b({'|'.join(get_args(DeclarationKind))}):({MODULE_PATTERN})/([A-Z]\w*+)", re.ASCII
)
NODE_ID_PATTERN = re.compile(rf"node:graph:(?P<owner>{REF_PATTERN.pattern}):\d+", re.ASCII)
# How the name of the hidden local that holds the subject of a `match` begins.
MATCH_SUBJECT = "match:temporary:"


class Ref(NamedTuple):
    """The identity of a declaration, written `kind:module/Name`. Importing it does not change it."""

    kind: DeclarationKind
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.module}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> Ref | None:
        found = REF_PATTERN.fullmatch(text)
        return found and cls(cast(DeclarationKind, found[1]), found[2], found[3])


def ref_kind(ref: str) -> str:
    """The prefix of any ref or handle, such as `tool`, `list` or `value`. Empty if there is no colon."""
    kind, colon, _ = ref.partition(":")
    return kind if colon else ""


def without_kind(ref: str) -> str:
    """What follows the prefix: `pay/Send` for `tool:pay/Send`, and `pay` for `module:pay`."""
    return ref.partition(":")[2]


def module_ref(name: str) -> str:
    return f"module:{name}"


def module_of(ref: str) -> str:
    """The module's name: `pay` for both `tool:pay/Send` and `module:pay`."""
    return without_kind(ref).partition("/")[0]


def name_of(ref: str) -> str:
    """The declaration's name: `Send` for `tool:pay/Send`. Text with no slash is returned whole."""
    return ref.rpartition("/")[2]


def element_type(type_ref: str) -> str | None:
    """The `T` of `list:T`, or None for any other type."""
    return type_ref[5:] if type_ref.startswith("list:") else None


def optional_type(type_ref: str) -> str | None:
    """The `T` of `optional:T`, or None for any other type."""
    return type_ref[9:] if type_ref.startswith("optional:") else None


class TypeRef(NamedTuple):
    """A type ref in parts: `list:type:pay/Bill` has the wrappers `("list",)` and the base `type:pay/Bill`."""

    wrappers: tuple[str, ...]
    base: str

    @classmethod
    def parse(cls, text: str) -> TypeRef:
        parts = text.split(":")
        return cls(tuple(parts[:-2]), ":".join(parts[-2:]))

    @property
    def name(self) -> str:
        return name_of(self.base.rpartition(":")[2])


def value_handle(name: str) -> str:
    return f"value:{name}"


def value_name(handle: str) -> str:
    """The local's name in the handle `value:name`. Any other text is returned whole."""
    return handle.removeprefix("value:")


class LiteralHandle(NamedTuple):
    """A handle that holds its own value, such as `literal:int:3`. The text may contain colons."""

    kind: str
    text: str

    def __str__(self) -> str:
        return f"literal:{self.kind}:{self.text}"

    @classmethod
    def parse(cls, handle: str) -> LiteralHandle | None:
        parts = handle.split(":", 2)
        return cls(parts[1], parts[2]) if len(parts) == 3 and parts[0] == "literal" else None


class WaitRef(NamedTuple):
    """An approval or interaction ref. In a parallel group, a branch and a tick tell its waits apart."""

    ref: str
    branch: str = ""
    tick: str = ""

    def __str__(self) -> str:
        return f"{self.ref}:parallel:{self.branch}:{self.tick}" if self.branch else self.ref

    @classmethod
    def parse(cls, text: str) -> WaitRef:
        ref, _, place = text.partition(":parallel:")
        branch, _, tick = place.rpartition(":")
        return cls(ref, branch, tick) if branch else cls(text)


class WaitId(NamedTuple):
    """The parts of a wait's id. The branch and the tick are its place in the journal."""

    ref: str
    branch: str
    tick: int

    @classmethod
    def parse(cls, text: str) -> WaitId | None:
        """Splits a wait's id. It returns None for a plain ref, which names no one occurrence."""
        found = re.fullmatch(r"(?P<ref>.*?)(?::parallel:(?P<branch>.*):|#)(?P<tick>[0-9]{1,18})", text)
        return cls(found["ref"], found["branch"] or "", int(found["tick"])) if found else None


def approval_ref(*place: str) -> str:
    """The ref of an approval: from a graph and a node, a tool, or an agent and its step."""
    return ":".join(("approval", *place))


def interaction_ref(graph_id: str, node_id: str) -> str:
    return f"interaction:{graph_id}:{node_id}"


def branch_steps(branch_id: str) -> list[str]:
    """The steps from the root branch down to a branch of a parallel group. The root itself has none."""
    return branch_id.split("/")[1:]


def node_owner(node_id: str) -> Ref | None:
    """The declaration that holds a node, if the id is in the compiler's form `node:graph:REF:NUMBER`."""
    found = NODE_ID_PATTERN.fullmatch(node_id)
    return found and Ref.parse(found["owner"])
