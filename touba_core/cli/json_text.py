"""JSON as the commands read and print it."""

from __future__ import annotations

import json
import re
from pathlib import Path

from touba_core.air.loader import MAX_BYTES
from touba_core.manifest import json_values
from touba_core.manifest.validation import Model, validated

# What `json` leaves as it is, though it would steer a terminal or cannot be encoded.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


class InputError(Exception):
    """The message names the file or flag, and the cause."""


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
    found = validated(model, value)
    if isinstance(found, list):
        first = found[0]
        place = f" at {'.'.join(map(str, first.path))}" if first.path else ""
        raise InputError(f"{origin}: {first.code}{place}: {first.message} {first.help or ''}".strip())
    return found


def one_line(value: object) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False))


def indented(value: object) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False, indent=2)) + "\n"


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
