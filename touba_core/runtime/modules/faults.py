"""What can go wrong with a module, in words that hold nothing which the module wrote."""

from __future__ import annotations

import builtins
from enum import Enum

from touba_core.runtime.codes import Provider


class Fault(Enum):
    """The values are the codes of a Python module."""

    IMPORT = Provider.PythonHostImportFailed
    CONFIGURATION = Provider.PythonHostConfigurationInvalid
    CALLBACK = Provider.PythonHostCallbackFailed
    TIMEOUT = Provider.PythonHostTimeout
    PAYLOAD = Provider.PythonHostPayloadInvalid
    UNAVAILABLE = Provider.PythonHostUnavailable


class ModuleError(Exception):
    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault
        self.message = message


_ERROR_NAMES = ("Error", "RangeError", *(name for name in dir(builtins) if name.endswith(("Error", "Exit"))))


def raised(whereabouts: object) -> str:
    """Such as "raised `KeyError` on line 7". Only a name of the language's own is repeated."""
    facts = whereabouts if isinstance(whereabouts, dict) else {}
    name, line = facts.get("error"), facts.get("line")
    what = f"`{name}`" if name in _ERROR_NAMES else "an exception"
    return f"raised {what}" + (f" on line {line}" if isinstance(line, int) else "")
