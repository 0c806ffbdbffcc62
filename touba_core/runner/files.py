"""Reads the text and JSON files that a user names, with errors that say where the fault is."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.air.loader import MAX_BYTES
from touba_core.manifest import json_values
from touba_core.runner.errors import InputError

if TYPE_CHECKING:
    from touba_core.manifest.validation import Model


def read_text(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except ValueError:
        raise InputError(f"{path}: It is not UTF-8 text.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: It is larger than {MAX_BYTES >> 20} MiB.")
    return text


def parsed(text: str, origin: object) -> object:
    """Parses JSON. `origin` is the file or flag that an error names."""
    if not text.strip():
        raise InputError(f"{origin} is empty.")
    try:
        return json_values.parse(text)
    except json_values.NotJsonError as error:
        *above, before = text[: error.offset].split("\n")
        place = f"line {len(above) + 1}, column {len(before) + 1}"
        if isinstance(error, json_values.AmbiguousJsonError):
            raise InputError(f"{origin}: {place}: {error}") from None
        raise InputError(f"{origin} is not JSON: {place}: {str(error).replace('The file', 'It')}") from None


def read_json(path: Path) -> object:
    return parsed(read_text(path), path)


def as_model(model: type[Model], value: object, origin: object) -> Model:
    # It loads the model of every kind of host file, which most readers of a text do not need.
    from touba_core.manifest.validation import validated

    found = validated(model, value)
    if isinstance(found, list):
        raise InputError(f"{origin}: {found[0].in_full}")
    return found
