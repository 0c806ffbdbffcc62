"""The fix hints that refer to declarations and types, which `base.diagnostic` cannot import."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from touba_core.base.diagnostic import Remedy
from touba_core.base.refs import Ref
from touba_core.semantics.symbols import Access, Parameter
from touba_core.semantics.types import Type


@dataclass(frozen=True)
class UnknownName(Remedy):
    """An unknown top-level name, which should be of one of these kinds."""

    kinds: tuple[str, ...]
    meant: str | None


@dataclass(frozen=True)
class UnknownLocal(Remedy):
    meant: str | None


@dataclass(frozen=True)
class UnknownModule(Remedy):
    meant: str | None
    # Where its file would be, unless another file is there.
    path: Path | None


@dataclass(frozen=True)
class UnknownImport(Remedy):
    meant: str | None


@dataclass(frozen=True)
class WrongImportKind(Remedy):
    declared: Ref


@dataclass(frozen=True)
class MissingImport(Remedy):
    declared: Ref


@dataclass(frozen=True)
class MissingUses(Remedy):
    target: Ref


@dataclass(frozen=True)
class MissingCaller(Remedy):
    agent: Ref


@dataclass(frozen=True)
class MissingScopes(Remedy):
    accesses: tuple[Access, ...]


@dataclass(frozen=True)
class MissingArguments(Remedy):
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class MissingFields(Remedy):
    record: Ref
    names: tuple[str, ...]


@dataclass(frozen=True)
class MissingCases(Remedy):
    # Each as `Enum.member`.
    cases: tuple[str, ...]


@dataclass(frozen=True)
class TypeAsValue(Remedy):
    type: Type


@dataclass(frozen=True)
class TypeMismatch(Remedy):
    wanted: Type
