"""A debugger with no protocol, on a program that is held in buffers."""

import asyncio
import json
from itertools import count

from tests.support import project
from touba_core.debug.breakpoints import Breakpoint, BreakpointRequest
from touba_core.debug.debugger import Debugger
from touba_core.debug.source_map import SourceMap
from touba_core.runtime import runs
from touba_core.runtime.options import Options
from touba_core.runtime.outcome import Outcome


class Driver:
    def __init__(self, bench, source):
        self._bench, self._project, self._heard = bench, project(source), asyncio.Queue()
        self.messages = []
        self.stopped, self.shown = self._heard.put_nowait, self.messages.append
        self.broke, self.noticed = self._heard.put_nowait, self.messages.append
        self.crashed = self.asked_model = self.messages.append
        self.debugger = Debugger(SourceMap(self._project.program), self, count(1))

    def logged(self, text, spot):
        self.messages.append(text)

    def ended(self, outcome, *, is_fork):
        self._heard.put_nowait(outcome)

    async def start(self, inputs, **options):
        asked = runs.Start(json.dumps(self._bench.air), None, inputs)
        options = Options(**self._bench.save(), **options)
        assert (
            await self.debugger.load(lambda controls: runs.start(self._bench.store, asked, options, controls))
            is None
        )
        self.debugger.begin(stops_on_entry=True)
        return await self.next()

    async def next(self):
        """A stop or an outcome."""
        if isinstance(heard := await self._heard.get(), BaseException):
            raise heard
        return heard

    async def go(self, stride=None):
        await self.debugger.step_or_continue(stride, self.debugger.focus.thread.number)
        return await self.next()

    async def walk(self):
        """Steps to the end, and yields the first line of each statement with its frame."""
        while True:
            top = self.debugger.focus.stack[0]
            yield self._project.text_of(top.spot.span).partition("\n")[0], top
            if isinstance(await self.go("in"), Outcome):
                return

    def break_at(self, *needles, **keys):
        path = self._project.entry
        lines = self._project.snapshot.source(path).text.split("\n")
        numbers = [number for number, line in enumerate(lines) if any(one in line for one in needles)]
        found = [
            Breakpoint(BreakpointRequest(number, path, number, **keys), self.debugger.sources)
            for number in numbers
        ]
        self.debugger.set_breakpoints(found)
        return [self._project.text_of(one.spot.span) for one in found]
