"""The state of checking one top-level item: it looks names up, records facts and reports diagnostics."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import Diagnostic, Note, Remedy, Repeats, Rewrite, with_article
from touba_core.base.refs import Ref
from touba_core.base.spans import Anchor, Site, Span, Spanned
from touba_core.base.spelling import did_you_mean
from touba_core.semantics.facts import Facts, Meaning, Probe
from touba_core.semantics.fix_hints import UnknownName
from touba_core.semantics.scope import Answers, Lookups
from touba_core.semantics.symbols import Resolution, Symbol, resolve_type
from touba_core.semantics.types import BUILTINS, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.foreign_syntax import INSTEAD_OF_TYPE, TYPES_BY_FOREIGN_NAME
from touba_core.syntax.parser import ANY_CLAUSE
from touba_core.syntax.tokens import Token

_MAX_SUGGESTIONS = 50


class Context:
    def __init__(self, chunk: Chunk, environment: Answers, probe: Probe | None = None) -> None:
        self.probe = probe
        self.damage = chunk.damage
        self.environment = environment
        self.module = environment.module
        self.facts = Facts(Lookups(self.module))
        # Unreachable code is still looked at, so that hovering works there, but nothing in it is reported.
        self.is_muted = False
        self.has_unknown_targets = False
        self._damaged_lines = sorted(chunk.damage.lines) if chunk.damage.lines else []
        self._reported: set[tuple[Code, Span, str]] = set()

    def report(
        self,
        code: Code,
        at: Spanned,
        message: str,
        help: str | None = None,
        notes: Iterable[Note] = (),
        remedy: Remedy | None = None,
    ) -> None:
        span = Span.of(at)
        if self.is_muted or self.is_on_damaged_line(span) or (code, span, message) in self._reported:
            return
        self._reported.add((code, span, message))
        self.facts.diagnostics.append(Diagnostic(code, span, message, help, tuple(notes), remedy))

    def is_on_damaged_line(self, at: Spanned) -> bool:
        index = bisect_right(self._damaged_lines, at.start, key=lambda line: line.start)
        return index > 0 and at.start <= self._damaged_lines[index - 1].end

    def is_unsure_of(self, clause: str) -> bool:
        return clause in self.damage.clauses or ANY_CLAUSE in self.damage.clauses

    def is_in_damage(self, name: str) -> bool:
        """Whether a line that could not be read may declare or use this name."""
        return name.lower() in self.damage.words

    def means(self, name: Token | tree.DottedName, meaning: Meaning) -> None:
        if name.start < name.end:
            self.facts.meanings[name] = meaning

    def refers(self, site: Site, at: Spanned) -> None:
        self.facts.sites.setdefault(site, at)

    # Lookups

    def resolve(self, name: str) -> Resolution:
        answer = self.facts.lookups.names[name] = self.environment.resolve(name)
        return answer

    def symbol(self, ref: Ref | None) -> Symbol | None:
        if ref is None:
            return None
        answers = self.facts.lookups.symbols
        answer = answers.get(ref)
        if answer is None:
            answer = answers[ref] = self.environment.symbol(ref)
        return answer

    @property
    def may_suggest(self) -> bool:
        """Whether to look for a near name. That scans every name, so doing it for each error is quadratic."""
        return len(self.facts.diagnostics) < _MAX_SUGGESTIONS and not self.is_muted

    def nearest_name(self, name: str, kinds: tuple[str, ...]) -> str | None:
        if not self.may_suggest:
            return None
        answer = self.facts.lookups.suggestions[name, kinds] = self.environment.nearest_name(name, kinds)
        return answer

    def find(self, name: Token) -> Resolution:
        """Resolves a top-level name and records what it means."""
        resolution = self.resolve(name.text)
        if ref := resolution.ref:
            self.means(name, ref)
        return resolution

    def find_kind(self, name: Token, kinds: tuple[str, ...], noun: str, code: Code) -> Ref | None:
        """Resolves a name that must be of one of `kinds`, and reports it if it is not."""
        resolution = self.find(name)
        if resolution.ref and resolution.ref.kind in kinds:
            return resolution.certain
        self.report_wrong_name(name, resolution, kinds, noun, code)
        return None

    def report_wrong_name(
        self, name: Token, resolution: Resolution, kinds: tuple[str, ...], noun: str, code: Code
    ) -> None:
        if resolution.is_doubtful:
            return
        if ref := resolution.ref:
            message = f"`{name.text}` is {with_article(ref.kind)}, not {noun}."
            self.report(code, name, message, notes=[declared_here(ref)])
        else:
            meant = self.nearest_name(name.text, kinds)
            message = f"`{name.text}` is neither declared nor imported in this module."
            help = did_you_mean(meant) or _declare_or_import(name.text, kinds)
            self.report(code, name, message, help, remedy=UnknownName(kinds, meant))

    def written_type(self, written: tree.TypeName) -> Type:
        name = written.name
        resolution = self.resolve(name.text)
        resolved = resolve_type(written, resolution)
        if resolved.module is not None and (ref := resolution.ref):
            self.refers(Site("value", ref), name)
            self.means(name, ref)
        elif resolved is not UNKNOWN:
            self.means(name, BUILTINS[name.text])
        elif resolution.ref is None and not resolution.is_doubtful:
            meant = self.nearest_name(name.text, ("type",)) or TYPES_BY_FOREIGN_NAME.get(name.text)
            help = (
                did_you_mean(meant)
                or INSTEAD_OF_TYPE.get(name.text)
                or _declare_or_import(name.text, ("type",))
            )
            message, remedy = f"There is no type `{name.text}` here.", UnknownName(("type",), meant)
            self.report(Error.UnknownTypeReference, name, message, help, remedy=remedy)
        else:
            self.report_wrong_name(name, self.find(name), ("type",), "a type", Error.UnknownTypeReference)
        if written.has_irregular_blanks:
            message = "A type has exactly one space on each side of `of`."
            regular = Rewrite(
                "Put one space on each side of `of`", str(Type(name.text, None, written.wrappers))
            )
            self.report(Error.UnknownTypeReference, written, message, remedy=regular)
        return resolved


def declared_here(ref: Ref) -> Note:
    return Note(ref, f"`{ref.name}` is declared here.")


def note(at: Spanned | Anchor, message: str) -> list[Note]:
    """A list of one note, for a diagnostic's `notes`."""
    return [Note(at if isinstance(at, Anchor) else Span.of(at), message)]


def report_repeats(c: Context, words: Iterable[Token], code: Code, message: str) -> None:
    """Reports each word that has come before. `message` has a `{}` for the word."""
    first: dict[str, Token] = {}
    for word in words:
        earlier = first.setdefault(word.text, word)
        if earlier is not word and word.text and not c.is_on_damaged_line(earlier):
            notes = note(earlier, "The first one is here.")
            c.report(code, word, message.format(word.text), notes=notes, remedy=Repeats(Span.of(earlier)))


def _declare_or_import(name: str, kinds: tuple[str, ...]) -> str:
    word = "KIND" if len(kinds) > 1 else "define" if kinds == ("constant",) else kinds[0]
    return f"Declare it, or import it with `import {word} {name} from some.module`."
