// Folds a run's trace events into timeline rows that nest by call and by branch.

import { nameOf } from "../../shared/refs";
import type { Write } from "../serverProtocol";
import {
  endingStatus,
  isPause,
  isPropagated,
  nodeOf,
  payloadText,
  textAt,
  timeOf,
  type TraceEvent,
  valueAt,
} from "./events";
import { ExchangeRows, isRequestToModel } from "./exchanges";
import { type Row, type RowFields, Rows, type Status } from "./rows";

/** Finds the row under which each event belongs, and keeps the rows that have not ended. */
export class CallTracker {
  private readonly open = new Set<Row>();
  private readonly bySpan = new Map<string, Row>();
  private readonly byStart = new Map<string, Row>();
  /** A group or a branch keeps its id across a pause, though a span does not. */
  private readonly byName = new Map<string, Row>();
  /** The calls that an earlier segment left open, and that no span of this one has resumed. */
  private paused: Row[] = [];

  constructor(private readonly rows: Rows) {}

  begin(row: Row, name?: string): Row {
    this.open.add(row);
    if (name) this.byName.set(name, row);
    return row;
  }

  named(name: string | undefined): Row | undefined {
    return name === undefined ? undefined : this.byName.get(name);
  }

  isOpen(row: Row | undefined): row is Row {
    return row !== undefined && this.open.has(row);
  }

  call(parent: Row | undefined, ref: string | undefined, event: TraceEvent, node?: string): Row {
    const title = ref ? nameOf(ref) : "An earlier call";
    const row = this.rows.add(parent, { kind: "call", title, ref, node, status: "running" });
    if (event.kind === "call_started") this.byStart.set(String(event.event_id), row);
    return this.begin(row);
  }

  /** Ends a row, and whatever is still open inside it. */
  end(row: Row, status: Status): void {
    const inner = this.rows.lastChildOf(row);
    if (row.kind === "group" && status !== "done") {
      const branches = [...this.open].filter((one) => one.parent === row.id);
      for (const branch of branches) this.end(branch, "stopped");
    } else if (this.isOpen(inner)) this.end(inner, inner.status === "waiting" ? "stopped" : status);
    if (this.open.delete(row)) this.rows.change(row, { status, endedAt: this.rows.now });
  }

  endAll(status: Status): void {
    for (const row of this.open) this.end(row, status);
  }

  /** Sets the status of every open row, when a segment ends or begins. */
  mark(status: Status): void {
    for (const row of this.open) {
      if (row.kind !== "approval" && row.kind !== "question") this.rows.change(row, { status });
    }
    this.paused = [...this.open].filter((row) => row.kind === "call");
  }

  /** Marks open rows as unfinished, because the run has advanced without our seeing its events. */
  loseTrack(): void {
    for (const row of this.open) {
      if (row.kind !== "approval" && row.kind !== "question") continue;
      this.open.delete(row);
      this.rows.change(row, { status: "unfinished" });
      this.rows.annotate(row, "its answer was not seen here");
    }
    this.mark("unfinished");
  }

  /** The call or the branch in which the event happened. */
  parentRowOf(event: TraceEvent): Row | undefined {
    const context = valueAt(event.payload, "trace_context");
    const span = textAt(context, "span_id");
    if (span === undefined) return this.innermost(undefined);
    const branch = this.named(payloadText(event, "branch_id"));
    const call = this.callOf(span, context, branch, event);
    // A branch's own events lie in the span of whoever started the group.
    return branch && !this.rows.isWithin(call, branch) ? branch : call;
  }

  innermost(row: Row | undefined): Row | undefined {
    const inner = this.rows.lastChildOf(row);
    return inner?.kind === "call" && this.open.has(inner) ? this.innermost(inner) : row;
  }

  private callOf(span: string, context: unknown, branch: Row | undefined, event: TraceEvent): Row {
    const [ref, outer] = [textAt(context, "target_ref"), textAt(context, "parent_span_id")];
    const caller = outer === undefined ? undefined : this.bySpan.get(outer);
    const row =
      this.bySpan.get(span) ??
      this.byStart.get(textAt(context, "call_event_id") ?? "") ??
      this.resumePausedCall(ref, outer !== undefined, caller, branch) ??
      this.call(branch && !this.rows.isWithin(caller, branch) ? branch : caller, ref, event);
    this.bySpan.set(span, row);
    if (ref && !row.ref) this.rows.change(row, { ref, title: nameOf(ref) });
    if (outer !== undefined && !this.bySpan.has(outer)) this.bySpan.set(outer, this.callerOf(row));
    return row;
  }

  /** Finds or creates a row's caller. A resumed segment reports its innermost call before the callers. */
  private callerOf(row: Row): Row {
    let outer = this.rows.parentOf(row);
    while (outer && outer.kind !== "call") outer = this.rows.parentOf(outer);
    if (outer) {
      this.paused = this.paused.filter((one) => one !== outer);
      return outer;
    }
    const caller = this.rows.add(undefined, { kind: "call", title: "An earlier call", status: "running" });
    this.rows.adopt(caller, row);
    return this.begin(caller);
  }

  private resumePausedCall(ref: string | undefined, isNested: boolean, ...around: (Row | undefined)[]) {
    const index = this.paused.findLastIndex(
      (row) =>
        row.ref === ref &&
        this.open.has(row) &&
        isNested === (row.parent !== undefined) &&
        around.every((outer) => !outer || this.rows.isWithin(row, outer)),
    );
    return index < 0 ? undefined : this.paused.splice(index, 1)[0];
  }
}

/** The rows of external writes. One whose end was not seen may still have paid, so it never says "stopped". */
export class WriteRows {
  private readonly bound = new Set<Row>();
  /** Each dispatched write's `effect_index`, which events do not carry. Undefined if it cannot be counted. */
  private readonly indices = new Map<Row, number | undefined>();
  private readonly settled = new Map<Row, "done" | "failed">();
  private canCount = true;

  constructor(private readonly rows: Rows) {}

  /** Records an event of the tool that `row` calls. */
  add(row: Row, event: TraceEvent): void {
    if (payloadText(event, "effect_contract_kind") === "external_write") this.bound.add(row);
    if (!this.bound.has(row)) return;
    const [phase, status] = [payloadText(event, "phase"), payloadText(event, "status")];
    if (status === "started" && !this.indices.has(row))
      this.indices.set(row, this.canCount ? this.indices.size + 1 : undefined);
    if (status === "refused") this.settled.set(row, "failed");
    if (phase === "post_validation" && status === "accepted") this.settled.set(row, "done");
  }

  /** Stops numbering writes, because events are missing or a retry may resend a write under a new row. */
  loseCount(): void {
    this.canCount = false;
  }

  /** Corrects the rows that were cut off, as far as the journal's `writes` tell what became of them. */
  correct(writes: Write[]): void {
    const byIndex = new Map(writes.map((write) => [write.effect_index ?? NaN, write]));
    for (const [row, index] of this.indices) {
      if (row.status !== "stopped" && row.status !== "unfinished") continue;
      const write = byIndex.get(index ?? 0);
      const state = write?.tool_ref === row.ref ? write?.state : undefined;
      const status = this.settled.get(row);
      // It did not take as long as the run that cut it off.
      this.rows.change(row, { endedAt: undefined });
      if (status) this.rows.change(row, { status });
      else {
        const doubt = state
          ? "it is not known whether it wrote"
          : "external write, whose end was not seen here";
        this.rows.change(row, { status: state === "applied" ? "done" : "unfinished" });
        this.rows.annotate(row, state === "applied" ? "external write, made" : doubt);
      }
    }
  }
}

/** The kinds of event that need no row of their own. An unknown kind always gets one. */
const ROUTINE = new RegExp(
  "^(scope_entered|budget_(limit_checked|consumed)|run_cancelled|memory_\\w+_observed|\\w+_authorized" +
    "|agent_(interface_(entered|result_returned)|capabilities_listed|capability_(selected|descriptions_diagnosed)" +
    "|direct_answer_returned|human_review_requested|decision_(requested|provider_(call_attempted|returned)))" +
    "|trigger_(event_received|execution_(started|completed|failed)))$",
);
const REFUSAL = /refused|exceeded|rate_limited|failed/;

/** Folds the events of a run, segment after segment, into rows that nest by call. */
export class Timeline {
  readonly rows = new Rows();
  readonly exchanges = new ExchangeRows(this.rows);
  private readonly calls = new CallTracker(this.rows);
  private readonly writes = new WriteRows(this.rows);
  private start: Row | undefined;
  private nextIndex = 0;
  private hasEnded = false;
  private failure: { row: Row; event: TraceEvent } | undefined;

  constructor(private readonly isRehearsal: boolean) {}

  /** Builds a timeline from finished segments. More events may be added when the run is resumed. */
  static of(events: TraceEvent[], isRehearsal: boolean): Timeline {
    const timeline = new Timeline(isRehearsal);
    for (const event of events) timeline.add(event);
    timeline.halt();
    return timeline;
  }

  add(event: TraceEvent): void {
    this.rows.now = timeOf(event);
    const index = Number(event.sequence_index);
    if (index > this.nextIndex) {
      this.writes.loseCount();
      if (event.kind === "run_started") this.loseTrack();
    }
    this.nextIndex = index + 1;
    const enclosing = this.calls.parentRowOf(event);
    const row = this.rowFor(event, enclosing) ?? enclosing ?? this.start;
    this.rows.fold(row ?? this.addRow(undefined, event, { kind: "other" }), event);
  }

  /** Marks running rows as unfinished, for a segment whose events have stopped early. */
  halt(): void {
    if (this.rows.all.some((row) => row.status === "running")) this.calls.mark("unfinished");
  }

  /** Records that the run has advanced without our seeing its events. */
  loseTrack(): void {
    this.calls.loseTrack();
  }

  /** Corrects the rows of external writes from the run's journal. */
  noteWrites(writes: Write[]): void {
    this.writes.correct(writes);
  }

  private addRow(parent: Row | undefined, event: TraceEvent, fields: RowFields): Row {
    return this.rows.label(this.rows.add(parent, fields), event);
  }

  /** Adds or updates an event's row. Returns undefined if the event is only folded into its call. */
  private rowFor(event: TraceEvent, enclosing: Row | undefined): Row | undefined {
    const { calls, rows } = this;
    const { kind } = event;
    const [node, last] = [nodeOf(event), rows.lastChildOf(enclosing)];
    const add = (fields: RowFields) => this.addRow(enclosing, event, { node, ...fields });
    const isAsking = last?.kind === "exchange" && calls.isOpen(last);
    if (isAsking && kind === "agent_decision_provider_retry_scheduled") calls.end(last, "failed");
    const notice = payloadText(event, "notice") ? add({ kind: "other" }) : undefined;
    if (isRequestToModel(event)) return calls.begin(this.exchanges.add(enclosing, event));
    if (notice) return notice;
    if (isAsking && kind === "agent_decision_provider_returned") {
      calls.end(last, "done");
      return last;
    }
    switch (kind) {
      case "run_started":
        return this.started(event);
      case "run_completed":
        return this.completed(event);
      case "call_started":
        return calls.call(enclosing, payloadText(event, "target_ref"), event, node);
      case "call_completed":
      case "agent_capability_result_returned":
        return this.returned(event, enclosing);
      case "scope_exited":
        return node && node !== last?.node ? add({ kind: "exit" }) : undefined;
      case "binding_created":
        return add({ kind: "step" });
      case "branch_evaluated":
        return add({ kind: "choice" });
      case "loop_evaluated":
        return add({ kind: valueAt(event.payload, "condition_result") ? "step" : "choice" });
      case "user_interaction_shown":
        return add({ kind: "message" });
      case "agent_decision_recorded":
        return add({ kind: "decision" });
      case "tool_binding_authorized":
      case "tool_execution_status":
        if (enclosing) rows.label(enclosing, event, { keepsTitle: true });
        if (enclosing && !this.isRehearsal) this.writes.add(enclosing, event);
        return undefined;
      case "failure_detected":
      case "admission_refused":
        return this.failed(event, enclosing);
      case "run_cancel_requested":
        return this.addRow(undefined, event, { kind: "other" });
      case "trigger_event_accepted":
        return add({ kind: "other", ref: payloadText(event, "trigger_ref") });
    }
    if (/^(human_approval|user_interaction)_/.test(kind)) return this.waited(event, enclosing);
    if (kind.startsWith("parallel_") && kind !== "parallel_group_refused")
      return this.forked(event, enclosing);
    if (ROUTINE.test(kind)) return undefined;
    return add({ kind: "other", status: REFUSAL.test(kind) ? "failed" : undefined });
  }

  private started(event: TraceEvent): Row {
    this.calls.mark("running");
    const ref = payloadText(event, "entry_ref");
    if (this.hasEnded) {
      this.writes.loseCount();
      // No event says that it is a retry. Only its place after an ending does.
      [this.hasEnded, this.start] = [false, this.rows.add(undefined, { kind: "run", title: "Retried", ref })];
    }
    this.start ??= this.addRow(undefined, event, { kind: "run", ref });
    return this.start;
  }

  private completed(event: TraceEvent): Row | undefined {
    if (isPause(payloadText(event, "reason"))) {
      this.calls.mark("waiting");
      return this.start;
    }
    const status = endingStatus(payloadText(event, "status"));
    this.calls.endAll(status);
    this.writes.correct([]);
    this.hasEnded = true;
    return this.addRow(undefined, event, { kind: "run", status });
  }

  private returned(event: TraceEvent, enclosing: Row | undefined): Row | undefined {
    // With no spans to go by, the holder is the innermost call, which is the one that returns.
    const hasSpan = valueAt(event.payload, "trace_context") !== undefined;
    const call = hasSpan ? this.rows.lastChildOf(enclosing) : enclosing;
    if (call?.kind !== "call") return undefined;
    this.rows.change(call, {
      node: call.node ?? (event.kind === "call_completed" ? nodeOf(event) : undefined),
    });
    this.calls.end(call, "done");
    return call;
  }

  private failed(event: TraceEvent, enclosing: Row | undefined): Row {
    const earlier = this.failure;
    const isAgain =
      earlier &&
      isPropagated(earlier.event, event) &&
      (!enclosing || this.rows.isWithin(earlier.row, enclosing));
    const callee = this.rows.lastChildOf(enclosing);
    const parent = this.calls.innermost(enclosing);
    if (this.calls.isOpen(callee)) this.calls.end(callee, "failed");
    const row = isAgain
      ? earlier.row
      : this.addRow(parent, event, { kind: "failure", status: "failed", node: nodeOf(event) });
    this.failure = { row, event };
    return row;
  }

  /** The row of an approval or a question. A resume announces its wait again, and reuses the row. */
  private waited(event: TraceEvent, enclosing: Row | undefined): Row | undefined {
    const { calls, rows } = this;
    const kind = event.kind.startsWith("human") ? "approval" : "question";
    const isOver = /_(decided|answered)$/.test(event.kind);
    let row = rows.lastChildOf(enclosing);
    if (row?.kind !== kind || (!calls.isOpen(row) && event.kind.endsWith("_requested"))) {
      if (!isOver && !event.kind.endsWith("_requested")) return undefined;
      row = calls.begin(this.addRow(enclosing, event, { kind, node: nodeOf(event), status: "waiting" }));
    }
    if (isOver) {
      rows.label(row, event);
      calls.end(row, (payloadText(event, "decision") ?? "approved") === "approved" ? "done" : "stopped");
    }
    return row;
  }

  private forked(event: TraceEvent, enclosing: Row | undefined): Row | undefined {
    const { calls } = this;
    const [groupId, branchId] = [payloadText(event, "group_id"), payloadText(event, "branch_id")];
    const [group, branch] = [calls.named(groupId), calls.named(branchId)];
    if (event.kind.startsWith("parallel_group")) {
      const fields = { kind: "group", node: nodeOf(event), status: "running" } as const;
      return group ?? calls.begin(this.addRow(enclosing, event, fields), groupId);
    }
    if (event.kind === "parallel_branch_started") {
      return (
        branch ?? calls.begin(this.addRow(group, event, { kind: "branch", status: "running" }), branchId)
      );
    }
    if (event.kind.startsWith("parallel_branch")) {
      if (branch && event.kind.endsWith("_completed")) calls.end(branch, "done");
      return branch;
    }
    const hasFailed = event.kind.endsWith("_failed");
    const isFault =
      hasFailed && !/^Runtime(Stopped|Cancelled)$/.test(payloadText(event, "runtime_error_code") ?? "");
    if (branch && isFault) calls.end(branch, "failed");
    if (group) calls.end(group, isFault ? "failed" : hasFailed ? "stopped" : "done");
    return group;
  }
}
