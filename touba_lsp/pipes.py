"""Standard input and output, as LSP and DAP both use them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import BinaryIO


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Takes over stdin and stdout, so that stray prints and child processes cannot reach them."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(sys.stderr.fileno(), 1)
    return pipes


def bodies(reader: BinaryIO) -> Iterator[bytes]:
    """Yields each message's body. Headers may have any case and spacing, where pygls would hang."""
    length = None
    for line in reader:
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length" and value.strip().isdigit():
            length = int(value)
        elif length is not None and not line.strip():
            yield reader.read(length)
            length = None
