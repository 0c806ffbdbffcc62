"""Describes an internal error without revealing any value of a run."""

from __future__ import annotations

import traceback
from pathlib import Path


def type_and_location(error: BaseException) -> str:
    """Names the exception's type, file and line. Its message is left out, since it may hold any value."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {Path(place.filename).name}:{place.lineno}"
