"""However a run ends, it leaves no process of a module behind."""

import asyncio
import sys

import pytest

from tests.runtime.plugins.programs import is_running, mjs, py, until, written
from touba_core.runtime.plugins.adapters import started_provider

# Each starts a child, writes both process ids beside itself, and spins where no signal handler can run.
STUBBORN = [
    py("""
import os, pathlib, re, signal, subprocess
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "600"])
pathlib.Path(__file__).with_name("pids").write_text(f"{os.getpid()} {child.pid}")
re.match("(a+)+b", "a" * 99)
"""),
    mjs("""
import {spawn} from "node:child_process";
import {writeFileSync} from "node:fs";
process.on("SIGTERM", () => {});
writeFileSync(new URL("pids", import.meta.url), `${process.pid} ${spawn("sleep", ["600"]).pid}`);
for (;;);
"""),
]
PARENT = """
import asyncio, pathlib, sys
from touba_core.runtime.plugins.adapters import started_provider
asyncio.run(started_provider(pathlib.Path(sys.argv[1])).__aenter__())
"""


async def running_pids(folder):
    await until(lambda: (folder / "pids").exists() and (folder / "pids").read_text())
    pids = (folder / "pids").read_text().split()
    assert list(map(is_running, pids)) == [True, True]
    return pids


@pytest.mark.parametrize(("name", "code"), STUBBORN)
async def test_when_the_parent_is_killed(tmp_path, name, code):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT, written(tmp_path / name, code)
    )
    try:
        pids = await running_pids(tmp_path)
    finally:
        parent.kill()
        await parent.wait()
    await until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(("name", "code"), STUBBORN)
async def test_when_the_load_is_cancelled(tmp_path, name, code):
    loading = asyncio.create_task(started_provider(written(tmp_path / name, code)).__aenter__())
    pids = await running_pids(tmp_path)
    loading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await loading
    await until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("""
import atexit, pathlib, subprocess
atexit.register(pathlib.Path(__file__).with_name("left").touch)
def decide(request): return subprocess.Popen(["sleep", "600"]).pid
"""),
        mjs("""
import {spawn} from "node:child_process";
import {writeFileSync} from "node:fs";
process.on("exit", () => writeFileSync(new URL("left", import.meta.url), ""));
export default () => spawn("sleep", ["600"]).pid;
"""),
    ],
)
async def test_at_the_end_exit_hooks_run_and_children_are_killed(tmp_path, monkeypatch, name, code):
    monkeypatch.setattr("touba_core.runtime.plugins.loader._GRACE_SECONDS", 60)
    async with started_provider(written(tmp_path / name, code)) as provider:
        pid = await provider.decide({}, {})
        assert is_running(pid)
    assert (tmp_path / "left").exists()
    await until(lambda: not is_running(pid))
