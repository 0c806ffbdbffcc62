"""From the bytes of a file to a JSON value."""

from __future__ import annotations

import codecs

from pydantic_core import from_json

from touba_core.air.loader.errors import AirError
from touba_core.base.strict_json import repeated_keys

# A program of a thousand lines compiles to less than a megabyte.
MAX_BYTES = 256 * 2**20


def parse(data: str | bytes) -> object:
    # A lone surrogate is let through here so that it is refused like any other bad UTF-8.
    encoded = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(encoded) > MAX_BYTES:
        raise AirError(None, "$", f"The document is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        text = encoded.decode()
    except UnicodeDecodeError as error:
        raise AirError(None, "$", f"The document is not UTF-8: see byte {error.start}.") from None
    try:
        # This parser stops at 200 levels of nesting, so later steps cannot run out of stack.
        value = from_json(encoded.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise AirError(None, "$", f"The document cannot be read as JSON: {error}.") from None
    text = text.removeprefix("\ufeff")
    for repeat in repeated_keys(text):
        line = text.count("\n", 0, repeat.start) + 1
        raise AirError(None, "$", f"The document is ambiguous: on line {line}, {repeat.complaint()}.")
    return value
