"""What is drawn. Nothing here has a size or a position on a screen."""

from __future__ import annotations

from typing import Literal, NamedTuple

from touba_core.base.places import Ref, Span

MAPPED_KINDS = ("trigger", "strategy", "agent", "skill", "tool", "memory")
KINDS_WITH_A_BODY = ("strategy", "skill", "function")


class Node(NamedTuple):
    # A statement has the id and the kind of its AIR node, and a declaration has its ref and its kind.
    # The kind `end` stands for going past the last statement.
    id: str
    kind: str
    label: str
    # The declaration that it is, or is in. Both spans count from the start of that.
    owner: Ref
    # The name, or the statement's first line.
    head: Span
    # The whole lines that it stands for.
    extent: Span
    note: str | None = None
    details: tuple[str, ...] = ()
    # The declaration that it calls, or is.
    target: Ref | None = None
    needs_approval: bool = False


class Edge(NamedTuple):
    source: str
    target: str
    role: str
    label: str | None = None
    # On a map, for one that leads to a tool: whether some route through it passes no approval.
    route: Literal["open", "guarded"] | None = None


class Notice(NamedTuple):
    """What a reader must know that the picture does not show."""

    # An `open` route that is not drawn, or the reason why the routes are `incomplete`.
    kind: Literal["open", "incomplete"]
    text: str


class Drawing(NamedTuple):
    form: Literal["flow", "neighbourhood", "map"]
    nodes: list[Node]
    edges: list[Edge]
    notices: tuple[Notice, ...] = ()
