"""Checks a file as a whole: its `module` line, imports and run limits, and repeated names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import Misplaced, Note, Remedy, listing, respelt, with_article
from touba_core.base.refs import Ref
from touba_core.base.spans import InItem, Span, Spanned
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.context import Context, declared_here, report_repeats
from touba_core.semantics.declarations.data_types import warn_of_hiding
from touba_core.semantics.facts import Facts, ModuleName, Term
from touba_core.semantics.fix_hints import UnknownImport, WrongImportKind
from touba_core.semantics.literals import SAFE_MAXIMUM, safe_integer
from touba_core.semantics.outline import Outline, kind_of
from touba_core.semantics.scope import Environment, Scope
from touba_core.semantics.vocabulary import IMPORT_KINDS, RUN_LIMITS, RUN_LIMITS_FROM_ONE, import_word
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_IMPORT_WORD_MEANT = {"enum": "type", "record": "type", "constant": "define", "const": "define"}


class MissingModule(NamedTuple):
    """The diagnostic for an imported module that is not in the program."""

    code: Error
    message: str
    help: str | None = None
    remedy: Remedy | None = None


class Exports(NamedTuple):
    """The refs that a package exports to the modules outside it."""

    package: str
    refs: frozenset[str]


def check_header(
    scope: Scope, missing_modules: Mapping[str, MissingModule], exports: Mapping[str, Exports]
) -> dict[int, Facts]:
    """Checks a module's header, and returns facts by item ordinal. Both mappings are by imported module."""
    return _Header(scope, missing_modules, exports).check()


class _Header:
    def __init__(
        self, scope: Scope, missing_modules: Mapping[str, MissingModule], exports: Mapping[str, Exports]
    ) -> None:
        self._scope = scope
        self._environment = Environment(scope)
        self._outline = outline = scope.outline
        self._missing_modules = missing_modules
        self._exports = exports
        self._contexts: dict[int, Context] = {}
        self._imported: dict[str, tuple[int, Token]] = {}
        past_the_end = len(outline.chunks)
        self._module_at = next(iter(outline.module_lines), -1)
        self._limits_at = next(iter(outline.limits), past_the_end)
        self._declarations_at = next((ordinal for ordinal, _ in outline.declarations.values()), past_the_end)

    def check(self) -> dict[int, Facts]:
        outline = self._outline
        for ordinal, module_line in outline.module_lines.items():
            self._check_module_line(ordinal, module_line)
        for ordinal, import_line in outline.imports.items():
            self._check_import(ordinal, import_line)
        for ordinal, limits in outline.limits.items():
            self._check_limits(ordinal, limits)
        latest = {
            name: (outline.declarations[name][0], outline.node(name)) for name in outline.repeated_names
        }
        for ordinal, repeat in outline.repeats.items():
            self._report_repeat(ordinal, repeat, *latest[repeat.name.text])
            latest[repeat.name.text] = (ordinal, repeat)
        return {ordinal: context.facts for ordinal, context in self._contexts.items()}

    def _context(self, ordinal: int) -> Context:
        c = self._contexts[ordinal] = Context(self._outline.chunks[ordinal], self._environment)
        return c

    def _note(self, ordinal: int, message: str, at: Spanned | None = None) -> list[Note]:
        at = at or self._outline.chunks[ordinal].leaves[0]
        return [Note(InItem(self._outline.path, ordinal, Span.of(at)), message)]

    def _check_module_line(self, ordinal: int, line: tree.ModuleLine) -> None:
        c = self._context(ordinal)
        c.means(line.name, ModuleName(line.name.text))
        if ordinal != self._module_at:
            notes = self._note(self._module_at, "The first one is here.")
            c.report(Error.AstError, line, "A file has one `module` line.", notes=notes)
        elif ordinal > self._declarations_at:
            message = "The `module` line belongs at the top of the file."
            c.report(Warn.ModuleAfterDeclaration, line, message, remedy=Misplaced())

    def _check_import(self, ordinal: int, line: tree.Import) -> None:
        c = self._context(ordinal)
        keyword = self._outline.chunks[ordinal].leaves[0]
        first_other = min(self._limits_at, self._declarations_at)
        if ordinal < self._module_at:
            notes = self._note(self._module_at, "The `module` line is here.")
            message = "Imports come after the `module` line."
            c.report(Error.AstError, keyword, message, notes=notes, remedy=Misplaced())
        elif ordinal > first_other:
            message = "Imports come before `limits run` and before every declaration."
            notes = self._note(first_other, "Move it above this.")
            c.report(Error.AstError, keyword, message, notes=notes, remedy=Misplaced())
        kind, module = line.kind, line.module.text
        if kind.text not in IMPORT_KINDS:
            meant = _IMPORT_WORD_MEANT.get(kind.text) or nearest(kind.text, IMPORT_KINDS)
            help = did_you_mean(meant) or f"The kinds are {listing(IMPORT_KINDS)}."
            message = f"`{kind.text}` is not a kind of import."
            c.report(Error.ImportKindUnsupported, kind, message, help, remedy=respelt(meant))
        source = self._scope.imported.get(module)
        if source:
            c.means(line.module, ModuleName(module))
        elif missing := self._missing_modules.get(module):
            c.report(missing.code, line.module, missing.message, missing.help, remedy=missing.remedy)
        for name in line.names:
            is_new = self._check_name_is_new(c, ordinal, name)
            if source:
                self._check_imported_name(c, line, name, source, must_compare_kind=is_new)

    def _check_name_is_new(self, c: Context, ordinal: int, name: Token) -> bool:
        first_at, first = self._imported.setdefault(name.text, (ordinal, name))
        if declared := self._outline.declarations.get(name.text):
            notes = self._note(declared[0], "It is declared here.", self._outline.node(name.text).name)
            message = f"`{name.text}` is imported, and also declared in this module."
            c.report(Error.ImportNameCollision, name, message, "There are no aliases, so rename one.", notes)
            return False
        if (first_at, first) != (ordinal, name):
            notes = self._note(first_at, "The first import is here.", first)
            c.report(Error.DuplicateImport, name, f"`{name.text}` is already imported.", notes=notes)
            return False
        return True

    def _check_imported_name(
        self, c: Context, line: tree.Import, name: Token, source: Outline, *, must_compare_kind: bool
    ) -> None:
        module = line.module.text
        if name.text not in source.declarations:
            if not source.may_declare(name.text):
                message = f"`{module}` does not declare `{name.text}`."
                meant = nearest(name.text, source.declarations)
                help = _reexport_help(name.text, source) or did_you_mean(meant)
                c.report(Error.ImportDeclarationNotFound, name, message, help, remedy=UnknownImport(meant))
            return
        ref = Ref(source.declarations[name.text][1], module, name.text)
        c.means(name, ref)
        if ref.kind == "type":
            warn_of_hiding(c, name)
        wanted = IMPORT_KINDS.get(line.kind.text)
        exports = self._exports.get(module)
        if wanted and wanted != ref.kind and must_compare_kind and name.text not in source.repeated_names:
            message = f"`{name.text}` is {with_article(ref.kind)}, not {with_article(wanted)}."
            help = f"Write `import {import_word(ref.kind)} {name.text} from {module}`."
            help = "A trigger cannot be imported." if ref.kind == "trigger" else help
            c.report(
                Error.ImportKindMismatch, name, message, help, [declared_here(ref)], WrongImportKind(ref)
            )
        elif exports and str(ref) not in exports.refs:
            message = f"The package `{exports.package}` does not export `{ref}`."
            c.report(Error.PackageExportMissing, name, message, notes=[declared_here(ref)])

    def _check_limits(self, ordinal: int, limits: tree.Limits) -> None:
        c, code = self._context(ordinal), Error.InvalidRunLimits
        if ordinal != self._limits_at:
            notes = self._note(self._limits_at, "The first one is here.")
            c.report(code, limits.keyword, "A module has one `limits run` block at most.", notes=notes)
        elif not self._module_at < ordinal < self._declarations_at:
            message = "`limits run` comes after `module` and before every declaration."
            c.report(code, limits.keyword, message, remedy=Misplaced())
        report_repeats(c, (setting.name for setting in limits.settings), code, "`{}` is set twice.")
        for setting in limits.settings:
            name = setting.name
            if name.text not in RUN_LIMITS:
                meant = nearest(name.text, RUN_LIMITS)
                help = did_you_mean(meant) or f"The limits are {listing(RUN_LIMITS)}."
                c.report(code, name, f"There is no run limit `{name.text}`.", help, remedy=respelt(meant))
                continue
            c.means(name, Term("run limit", name.text))
            lowest, value = int(name.text in RUN_LIMITS_FROM_ONE), safe_integer(setting.value)
            if (value is None or value < lowest) and not isinstance(setting.value, tree.ErrorNode):
                message = f"`{name.text}` must be an integer literal from {lowest} to {SAFE_MAXIMUM}."
                c.report(code, setting.value, message)

    def _report_repeat(
        self, ordinal: int, repeat: tree.Declaration, earlier_at: int, earlier: tree.Declaration
    ) -> None:
        are_memories = isinstance(earlier, tree.Memory) and isinstance(repeat, tree.Memory)
        self._context(ordinal).report(
            Error.DuplicateMemoryDeclaration if are_memories else Error.DuplicateDefinition,
            repeat.name,
            f"`{repeat.name.text}` is already the name of {with_article(kind_of(earlier))} in this module.",
            notes=self._note(earlier_at, "The earlier one is here.", earlier.name),
        )


def _reexport_help(name: str, source: Outline) -> str | None:
    for line in source.imports.values():
        if any(imported.text == name for imported in line.names):
            return f"That module imports it but does not re-export it. Import it from `{line.module.text}`."
    return None
