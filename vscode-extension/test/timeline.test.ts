import assert from "node:assert/strict";
import { test } from "node:test";

import { endedState } from "../src/run/status";
import { lastFailure, type TraceEvent, withoutNesting } from "../src/run/timeline/events";
import { type Labeller, pathOf } from "../src/run/timeline/rows";
import { Timeline } from "../src/run/timeline/timeline";
import { readTrace } from "../src/run/traceFile";
import { moveFor, outline } from "../webviews/timeline/outline";

const [PAY, PRICE, SEND] = ["strategy:m/Pay", "skill:m/Price", "tool:m/Send"];

type Span = { span_id: string; target_ref: string; parent_span_id?: string; call_event_id?: string };

let count = 0;

function event(kind: string, span?: Span, facts: object = {}, node?: string): TraceEvent {
  const air_ref = node && { node_id: `node:${node}` };
  return {
    kind,
    event_id: `e${count}`,
    sequence_index: count++,
    air_ref,
    payload: { ...facts, trace_context: span },
  };
}

/** The event that starts a call, and the span of what happens inside it. */
function call(from: Span, target_ref: string, node: string, facts = {}): [TraceEvent, Span] {
  const start = event("call_started", from, { target_ref, ...facts }, node);
  const call_event_id = String(start.event_id);
  return [start, { span_id: `in-${call_event_id}`, target_ref, parent_span_id: from.span_id, call_event_id }];
}

function beginning(): [TraceEvent[], Span] {
  count = 0;
  const pay = { span_id: "pay", target_ref: PAY };
  return [[event("run_started", undefined, { entry_ref: PAY }), event("scope_entered", pay)], pay];
}

function folded(events: TraceEvent[]): Timeline {
  return Timeline.of(events, false);
}

/** Stands in for the server. Its words show which event each row was labelled with. */
const byKind: Labeller = (events) =>
  Promise.resolve(events.map(({ kind }) => ({ title: `<${kind}>`, note: `note of ${kind}`, by: null })));

async function drawn(events: TraceEvent[]): Promise<string[]> {
  const { rows } = folded(events);
  await rows.fetchLabels(byKind);
  return outline(rows.all, new Map()).map(
    ({ row, depth }) => "  ".repeat(depth) + [row.title, row.status].filter(Boolean).join(": "),
  );
}

/** Two segments: up to an approval inside `Price`, and from its answer to the end, under new spans. */
function pausedAndResumed(): [TraceEvent[], TraceEvent[]] {
  const [start, pay] = beginning();
  const [calling, price] = call(pay, PRICE, "1");
  const first = [
    ...start,
    calling,
    event("human_approval_requested", price, {}, "2"),
    event("run_completed", undefined, { status: "stopped", reason: "human_approval_pending" }),
  ];
  const payAgain = { span_id: "pay2", target_ref: PAY };
  const priceAgain = { span_id: "price2", target_ref: PRICE, parent_span_id: "pay2" };
  const second = [
    event("run_started", undefined, { entry_ref: PAY }),
    event("human_approval_requested", priceAgain, {}, "2"),
    event("human_approval_decided", priceAgain, { decision: "approved" }, "2"),
    event("call_completed", payAgain, { target_ref: PRICE }, "1"),
    event("run_completed", undefined, { status: "success", reason: "completed" }),
  ];
  return [first, second];
}

test("a resume goes on in the rows at which the run paused", async () => {
  const [first, second] = pausedAndResumed();
  assert.deepEqual(await drawn(first), [
    "<run_started>",
    "Pay: waiting",
    "  Price: waiting",
    "    <human_approval_requested>: waiting",
  ]);
  assert.deepEqual(await drawn([...first, ...second]), [
    "<run_started>",
    "Pay: done",
    "  Price: done",
    "    <human_approval_decided>: done",
    "<run_completed>: done",
  ]);
});

test("a resumed segment by itself still nests", async () => {
  assert.deepEqual(await drawn(pausedAndResumed()[1]), [
    "<run_started>",
    "Pay: done",
    "  Price: done",
    "    <human_approval_decided>: done",
    "<run_completed>: done",
  ]);
});

test("the path has the statement that waits, and nothing that is in doubt", () => {
  const { all } = folded(pausedAndResumed()[0]).rows;
  const path = pathOf(all, (id) => id !== "node:1");
  assert.deepEqual(path.visits, { [PAY]: 1, [PRICE]: 1, "node:2": 1 });
  assert.deepEqual([path.steps, path.current], [[[PAY, PRICE]], [PAY, PRICE, "node:2"]]);
});

test("a refusal that passes through its callers is one row, under the call that was refused", async () => {
  const [start, pay] = beginning();
  const [calling, price] = call(pay, PRICE, "1");
  const facts = { runtime_error_code: "NotGranted", failure_family: "authority", origin_node_id: "node:2" };
  const [sending] = call(price, SEND, "2");
  const reports = [event("failure_detected", price, facts), event("failure_detected", pay, facts)];
  const events = [
    ...start,
    calling,
    sending,
    ...reports,
    event("run_completed", undefined, { status: "failure" }),
  ];
  assert.deepEqual(await drawn(events), [
    "<run_started>",
    "Pay: failed",
    "  Price: failed",
    "    Send: failed",
    "      <failure_detected>: failed",
    "<run_completed>: failed",
  ]);
  assert.equal(lastFailure(events), reports[0]);
  assert.deepEqual(pathOf(folded(events).rows.all, () => true).failed, ["node:2", SEND]);
});

test("the events of branches interleave, and each lands in its own", async () => {
  const [start, pay] = beginning();
  const [one, other] = [0, 1].map((index) => ({ group_id: "g", branch_id: `b${index}`, index }));
  const events = [
    ...start,
    event("parallel_group_started", pay, { group_id: "g" }),
    ...[one, other].map((facts) => event("parallel_branch_started", pay, facts)),
    call(pay, SEND, "1", other)[0],
    call(pay, PRICE, "1", one)[0],
    event("call_completed", pay, other),
    event("parallel_branch_completed", pay, other),
  ];
  assert.deepEqual((await drawn(events)).slice(2), [
    "  <parallel_group_started>: unfinished",
    "    <parallel_branch_started>: unfinished",
    "      Price: unfinished",
    "    <parallel_branch_started>: done",
    "      Send: done",
  ]);
});

test("an event of an unknown kind or shape gets a row", async () => {
  const odd = [
    { kind: "moon_rose", payload: 7, air_ref: [] },
    { kind: "call_started", payload: null },
  ];
  assert.deepEqual(await drawn(odd), ["<moon_rose>", "An earlier call: unfinished"]);
});

test("rows show their kinds while the server is down, and get their words when it is back", async () => {
  const { rows } = folded(pausedAndResumed().flat());
  const titles = () => rows.all.map(({ title }) => title);
  await assert.rejects(
    rows.fetchLabels(() => Promise.reject(new Error("down"))),
    /down/,
  );
  assert.deepEqual(titles(), ["run_started", "Pay", "Price", "human_approval_decided", "run_completed"]);
  await rows.fetchLabels(byKind);
  assert.deepEqual(titles(), [
    "<run_started>",
    "Pay",
    "Price",
    "<human_approval_decided>",
    "<run_completed>",
  ]);
  assert.ok(!rows.needsLabels);
});

test("a long trace is labelled in batches, with the events that come meanwhile", async () => {
  const [start, pay] = beginning();
  const timeline = folded([...start, ...Array.from({ length: 2500 }, () => event("binding_created", pay))]);
  const sizes: number[] = [];
  const labeller: Labeller = (events) => (sizes.push(events.length), byKind(events));
  const first = timeline.rows.fetchLabels(labeller);
  timeline.add(event("branch_evaluated", pay));
  await Promise.all([first, timeline.rows.fetchLabels(labeller)]);
  assert.deepEqual([sizes, timeline.rows.all.at(-1)?.title], [[2000, 502], "<branch_evaluated>"]);
});

test("an event is sent for its words without its nested objects", () => {
  const head = { kind: "k", run_id: "r", sequence_index: 3 };
  const payload = { decision: "approved", attested_roles: ["cfo"], trace_context: {}, rows: [[]] };
  assert.deepEqual(withoutNesting({ ...head, air_ref: {}, message: {}, payload }), {
    ...head,
    payload: { decision: "approved", attested_roles: ["cfo"] },
  });
});

test("a trace that ends at a wait is paused, not stopped", () => {
  const titles = ["human_approval_pending", "user_input_pending", "explicit_stop"].map((reason) =>
    endedState({ status: "stopped", reason, result: null }),
  );
  assert.deepEqual(titles, ["Paused", "Paused", "Stopped"]);
});

test("a filter keeps the calls around a match, and opens a folded function", async () => {
  const [start, pay] = beginning();
  const [calling, double] = call(pay, "function:m/Double", "1");
  const inside = event("binding_created", double, { binding: "twice" });
  const { rows } = folded([...start, calling, inside, event("call_completed", pay)]);
  await rows.fetchLabels(byKind);
  const { all } = rows;
  const titles = (lines: ReturnType<typeof outline>) => lines.map(({ row }) => row.title);
  const lines = outline(all, new Map());
  assert.deepEqual(titles(lines), ["<run_started>", "Pay", "Double"]);
  assert.deepEqual(titles(outline(all, new Map(), (row) => row.kind === "step")), [
    "Pay",
    "Double",
    "<binding_created>",
  ]);
  assert.deepEqual(
    ["ArrowRight", "ArrowLeft", "ArrowDown", "Home", "x"].map((key) => moveFor(key, lines, 2, 5)),
    [true, 1, 2, 0, undefined],
  );
});

test("a trace file is read as far as it goes, in UTF-16 too, and keeps long numbers", () => {
  const events = pausedAndResumed().flat();
  const text = JSON.stringify({ result: 0, trace: { events } }).replace(
    '"result":0',
    '"result":9223372036854775807',
  );
  const whole = readTrace(Buffer.from(`\ufeff${text}`, "utf16le"));
  assert.deepEqual([whole.entry, whole.ending?.result, whole.notes], [PAY, "9223372036854775807", []]);
  const cut = readTrace(Buffer.from(text.slice(0, text.indexOf('{"kind":"run_completed"'))));
  assert.deepEqual([cut.events.length, cut.ending], [4, undefined]);
  assert.match(cut.notes.join(), /cut short/);
  for (const other of ["", "null", '{"events": [1]}', "[".repeat(100_000)]) {
    assert.throws(() => readTrace(Buffer.from(other)), /neither a Touba trace/);
  }
});

test("a trace that repeats a key is refused", () => {
  const text = '{"events": [{"kind": "run_completed", "sequence_index": 0,\n"\\u006bind": "x"}]}';
  assert.throws(() => readTrace(Buffer.from(text)), /"kind" is given twice, on line 2/);
});

test("a write that was cut off by a reload and then cancelled never says that it stopped", async () => {
  const [start, pay] = beginning();
  const [calling, send] = call(pay, SEND, "1");
  const timeline = folded([
    ...start,
    calling,
    event("tool_binding_authorized", send, { effect_contract_kind: "external_write" }),
    event("tool_execution_status", send, { phase: "dispatch", status: "started" }),
    event("run_started"),
    event("run_completed", undefined, { status: "cancelled", reason: "cancelled" }),
  ]);
  const row = timeline.rows.all.find(({ ref }) => ref === SEND)!;
  const after = (state: string, effect_index = 1) => {
    timeline.noteWrites([{ tool_ref: SEND, effect_id: "e", effect_index, state }]);
    return [row.status, row.note];
  };
  assert.deepEqual(after("applied", 2), ["unfinished", "external write, whose end was not seen here"]);
  assert.deepEqual(after("unknown"), ["unfinished", "it is not known whether it wrote"]);
  assert.deepEqual(after("applied"), ["done", "external write, made"]);
  await timeline.rows.fetchLabels(byKind);
  assert.deepEqual([row.title, row.note], ["Send", "external write, made"]);
});

test("no row still waits once the run has gone on elsewhere", () => {
  const timeline = folded(pausedAndResumed()[0]);
  timeline.loseTrack();
  assert.deepEqual(pathOf(timeline.rows.all, () => true).current, []);
});

test("each request to a model has a row, which gets its tokens and time from the journal", async () => {
  const [start, pay] = beginning();
  const attempt = (provider_attempt: number, provider_kind: string, notice?: string) =>
    event("agent_decision_provider_call_attempted", pay, {
      provider_attempt,
      notice,
      provider_metadata: { provider_kind, model_id: "tiny" },
    });
  const first = attempt(0, "model", "It is deprecated.");
  const events = [
    ...start,
    first,
    event("agent_decision_provider_retry_scheduled", pay, { notice: "It is not JSON." }),
    attempt(1, "model"),
    event("agent_decision_provider_returned", pay),
    attempt(0, "module"),
    event("agent_decision_provider_returned", pay),
    attempt(0, "model"),
    event("failure_detected", pay),
  ];
  assert.deepEqual((await drawn(events)).slice(2), [
    "  <agent_decision_provider_call_attempted>",
    "  Asked tiny: failed",
    "  <agent_decision_provider_retry_scheduled>",
    "  Asked tiny again: done",
    "  Asked tiny: failed",
    "  <failure_detected>: failed",
  ]);

  const { rows, exchanges } = folded(events);
  const figures = { durationMs: 900, inputTokens: 1200, outputTokens: 7 };
  exchanges.note({ eventId: String(first.event_id), model: "openai:tiny", problem: null, ...figures });
  const row = rows.all.find(({ kind }) => kind === "exchange");
  assert.deepEqual(
    [row?.note, row?.durationMs, exchanges.lacksSummaries],
    ["1,200 tokens in, 7 out", 900, true],
  );
});
