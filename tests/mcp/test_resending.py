"""A write is never sent again on the strength of an idempotency key, which no MCP server gets."""

import json
import re
from pathlib import Path

from tests.mcp.runs import bench_for
from tests.mcp.test_bridge import EFFECT, start_bridge
from touba_core.manifest.mcp import binding
from touba_core.manifest.mcp.binding import Server
from touba_core.runtime.retry import WriteOutcome

LINE = {"line": "a"}
KEYED = {"kind": "external_write", "retry_mode": "idempotency_key"}


def failed_write(local, folder, *, is_wrapped=False):
    bench = bench_for(folder, local)
    bench.binding("Write")["effect_contract"] = KEYED
    if is_wrapped:
        handler = bench.binding("Write")["handler"]
        handler |= {"command": "env", "args": [handler["command"], *handler["args"]]}
    local.configure(acts={"write": "fail"})
    seen = bench.run(LINE, entry="Write")
    local.configure(acts={})
    return bench, seen


def not_applied(seen):
    return {seen.writes[0].effect_id: WriteOutcome(False)}


def test_a_retry_needs_a_persons_word(any_server, tmp_path):
    bench, seen = failed_write(any_server, tmp_path)
    assert [write.needs_outcome for write in seen.writes] == [True]
    assert (bench.retry(seen).reason, len(any_server.calls())) == ("EffectOutcomeUnknown", 1)
    assert bench.retry(seen, not_applied(seen)).value == LINE


def test_a_write_that_an_earlier_version_recorded_with_a_key_is_not_sent_again(
    http_server, tmp_path, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(binding, "without_key_retries", lambda one: one)
        bench, seen = failed_write(http_server, tmp_path)
    assert [write.retry_mode for write in seen.writes] == ["idempotency_key"]
    assert (bench.retry(seen).reason, len(http_server.calls())) == ("EffectRequestConflict", 1)
    assert bench.retry(seen, not_applied(seen)).value == LINE


def test_a_function_in_the_servers_place_keeps_the_mode(stdio_server, tmp_path):
    def fail(line):
        raise OSError

    bench = bench_for(tmp_path, stdio_server)
    bench.binding("Write")["effect_contract"] = KEYED
    seen = bench.run(LINE, entry="Write", tool_functions={"Write": fail})
    assert [write.retry_mode for write in seen.writes] == ["idempotency_key"]


def test_a_wrapped_bridge_sends_again_only_on_a_persons_word(http_server, tmp_path):
    bench, seen = failed_write(http_server, tmp_path, is_wrapped=True)
    assert (bench.retry(seen).reason, len(http_server.calls())) == ("EffectOutcomeUnknown", 1)
    assert bench.retry(seen, not_applied(seen)).value == LINE


def attempt(bench, index):
    """What the bridge replies to another host."""
    bridge = start_bridge(bench, "Write", effect=EFFECT | {"attempt_index": index})
    reply = json.loads(bridge.communicate()[0])
    return reply["effect_receipt"]["outcome"], reply.get("error", {}).get("message")


def test_the_bridge_repeats_only_a_write_that_is_known_not_to_be_made(http_server, tmp_path):
    assert attempt(bench_for(tmp_path, http_server, Write=Server(("no-such-server",))), 1)[0] == "not_applied"
    bench = bench_for(tmp_path, http_server)
    http_server.configure(acts={"write": "fail"})
    assert (attempt(bench, 2)[0], len(http_server.calls())) == ("unknown", 1)
    http_server.configure(acts={})
    outcome, message = attempt(bench, 3)
    assert (outcome, len(http_server.calls())) == ("unknown", 1)
    Path(re.search("create the empty file `(.*)`", message)[1]).touch()
    assert attempt(bench, 4)[0] == "applied"
