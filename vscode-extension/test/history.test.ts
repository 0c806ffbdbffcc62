import assert from "node:assert/strict";
import { test } from "node:test";

import { lookOfRun, lookOfStep, merged, type PastRun } from "../src/run/history";
import { adoptEvents, hasGaps, newRecord, stageOf } from "../src/run/record";

const RUN: PastRun = {
  runId: "one",
  entry: "strategy:m/Pay",
  name: "Pay",
  uri: "file:///p/src/m.tb",
  project: "file:///p",
  rehearsal: false,
  startedAt: "2026-03-04T10:00:00.000Z",
  status: "failure",
  standing: "failed with ToolHandlerTimeout",
  inputs: '{"cents": 7}',
  writes: null,
  hasUnknownWrite: false,
  canResume: false,
  canRetry: true,
  revision: "1",
};

const lookOf = (changes: Partial<PastRun>) => lookOfRun({ ...RUN, ...changes }, new Date(RUN.startedAt));

test("a row offers only what can be done with its run", () => {
  assert.equal(lookOf({}).abilities, "run retryable idle");
  assert.equal(
    lookOf({ status: "waiting", canResume: true, canRetry: false }).abilities,
    "run resumable idle",
  );
  assert.equal(lookOf({ status: "running", canRetry: false }).abilities, "run");
});

test("a rehearsal and a write of unknown outcome stand out", () => {
  const [played, unsure] = [
    lookOf({ rehearsal: true }),
    lookOf({ status: "cancelled", hasUnknownWrite: true }),
  ];
  assert.deepEqual([played.label, played.icon[0], unsure.icon[0]], ["Pay (rehearsal)", "beaker", "warning"]);
});

test("a run of another day has its date, and one of several projects names its own", () => {
  const { description } = lookOfRun(RUN, new Date("2026-04-01"), "shop");
  assert.match(description, /^failed with ToolHandlerTimeout · .*26.* · shop · \{"cents": 7\}$/);
  assert.doesNotMatch(lookOf({}).description, /26/);
});

test("a step of a kind that a later server adds still has a row", () => {
  const look = lookOfStep({ kind: "new", state: "failed", title: "T", details: ["a", "b"], nodeId: null });
  assert.deepEqual([look.tooltip, look.icon], ["T\na\nb", ["circle-outline", "testing.iconFailed"]]);
});

test("nested folders list a run once, and two projects may share an id", () => {
  const other = { ...RUN, project: "file:///q", startedAt: "2026-03-05T10:00:00.000Z" };
  assert.deepEqual(merged([[RUN], [RUN, other]]), [other, RUN]);
});

function events(segment: string, ...indices: number[]) {
  return indices.map((index) => ({ kind: "x", event_id: `${segment}${index}`, sequence_index: index }));
}

function adopted(own: ReturnType<typeof events>, stored: ReturnType<typeof events>) {
  const record = newRecord({ uri: RUN.uri, entry: RUN.entry, isRehearsal: false, runId: "one" });
  record.segments = [own];
  adoptEvents(record, stored);
  return record;
}

const idsOf = (record: ReturnType<typeof adopted>) => record.segments.flat().map((one) => one.event_id);

test("the journal's events replace those that a crash took back", () => {
  const record = adopted(events("a", 0, 1, 2), [...events("a", 0, 1), ...events("b", 2, 3)]);
  assert.deepEqual([idsOf(record), hasGaps(record)], [["a0", "a1", "b2", "b3"], false]);
});

test("events that only this window saw are kept: after the last commit, and from an earlier release", () => {
  assert.deepEqual(idsOf(adopted(events("a", 0, 1, 2), events("a", 0, 1))), ["a0", "a1", "a2"]);
  assert.deepEqual(idsOf(adopted(events("a", 0, 1), events("b", 2, 3))), ["a0", "a1", "b2", "b3"]);
  assert.deepEqual(idsOf(adopted(events("a", 0), [])), ["a0"]);
});

test("a run is no longer behind once the journal's events reach its pause or its end", () => {
  const record = { ...adopted([], []), state: "ended" as const };
  adoptEvents(record, events("a", 0));
  assert.notEqual(record.seenStage, stageOf(record));
  adoptEvents(record, [...events("a", 0), { kind: "run_completed", event_id: "a1", sequence_index: 1 }]);
  assert.equal(record.seenStage, stageOf(record));
});
