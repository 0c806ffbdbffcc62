"""Keeps Python's cycle collector from walking syntax trees and facts, which takes longer than making them.

They have no cycles, so reference counting frees them even when the collector no longer sees them.
"""

from __future__ import annotations

import gc
from functools import cache

# Counts of new objects. Walking this many takes well under a millisecond.
_FREEZE_THRESHOLD = 2000
_COLLECTION_THRESHOLD = 20_000


def pause() -> None:
    """Disables the collector for start-up, which allocates much and frees nothing."""
    gc.disable()


def resume() -> None:
    gc.freeze()
    gc.set_threshold(_COLLECTION_THRESHOLD)
    gc.enable()


@cache
def free_start_up_garbage() -> None:
    """Frees 10 MB of classes that `lsprotocol` has discarded. It takes as long as ten keystrokes, so once."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def freeze_survivors() -> None:
    """Hides live objects from the collector, between the steps of long work whose results are kept."""
    if gc.get_count()[0] > _FREEZE_THRESHOLD:
        # The older generations may hold a whole open file, and have survived a collection already.
        gc.collect(0)
        gc.freeze()
