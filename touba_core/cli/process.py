"""Settings of the `touba` command's own process, which shorten its start and its exit."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_ALLOCATIONS_PER_COLLECTION = 20_000
_PYDANTIC_PLUGIN_LOADER = "pydantic.plugin._loader"


@contextmanager
def building_until_exit(*kept: object) -> Iterator[None]:
    """Hides what is built meanwhile from the cycle collector, for work that leaves no garbage.

    Walking classes and functions would take a quarter of a short run's time. `kept` is never freed object
    by object either, since the end of the process frees it at once.
    """
    gc.disable()
    # Once this cycle is frozen, nothing frees it.
    cycle = [*kept]
    cycle.append(cycle)
    try:
        yield
    finally:
        gc.freeze()
        # A run goes on to build its validators, which are not garbage either.
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        gc.enable()
        # The collections of the interpreter's exit would walk all that the command has built since.
        atexit.register(gc.freeze)


def skip_pydantic_plugins() -> None:
    """Keeps pydantic from searching every installed package for plug-ins. Users' code runs in children.

    `PYDANTIC_DISABLE_PLUGINS` would reach child processes, and would still import the search, which is most
    of its cost. A pydantic that wants more of its loader than `get_plugins` gets the real one.
    """

    def from_real_loader(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(_PYDANTIC_PLUGIN_LOADER) is loader:
            del sys.modules[_PYDANTIC_PLUGIN_LOADER]
        return getattr(import_module(_PYDANTIC_PLUGIN_LOADER), name)

    loader = ModuleType(_PYDANTIC_PLUGIN_LOADER)
    vars(loader).update(get_plugins=tuple, __getattr__=from_real_loader)
    sys.modules.setdefault(_PYDANTIC_PLUGIN_LOADER, loader)
