"""The requests that look at a stopped run."""

from __future__ import annotations

from itertools import count
from typing import TypeVar

from touba_core.debug.debugger import Debugger, trouble_of
from touba_core.debug.evaluation import LONGEST_PREVIEW, LONGEST_TEXT, Variable
from touba_core.debug.source_map import DebugError
from touba_core.debug.stacks import StackFrame
from touba_core.runtime.advice import remedy
from touba_core.runtime.values import Object, without_none
from touba_lsp.dap.places import Places
from touba_lsp.dap.wire import optional, required

T = TypeVar("T")

# A text cannot be unfolded, so more of it is shown than of a record.
_LONGEST_SCALAR = 2000


class Inspector:
    def __init__(self, debugger: Debugger, places: Places) -> None:
        self._debugger = debugger
        self._places = places
        self._numbers = count(1)
        # What the client knows by a number. None is given out twice, so a stale one is refused.
        self._known: dict[int, StackFrame | Variable] = {}
        self._frame_ids: dict[int, list[int]] = {}

    def forget(self) -> None:
        self._known, self._frame_ids = {}, {}

    def stack_trace(self, arguments: Object) -> Object:
        thread = required(arguments, "threadId", int)
        stack = self._debugger.position(thread).stack
        if thread not in self._frame_ids:
            self._frame_ids[thread] = list(map(self._number, stack))
        frames = [
            {"id": number, "name": frame.name, **self._places.of(frame.spot)}
            for number, frame in zip(self._frame_ids[thread], stack, strict=True)
        ]
        start, levels = (optional(arguments, key, int, 0) for key in ("startFrame", "levels"))
        return {"stackFrames": frames[start:][: levels or None], "totalFrames": len(frames)}

    def scopes(self, arguments: Object) -> Object:
        frame = self._found(required(arguments, "frameId", int), StackFrame)
        scopes = []
        for name, variables in self._debugger.scopes(frame):
            members = Variable(name, {one.name: one for one in variables})
            hint = without_none(presentationHint="locals" if name == "Locals" else None)
            counted = {"variablesReference": self._number(members), "namedVariables": len(variables)}
            scopes.append({"name": name, **counted, "expensive": False, **hint})
        return {"scopes": scopes}

    def variables(self, arguments: Object) -> Object:
        whole = self._found(required(arguments, "variablesReference", int), Variable)
        kind = "indexed" if isinstance(whole.opened.value, list) else "named"
        if optional(arguments, "filter", str, kind) != kind:
            return {"variables": []}
        start, most = (optional(arguments, key, int, 0) for key in ("start", "count"))
        parts = self._debugger.printer.parts(whole, start, most or None)
        return {
            "variables": [
                without_none(name=part.name, value=self._text(part), evaluateName=part.expression)
                | self._shape(part)
                for part in parts
            ]
        }

    def evaluate(self, arguments: Object) -> Object:
        if frame_id := optional(arguments, "frameId", int, 0):
            frame = self._found(frame_id, StackFrame)
        else:
            frame = self._debugger.focus.stack[0]
        found = self._debugger.evaluate(required(arguments, "expression", str), frame)
        is_whole = optional(arguments, "context", str, "") in ("clipboard", "repl")
        text = self._debugger.printer.text(found, LONGEST_TEXT) if is_whole else self._text(found)
        return {"result": text, **self._shape(found)}

    def exception_info(self, arguments: Object) -> Object:
        debugger = self._debugger
        position = debugger.position(required(arguments, "threadId", int))
        error = debugger.timeline.failures.get(debugger.current_stop().moment)
        if error is None or position is not debugger.focus:
            raise DebugError("This thread has not stopped at a refusal or a failure.")
        message = debugger.redacted(error.message)
        advice = debugger.redacted(remedy(error.code, error.details))
        details = {"message": message, "typeName": error.code, "fullTypeName": f"{error.family}.{error.code}"}
        mode = "always" if trouble_of(error) in debugger.troubles else "never"
        return {
            "exceptionId": error.code,
            "description": f"{message} {advice}",
            "breakMode": mode,
            "details": details,
        }

    def _text(self, variable: Variable) -> str:
        is_text = isinstance(variable.opened.value, str)
        return self._debugger.printer.text(variable, _LONGEST_SCALAR if is_text else LONGEST_PREVIEW)

    def _shape(self, variable: Variable) -> Object:
        shape = without_none(type=variable.type_name or None, variablesReference=0)
        if isinstance(value := variable.opened.value, list | dict) and value:
            shape["indexedVariables" if isinstance(value, list) else "namedVariables"] = len(value)
            shape["variablesReference"] = self._number(variable)
        return shape

    def _number(self, known: StackFrame | Variable) -> int:
        self._known[number := next(self._numbers)] = known
        return number

    def _found(self, number: int, kind: type[T]) -> T:
        self._debugger.current_stop()
        if not isinstance(found := self._known.get(number), kind):
            raise DebugError(
                f"There is no {'frame' if kind is StackFrame else 'variable'} {number} at this stop."
            )
        return found
