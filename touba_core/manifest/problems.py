"""What is wrong in a JSON file, and where."""

from __future__ import annotations

from dataclasses import dataclass

from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.strict_json import RepeatedKey

JsonPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """Its words quote the program and the format, and no value of the file: that may be a pasted secret."""

    code: HostError | HostWarn | Hint
    # It may lead to something that is missing. The fault then lies with the last step that exists.
    path: JsonPath
    message: str
    help: str | None = None
    # The fault is in the last key of the path, not in its value.
    is_on_key: bool = False
    # In code points, for text that is not JSON and so has no paths.
    offset: int | None = None
    # The declaration that the file does not fit.
    ref: str | None = None
    # What would mend it: the element to add, or the value or key to put in place.
    wanted: object = None
    # For a key that is given twice. A path cannot tell the two apart.
    repeat: RepeatedKey | None = None
