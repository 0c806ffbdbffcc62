"""One function for each LSP method. Each translates, calls the core, and translates back.

Every module here lists what it offers in `FEATURES`, and its `workspace/executeCommand`s in `COMMANDS`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Feature(NamedTuple):
    method: str
    handler: Callable[..., object]
    options: object = None
