"""An `ask` in a loop, under the debugger."""

import asyncio

from tests.debug.driving import Driver
from tests.runtime.bench import Bench

SOURCE = """
    strategy Run
        do
            for cents in [5, 7]
                ask
                    with prompt as f"Pay {text(cents)}?"
                    into answer
                show
                    with message as f"{text(cents)}: {answer}"
    """


def test_each_pass_is_asked_about_in_the_run_and_in_a_fork(tmp_path):
    async def debug():
        driver = Driver(Bench(tmp_path, SOURCE), SOURCE)
        debugger = driver.debugger
        await driver.start({})
        await driver.go()
        first = debugger.open_wait()
        debugger.answer("yes")
        await driver.next()
        assert debugger.open_wait().wait.prompt == "Pay 7?"
        debugger.fork(first, "forked")
        await driver.next()
        await driver.go()
        assert (debugger.is_fork, debugger.open_wait().wait.prompt) == (True, "Pay 7?")
        await debugger.leave_fork()
        await driver.next()
        debugger.answer("no")
        assert (await driver.next()).reason == "completed"
        return driver.messages

    assert asyncio.run(debug()) == ["5: yes", "5: forked", "7: no"]
