"""Keeps Python's cycle collector from walking syntax trees and facts, which takes longer than making them.

They have no cycles, so reference counting frees them even when the collector no longer sees them.
"""

from __future__ import annotations

import gc
import time
from functools import cache

# Counts of new objects. Walking this many takes well under a millisecond.
_FREEZE_THRESHOLD = 2000
_COLLECTION_THRESHOLD = 20_000
# Besides those of start-up, which are about as many.
_MAX_OBJECTS_TO_WALK = 100_000
_BETWEEN_COUNTS_SECONDS = 0.001
_LARGE_BLOCK_BYTES = 8_000_000

_next_count_at = 0.0
# `gc.get_freeze_count` would walk them all.
_frozen_since_start_up = 0


def pause() -> None:
    """Disables the collector for start-up, which allocates much and frees nothing."""
    gc.disable()


def resume() -> None:
    gc.freeze()
    gc.set_threshold(_COLLECTION_THRESHOLD)
    gc.enable()
    # glibc maps each large block anew, until it has seen a larger one freed. For the long replies after each
    # keystroke in a big file, those page faults would add a fifth. This block's pages are never touched.
    bytes(_LARGE_BLOCK_BYTES)


@cache
def free_start_up_garbage() -> None:
    """Frees 10 MB of classes that `lsprotocol` has discarded. It walks every object, so it runs once."""
    # A search may have read the whole project already, and walking that would stall the server.
    if _frozen_since_start_up < _MAX_OBJECTS_TO_WALK:
        gc.unfreeze()
        gc.collect()
        gc.freeze()


def freeze_survivors() -> None:
    """Hides live objects from the collector, between the steps of long work whose results are kept."""
    global _next_count_at, _frozen_since_start_up
    if (now := time.perf_counter()) < _next_count_at:
        return
    _next_count_at = now + _BETWEEN_COUNTS_SECONDS
    # `gc.get_count` subtracts what was freed, so it stays low while new trees take the place of evicted ones.
    if (young := len(gc.get_objects(0))) > _FREEZE_THRESHOLD:
        _frozen_since_start_up += young
        # The older generations may hold a whole open file, and have survived a collection already.
        gc.collect(0)
        gc.freeze()
