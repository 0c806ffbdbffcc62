"""Faults in what the command line names, as admission refusals."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from touba_core.cli.json_text import InputError, parsed, read_json
from touba_core.cli.run.flags import Flags
from touba_core.runtime.errors import Admission, AdmissionError


class UsageRefusal(AdmissionError):
    """It exits 2, where other refusals exit 1."""


def bad_usage(message: str) -> UsageRefusal:
    return UsageRefusal(Admission.ArgumentsInvalid, "arguments", message)


@contextmanager
def refused_as(code: Admission, stage: str, *, is_usage: bool = False) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise (UsageRefusal if is_usage else AdmissionError)(code, stage, str(error)) from error


def object_from(
    flags: Flags, name: str, code: Admission = Admission.ArgumentsInvalid, stage: str = "arguments"
) -> dict[str, object] | None:
    """What is in the file of the flag `name`, or inline after `name-json`."""
    is_inline = (inline := f"{name}-json") in flags
    if not is_inline and name not in flags:
        return None
    with refused_as(code, stage, is_usage=is_inline):
        value = parsed(flags[inline], inline) if is_inline else read_json(flags[name])
        if not isinstance(value, dict):
            raise InputError(f"{inline if is_inline else flags[name]} must be a JSON object.")
    return value
