"""The fix hints that refer to declarations and types, which `base.diagnostic` cannot import."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.diagnostic import Remedy
from touba_core.base.refs import Ref
from touba_core.semantics.symbols import Access, Parameter
from touba_core.semantics.types import Type


class UnknownName(Remedy):
    """An unknown top-level name, which should be of one of these kinds."""

    kinds: tuple[str, ...]
    meant: str | None


class UnknownLocal(Remedy):
    meant: str | None


class UnknownModule(Remedy):
    meant: str | None
    # Where its file would be, unless another file is there.
    path: Path | None


class UnknownImport(Remedy):
    meant: str | None


class WrongImportKind(Remedy):
    declared: Ref


class MissingImport(Remedy):
    declared: Ref


class MissingUses(Remedy):
    target: Ref


class MissingCaller(Remedy):
    agent: Ref


class MissingScopes(Remedy):
    accesses: tuple[Access, ...]


class MissingArguments(Remedy):
    parameters: tuple[Parameter, ...]


class MissingFields(Remedy):
    record: Ref
    names: tuple[str, ...]


class MissingCases(Remedy):
    # Each as `Enum.member`.
    cases: tuple[str, ...]


class TypeAsValue(Remedy):
    type: Type


class TypeMismatch(Remedy):
    wanted: Type
