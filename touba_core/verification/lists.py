"""The operations on whole lists: filters, sums, sorts, joins and concatenation.

Where a list is short enough to write out, they are exact. Otherwise the result is a new unknown, with facts
that are true of the real one.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from touba_core.air.loader.type_syntax import BOOLEAN, FLOAT, INT, TEXT
from touba_core.verification import terms
from touba_core.verification.arithmetic import Arithmetic
from touba_core.verification.logic import Index, Logic, Scope
from touba_core.verification.terms import (
    Formula,
    Term,
    all_of,
    choice,
    implies,
    is_constant,
    negated,
    substituted,
    total,
)
from touba_core.verification.texts import Texts
from touba_core.verification.values import (
    List,
    Record,
    Scalar,
    Value,
    equal,
    merged,
    mixed,
    origin_of,
    value_at,
)

# Each operation is compared with this many earlier ones of its kind.
_MAX_COMPARED = 24


def _scalars(items: List) -> Scalar:
    assert isinstance(items.item, Scalar)
    return items.item


class Lists:
    def __init__(self, logic: Logic, texts: Texts, arithmetic: Arithmetic) -> None:
        self._logic, self._texts, self._arithmetic = logic, texts, arithmetic
        self._earlier: dict[str, list[tuple[Scope, Value, Value]]] = defaultdict(list)

    def _note(self, operation: str, given: Value, result: Value) -> None:
        """States that an operation gives the same result wherever it is given the same values."""
        logic = self._logic
        for scope, other_given, other_result in self._earlier[operation][-_MAX_COMPARED:]:
            if (is_same := equal(logic, result, other_result)) is True:
                continue
            own = (index for index in logic.scope if not any(index is one for one in scope))
            with logic.inside((*scope, *own)):
                logic.assume(implies(equal(logic, given, other_given), is_same))
        self._earlier[operation].append((logic.scope, given, result))

    def _indices(self, index: Index, name: str) -> Term:
        with self._logic.inside((*self._logic.scope, index)):
            return self._logic.unknown(name)

    def _invert(self, new: Index, picks: Term, old: Index, position: Term) -> None:
        """States that two maps of indices undo each other out of range too.

        Any reordering can be extended so. Without it, the solver applies them to each other without end.
        """
        logic = self._logic
        for index, other, there, back in ((new, old, picks, position), (old, new, position, picks)):
            if not logic.writes_out(index):
                with logic.inside((*logic.scope, index)):
                    logic.assume_everywhere(substituted(back, [(other.variable, there)]) == index.variable)

    def _picked(self, source: List, index: Index, picks: Term, position: Term) -> List:
        """The list whose item at `index` is the source's at `picks`. `position` is the inverse of that."""
        pairs = [(source.index.variable, picks)]
        further = (substituted(one, pairs) for one in source.source_indices)
        position = substituted(position, [(source.index.variable, index.variable)])
        return List(source.type, index, source.at(picks), source.origin, (picks, *further), position)

    def filtered(self, source: List, is_kept: Formula) -> List:
        """The items for which a formula over the source's own index holds."""
        logic, old = self._logic, source.index
        if is_kept is True:
            return source
        with logic.defining("filter", is_kept, over=old):
            new = logic.index(logic.unknown("kept"), old.most)
            picks, position = self._indices(new, "pick"), self._indices(old, "position")
            at_pick, at_position = [(old.variable, picks)], [(new.variable, position)]
            is_placed = all_of(
                substituted(new.is_in_range, at_position), substituted(picks, at_position) == old.variable
            )
            is_picked = all_of(substituted(all_of(old.is_in_range, is_kept), at_pick), picks >= new.variable)
            logic.assume(
                new.length >= 0,
                implies(old.length >= 0, new.length <= old.length),
                logic.for_all([new], all_of(is_picked, substituted(position, at_pick) == new.variable)),
                logic.for_all([old], choice(is_kept, is_placed, new.length < old.length)),
            )
            self._invert(new, picks, old, position)
            if logic.writes_out(old):
                counted: Term = 0
                for case in logic.cases([old]):
                    is_here = substituted(all_of(old.is_in_range, is_kept), case)
                    logic.assume(implies(is_here, substituted(position, case) == counted))
                    counted = counted + choice(is_here, 1, 0)
                logic.assume(new.length == counted)
            else:
                first, dropped = [(new.variable, 0)], [(old.variable, logic.unknown("dropped"))]
                logic.assume(
                    implies(new.length > 0, substituted(is_picked, first)),
                    implies(
                        new.length < old.length,
                        substituted(all_of(old.is_in_range, negated(is_kept)), dropped),
                    ),
                )
                self._note(
                    "filter", List("", old, Scalar(BOOLEAN, is_kept)), List("", new, Scalar(INT, picks))
                )
        return self._picked(source, new, picks, position)

    def sorted(self, source: List) -> List:
        """The items in some order. Only that of a few numbers is known."""
        logic, old = self._logic, source.index
        new = logic.index(old.length, old.most)
        with logic.defining("sort", _scalars(source).term, over=old):
            picks, position = self._indices(new, "pick"), self._indices(old, "position")
            for index, other, there, back in ((new, old, picks, position), (old, new, position, picks)):
                pairs = [(other.variable, there)]
                is_undone = substituted(all_of(other.is_in_range, back == index.variable), pairs)
                logic.assume(logic.for_all([index], is_undone))
            self._invert(new, picks, old, position)
            result = self._picked(source, new, picks, position)
            if logic.writes_out(new) and (item := _scalars(result)).is_number:
                following = substituted(item.term, [(new.variable, new.variable + 1)])
                logic.assume(
                    logic.for_all([new], implies(new.variable + 1 < new.length, item.term <= following))
                )
            self._note("sort", source, result)
        return result

    def concatenated(self, first: List, second: List, type_ref: str) -> List:
        logic, mosts = self._logic, (first.index.most, second.index.most)
        most = None if None in mosts else sum(one or 0 for one in mosts)
        index = logic.index(first.length + second.length, most)
        shifted = index.variable - first.length
        if not logic.writes_out(index):
            # The solver finds the instances of a quantifier by its functions, and not through arithmetic.
            with logic.defining("shift", first.length, over=index):
                named = self._indices(index, "shifted")
                logic.assume(logic.for_all([index], named == shifted))
            shifted = named
        item = merged(logic, index.variable < first.length, first.at(index.variable), second.at(shifted))
        return List(type_ref, index, item, mixed(first.origin, second.origin))

    def summed(self, items: List, type_ref: str) -> Scalar:
        logic, index, item = self._logic, items.index, _scalars(items)
        if is_constant(item.term) and type_ref == INT:
            term = item.term * index.length
        # A sum of floats is rounded at each step, which only a witness can leave to its replay.
        elif logic.writes_out(index) and (type_ref == INT or logic.bound is not None):
            added = choice(index.is_in_range, item.term, 0)
            term = total(substituted(added, case) for case in logic.cases([index]))
        else:
            with logic.defining(("sum", type_ref), item.term, over=index):
                term = logic.unknown("sum", "real" if type_ref == FLOAT else "int")
                self._bound_sum(term, index, item.term, is_int=type_ref == INT)
                self._note("sum " + type_ref, items, Scalar(type_ref, term))
        return Scalar(type_ref, term, origin_of(logic, items))

    def _bound_sum(self, result: Term, index: Index, item: Term, *, is_int: bool) -> None:
        """Relates a sum to its lowest and its highest item."""
        logic = self._logic
        places = [[(index.variable, logic.unknown(name))] for name in ("lowest", "highest")]
        low, high = (substituted(item, place) for place in places)
        facts = [
            *(substituted(index.is_in_range, place) for place in places),
            logic.for_all([index], terms.between(low, item, high)),
            implies(low >= 0, result >= high),
            implies(high <= 0, result <= low),
            implies(terms.equal(index.length, 1), result == low),
        ]
        if is_int:
            facts += [implies(low >= 1, result >= index.length), implies(high <= 1, result <= index.length)]
        if is_int and index.most is not None:
            facts += [
                implies(high >= 0, result <= high * index.most),
                implies(low <= 0, result >= low * index.most),
            ]
        logic.assume(choice(index.length > 0, all_of(*facts), result == 0))

    def joined(self, items: List, separator: Scalar) -> Scalar:
        logic, texts, index = self._logic, self._texts, items.index
        sizes = replace(items, item=Scalar(INT, texts.length(_scalars(items).term)))
        size = self.summed(sizes, INT).term + self._arithmetic.product(
            index.length - 1, texts.length_of(separator.term)
        )
        first = value_at(items.item, [(index.variable, 0)])
        assert isinstance(first, Scalar)
        with logic.defining("join", _scalars(items).term, separator.term, over=index):
            text = logic.unknown("joined", "text")
            logic.assume(
                texts.laws(text),
                implies(index.length <= 0, text == texts.literal("")),
                implies(terms.equal(index.length, 1), text == first.term),
                implies(all_of(index.length > 0, size >= 0), texts.length(text) == size),
            )
            self._note("join", Record("", {"items": items, "separator": separator}), Scalar(TEXT, text))
        # Items that nothing separates cannot be told apart.
        holes = ((texts.length_of(separator.term) > 0, items),)
        return Scalar(TEXT, text, mixed(origin_of(logic, items), separator.origin), holes=holes)
