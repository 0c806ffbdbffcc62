import assert from "node:assert/strict";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { test, type TestContext } from "node:test";

import { Archive } from "../src/run/archive";
import { hasGaps, newRecord, reconcile, type RunRecord, settle } from "../src/run/record";
import type { Reply, Wait } from "../src/run/replies";

const WAIT = { id: "w", kind: "approval" } as Wait;

const recordOf = (runId = "run-1") =>
  newRecord({ uri: "file:///a.tb", entry: "strategy:m/Pay", isRehearsal: false, runId });
const events = (...indices: number[]) =>
  indices.map((index) => ({ kind: "x", event_id: `e${index}`, sequence_index: index }));

/** One segment, of which `streamed` arrived as it ran and `told` came with the reply. */
function segment(record: RunRecord, streamed: number[], told: number[], reply: Partial<Reply>): boolean {
  record.segments.push(events(...streamed));
  const trace = { run: { air_digest: null }, events: events(...told) };
  const outcome = { status: "success", reason: "completed", result: 7, messages: [{ text: "Hello" }], trace };
  return settle(record, { outcome, waits: [], ...reply }, record.messages);
}

async function archiveIn(context: TestContext): Promise<[Archive, string]> {
  const folder = await fs.mkdtemp(path.join(tmpdir(), "archive-"));
  context.after(() => fs.rm(folder, { recursive: true }));
  return [new Archive(folder, assert.ifError), folder];
}

test("a reply fills in the events that a flood has dropped", () => {
  const record = recordOf();
  assert.equal(segment(record, [0, 1], [0, 1], { waits: [WAIT], resumable: true }), false);
  assert.deepEqual([record.state, record.ending], ["waiting", undefined]);
  assert.equal(segment(record, [2, 4], [2, 3, 4], {}), true);
  assert.deepEqual(
    [record.state, record.ending?.result, record.messages.count, hasGaps(record)],
    ["ended", 7, 2, false],
  );
});

test("a resume that is turned away leaves the timeline and the wait as they were", () => {
  const record = recordOf();
  segment(record, [0], [0], { waits: [WAIT], resumable: true });
  const failure = { code: "WrongSigner", cause: "", chain: [], remedy: "", nodeId: null };
  segment(record, [1, 2], [1, 2], { waits: [WAIT], resumable: true, failure });
  assert.deepEqual(
    [record.state, record.segments.flat(), record.trouble?.failure],
    ["waiting", events(0), failure],
  );
});

test("a run that went on elsewhere has a gap, and one that ended there cannot be answered", () => {
  const record = recordOf();
  segment(record, [0], [0], { waits: [WAIT], resumable: true });
  segment(record, [5], [5], { waits: [WAIT], resumable: true });
  reconcile(record, undefined);
  assert.deepEqual([hasGaps(record), record.state, record.waits], [true, "gone", []]);
});

test("inputs are stored only once they are known to hold no secret", async (context) => {
  const [archive] = await archiveIn(context);
  for (const mayKeepInputs of [undefined, false, true]) {
    await archive.keepRun({ ...recordOf(), inputs: { key: "k" }, mayKeepInputs });
    assert.deepEqual((await archive.run("run-1"))?.inputs, mayKeepInputs ? { key: "k" } : undefined);
  }
});

test("no number of ended runs pushes a paused one out", async (context) => {
  const [archive, folder] = await archiveIn(context);
  await archive.keepRun({ ...recordOf("paused"), state: "waiting" });
  for (let index = 0; index < 25; index++)
    await archive.keepRun({ ...recordOf(`r${index}`), state: "ended" });
  assert.equal((await archive.run("paused"))?.state, "waiting");
  assert.equal((await fs.readdir(path.join(folder, "ended"))).length, 20);
});

test("a file of another version, or a damaged one, counts as absent", async (context) => {
  const [archive, folder] = await archiveIn(context);
  await archive.keepInputs("a", "b", { cents: 1 });
  assert.deepEqual(await archive.inputs("a", "b"), { cents: 1 });
  const [name = ""] = await fs.readdir(path.join(folder, "inputs"));
  for (const text of ['{"version": 2, "value": {}}', "{"]) {
    await fs.writeFile(path.join(folder, "inputs", name), text);
    assert.equal(await archive.inputs("a", "b"), undefined);
  }
});
