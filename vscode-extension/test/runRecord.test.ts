import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { test, type TestContext } from "node:test";

import { applyReply, hasGaps, newRecord, reconcile, type RunRecord } from "../src/run/record";
import type { ListedRun, Reply, Wait } from "../src/run/serverProtocol";
import { RunStorage } from "../src/run/storage";
import { noticeOf, summarizeInputs } from "../src/run/status";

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
  return applyReply(record, { outcome, waits: [], ...reply }, record.messages);
}

async function archiveIn(context: TestContext): Promise<[RunStorage, string]> {
  const folder = await fs.mkdtemp(path.join(tmpdir(), "archive-"));
  context.after(() => fs.rm(folder, { recursive: true }));
  return [new RunStorage(folder, assert.ifError), folder];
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
  reconcile(record, null);
  assert.deepEqual([hasGaps(record), record.state, record.waits], [true, "gone", []]);
});

const PAID = { tool_ref: "tool:m/Send", effect_id: "effect:1", state: "applied" };

function listed(fields: Partial<ListedRun>): ListedRun {
  const known = {
    inputs: { order: "1001" },
    messages: ["Quoted", "Paid"],
    isElsewhere: false,
    canRetry: false,
  };
  return { ...known, waits: [], writes: [], ending: null, failure: null, ...fields } as ListedRun;
}

test("a run that began elsewhere gets its inputs and messages, and follows its journal to the end", () => {
  const record = recordOf();
  reconcile(record, listed({ state: "waiting", waits: [WAIT] }));
  assert.deepEqual([record.inputs, record.messages.latest], [{ order: "1001" }, ["Quoted", "Paid"]]);
  assert.equal(noticeOf(record)?.text, "The run of Pay paused, waiting for an approval.");
  reconcile(record, listed({ state: "running", isElsewhere: true }));
  assert.deepEqual([record.state, record.waits, noticeOf(record)], ["elsewhere", [], undefined]);
  const ending = { status: "cancelled", reason: "cancelled", result: null };
  reconcile(record, listed({ state: "ended", ending, writes: [PAID] }));
  assert.equal(noticeOf(record)?.text, "The run of Pay was cancelled. It made 1 write through Send.");
});

test("the notice of a stop has the server's reason, if there is one", () => {
  const record = recordOf();
  const ending = { status: "stopped", reason: "explicit_stop", result: null };
  reconcile(record, listed({ state: "ended", ending }));
  assert.deepEqual(
    ["The program reached `stop`", null].map((why) => noticeOf(record, why)?.text),
    ["The run of Pay stopped: the program reached stop.", "The run of Pay stopped."],
  );
});

test("a failure goes once a retry elsewhere has succeeded, and an ending outlasts its journal", () => {
  const record = recordOf();
  const failure = { code: "ToolHandlerTimeout", cause: "", chain: [], remedy: "", nodeId: null };
  segment(record, [0], [0], { failure, canRetry: true });
  const ending = { status: "success", reason: "paid", result: 9 };
  for (const journal of [listed({ state: "ended", ending, writes: [PAID] }), null]) {
    reconcile(record, journal);
    assert.deepEqual([record.ending, record.trouble, record.writes], [ending, undefined, [PAID]]);
    assert.ok(!record.canRetry);
  }
});

test("a line of inputs never ends in the middle of a number", () => {
  assert.equal(summarizeInputs({ note: "x".repeat(100), cents: 123456789 }).slice(-9), '"cents":…');
});

test("a record as the first release stored it opens whole", async (context) => {
  const [archive, folder] = await archiveIn(context);
  const { subject, messages } = recordOf();
  const kept = { subject, messages, state: "running", segments: [events(0)], waits: [] };
  const value = { ...kept, unknownWrites: [{ tool_ref: "tool:m/Send", effect_id: "effect:1" }] };
  const name = `${createHash("sha256").update("run-1").digest("hex")}.json`;
  await fs.mkdir(path.join(folder, "unfinished"));
  await fs.writeFile(path.join(folder, "unfinished", name), JSON.stringify({ version: 1, value }));
  const record = await archive.run("run-1");
  assert.deepEqual(record, {
    ...kept,
    writes: [{ ...PAID, state: "unknown" }],
    seenStage: record?.seenStage,
  });
  assert.deepEqual(await archive.interruptedRuns(), [record]);
});

test("inputs are stored only once they are known to hold no secret", async (context) => {
  const [archive] = await archiveIn(context);
  for (const mayKeepInputs of [undefined, false, true]) {
    await archive.saveRun({ ...recordOf(), inputs: { key: "k" }, mayKeepInputs });
    assert.deepEqual((await archive.run("run-1"))?.inputs, mayKeepInputs ? { key: "k" } : undefined);
  }
});

test("no number of ended runs pushes a paused one out", async (context) => {
  const [archive, folder] = await archiveIn(context);
  await archive.saveRun({ ...recordOf("paused"), state: "waiting" });
  for (let index = 0; index < 25; index++)
    await archive.saveRun({ ...recordOf(`r${index}`), state: "ended" });
  assert.equal((await archive.run("paused"))?.state, "waiting");
  assert.equal((await fs.readdir(path.join(folder, "ended"))).length, 20);
});

test("a file of another version, or a damaged one, counts as absent", async (context) => {
  const [archive, folder] = await archiveIn(context);
  await archive.saveInputs("a", "b", { cents: 1 });
  assert.deepEqual(await archive.inputs("a", "b"), { cents: 1 });
  const [name = ""] = await fs.readdir(path.join(folder, "inputs"));
  for (const text of ['{"version": 2, "value": {}}', "{"]) {
    await fs.writeFile(path.join(folder, "inputs", name), text);
    assert.equal(await archive.inputs("a", "b"), undefined);
  }
});
