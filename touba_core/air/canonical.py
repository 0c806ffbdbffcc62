"""The bytes of an AIR file."""

from __future__ import annotations

from pydantic import BaseModel


def render(part: BaseModel) -> str:
    # Unlike `json.dumps`, pydantic spells very small floats as the reference does: `0.00001`, `1e-6`.
    return part.model_dump_json(indent=2) + "\n"
