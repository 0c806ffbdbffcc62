"""Keeps Python's collector of cycles from walking trees and facts, which takes longer than making them.

They have no cycles, so counting references frees them even when the collector no longer sees them.
"""

from __future__ import annotations

import gc

# New objects. Walking this many takes well under a millisecond.
_WORTH_SETTING_ASIDE = 2000
_BETWEEN_COLLECTIONS = 20_000


def hold_off() -> None:
    """For start-up, which makes much and drops nothing."""
    gc.disable()


def resume() -> None:
    gc.freeze()
    gc.set_threshold(_BETWEEN_COLLECTIONS)
    gc.enable()


def set_aside() -> None:
    """For between the steps of long work whose results are kept."""
    if gc.get_count()[0] > _WORTH_SETTING_ASIDE:
        gc.collect()
        gc.freeze()
