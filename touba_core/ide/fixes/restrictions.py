"""Lines that hold a run back: limits, the bounds of `parallel`, and an approval's policy."""

from __future__ import annotations

from math import inf

from touba_core.base.places import Spanned
from touba_core.ide.fixes.site import Site
from touba_core.semantics import literals
from touba_core.semantics.vocabulary import POLICY_ARGUMENTS
from touba_core.syntax import tree


def loosens(site: Site, removed: Spanned, kept: Spanned) -> bool:
    """Whether the one that is kept of two may allow what the other did not."""
    match removed, kept:
        case tree.Limits(settings=old), tree.Limits(settings=new):
            ceilings = {setting.name.text: _ceiling(setting.value) for setting in new}
            return any(_ceiling(setting.value) < ceilings.get(setting.name.text, inf) for setting in old)
        case tree.Setting(value=before), tree.Setting(value=after) if site.innermost(tree.Limits, removed):
            return _ceiling(before) < _ceiling(after)
        case tree.ParallelBound(value=before), tree.ParallelBound(value=after):
            return _ceiling(before) < _ceiling(after)
        case tree.With(name=name, value=before), tree.With(value=after) if name.text in POLICY_ARGUMENTS:
            # Two roles have no order, so either may let in a signer whom the other keeps out.
            is_stricter = _ceiling(after) <= _ceiling(before) < inf
            return isinstance(site.innermost(tree.WithClauses, removed), tree.Approval) and not is_stricter
    return False


def _ceiling(value: tree.Expression) -> float:
    number = literals.safe_integer(value)
    return inf if number is None else number
