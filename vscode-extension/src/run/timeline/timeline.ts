import type { Write } from "../replies";
import { Calls } from "./calls";
import { fact, isPassedOn, isPause, nodeOf, timeOf, type TraceEvent, valueAt } from "./events";
import { type Row, type RowFields, Rows } from "./rows";
import {
  decisionOf,
  endingOf,
  failureOf,
  groupNoteOf,
  inWords,
  nameOf,
  toolNoteOf,
  verdictOf,
} from "./wording";
import { WriteRows } from "./writeRows";

/** These only repeat or prepare what a row says. Any kind that we do not know gets a row of its own. */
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
  private readonly calls = new Calls(this.rows);
  private readonly writes = new WriteRows(this.rows);
  private start: Row | undefined;
  private nextIndex = 0;
  private hasEnded = false;
  private failure: { row: Row; event: TraceEvent } | undefined;

  constructor(private readonly isRehearsal: boolean) {}

  /** Of events that are all in. More may be added when the run is resumed. */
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
    const holder = this.calls.holderOf(event);
    const row = this.rowFor(event, holder) ?? holder ?? this.start;
    this.rows.fold(row ?? this.rows.add(undefined, { kind: "other", title: inWords(event.kind) }), event);
  }

  /** No more events will come, though the segment has not said so. */
  halt(): void {
    if (this.rows.all.some((row) => row.status === "running")) this.calls.mark("unfinished");
  }

  /** The run has gone on where its events could not reach us. */
  loseTrack(): void {
    this.calls.loseTrack();
  }

  /** Takes the writes that the run's journal has. */
  noteWrites(writes: Write[]): void {
    this.writes.correct(writes);
  }

  /** Undefined for an event that is only folded into its call. */
  private rowFor(event: TraceEvent, holder: Row | undefined): Row | undefined {
    const { calls, rows } = this;
    const { kind } = event;
    const [node, last] = [nodeOf(event), rows.lastChildOf(holder)];
    const add = (fields: RowFields) => rows.add(holder, { node, ...fields });
    const notice = fact(event, "notice");
    if (notice) {
      const title = kind.endsWith("retry_scheduled") ? "Trying again" : "Warning";
      return add({ kind: "other", title, note: notice });
    }
    switch (kind) {
      case "run_started":
        return this.started(event);
      case "run_completed":
        return this.completed(event);
      case "call_started":
        return calls.call(holder, fact(event, "target_ref"), event, node);
      case "call_completed":
      case "agent_capability_result_returned":
        return this.returned(event, holder);
      case "scope_exited":
        return node && node !== last?.node ? add({ kind: "exit", title: "Ended" }) : undefined;
      case "binding_created":
        return add({ kind: "step", title: `Bound ${fact(event, "binding") ?? "a value"}` });
      case "branch_evaluated":
        return add({
          kind: "choice",
          title: "Tested",
          note: `→ ${fact(event, "selected_edge_role") ?? "?"}`,
          by: "program",
        });
      case "loop_evaluated": {
        const passes = Number(fact(event, "iteration_index") ?? 0);
        return valueAt(event.payload, "condition_result")
          ? add({ kind: "step", title: "Loop", note: `pass ${passes + 1}` })
          : add({
              kind: "choice",
              title: "Loop",
              note: `ended after ${passes} pass${passes === 1 ? "" : "es"}`,
            });
      }
      case "user_interaction_shown":
        return add({ kind: "message", title: "Showed a message" });
      case "agent_decision_recorded":
        return add(decisionOf(event, this.isRehearsal));
      case "tool_binding_authorized":
      case "tool_execution_status":
        if (holder) rows.change(holder, toolNoteOf(event, this.isRehearsal) ?? {});
        if (holder && !this.isRehearsal) this.writes.add(holder, event);
        return undefined;
      case "failure_detected":
      case "admission_refused":
        return this.failed(event, holder);
      case "fallback_selected":
        return add({ kind: "other", title: "Took the fallback", by: "program" });
      case "run_cancel_requested":
        return rows.add(undefined, { kind: "other", title: "Asked to cancel", by: "host" });
      case "trigger_event_accepted": {
        const ref = fact(event, "trigger_ref") ?? "";
        return add({ kind: "other", title: `${nameOf(ref)} accepted the event`, ref });
      }
    }
    if (/^(human_approval|user_interaction)_/.test(kind)) return this.waited(event, holder);
    if (kind.startsWith("parallel_") && kind !== "parallel_group_refused") return this.forked(event, holder);
    if (ROUTINE.test(kind)) return undefined;
    const note = fact(event, "budget_kind") ?? fact(event, "reason")?.replaceAll("_", " ");
    return add({
      kind: "other",
      title: inWords(kind),
      note,
      status: REFUSAL.test(kind) ? "failed" : undefined,
    });
  }

  private started(event: TraceEvent): Row {
    this.calls.mark("running");
    const title = Number(event.sequence_index) > 0 ? "Resumed" : "Started";
    const ref = fact(event, "entry_ref");
    if (this.hasEnded) {
      this.writes.loseCount();
      [this.hasEnded, this.start] = [false, this.rows.add(undefined, { kind: "run", title: "Retried", ref })];
    }
    this.start ??= this.rows.add(undefined, { kind: "run", title, ref });
    return this.start;
  }

  private completed(event: TraceEvent): Row | undefined {
    if (isPause(fact(event, "reason"))) {
      this.calls.mark("waiting");
      return this.start;
    }
    const ending = endingOf(fact(event, "status"), fact(event, "reason"));
    this.calls.endAll(ending.status!);
    this.writes.correct([]);
    this.hasEnded = true;
    const omitted = fact(event, "events_omitted");
    const note = omitted ? `${omitted} events of plain computation were left out` : ending.note;
    return this.rows.add(undefined, { kind: "run", ...ending, note });
  }

  private returned(event: TraceEvent, holder: Row | undefined): Row | undefined {
    // With no spans to go by, the holder is the innermost call, which is the one that returns.
    const hasSpan = valueAt(event.payload, "trace_context") !== undefined;
    const call = hasSpan ? this.rows.lastChildOf(holder) : holder;
    if (call?.kind !== "call") return undefined;
    this.rows.change(call, {
      node: call.node ?? (event.kind === "call_completed" ? nodeOf(event) : undefined),
    });
    this.calls.end(call, "done");
    return call;
  }

  private failed(event: TraceEvent, holder: Row | undefined): Row {
    const earlier = this.failure;
    const isAgain =
      earlier && isPassedOn(earlier.event, event) && (!holder || this.rows.isWithin(earlier.row, holder));
    const callee = this.rows.lastChildOf(holder);
    const parent = this.calls.innermost(holder);
    if (this.calls.isOpen(callee)) this.calls.end(callee, "failed");
    const row = isAgain ? earlier.row : this.rows.add(parent, { ...failureOf(event), node: nodeOf(event) });
    this.failure = { row, event };
    return row;
  }

  /** A resume announces its wait again, and one row stands for both. */
  private waited(event: TraceEvent, holder: Row | undefined): Row | undefined {
    const { calls, rows } = this;
    const kind = event.kind.startsWith("human") ? "approval" : "question";
    const isOver = /_(decided|answered)$/.test(event.kind);
    let row = rows.lastChildOf(holder);
    if (row?.kind !== kind || (!calls.isOpen(row) && event.kind.endsWith("_requested"))) {
      if (!isOver && !event.kind.endsWith("_requested")) return undefined;
      const title = kind === "approval" ? "Asked for approval" : "Asked a question";
      row = calls.begin(rows.add(holder, { kind, title, node: nodeOf(event), status: "waiting" }));
    }
    if (isOver) {
      const answered = { title: "Answered a question", by: this.isRehearsal ? "you" : "person" } as const;
      rows.change(row, kind === "approval" ? verdictOf(event, this.isRehearsal) : answered);
      calls.end(row, (fact(event, "decision") ?? "approved") === "approved" ? "done" : "stopped");
    }
    return row;
  }

  private forked(event: TraceEvent, holder: Row | undefined): Row | undefined {
    const { calls, rows } = this;
    const [groupId, branchId] = [fact(event, "group_id"), fact(event, "branch_id")];
    const [group, branch] = [calls.named(groupId), calls.named(branchId)];
    if (event.kind.startsWith("parallel_group")) {
      const note = groupNoteOf(event);
      const fields = {
        kind: "group",
        title: "Parallel",
        note,
        node: nodeOf(event),
        status: "running",
      } as const;
      return group ?? calls.begin(rows.add(holder, fields), groupId);
    }
    if (event.kind === "parallel_branch_started") {
      const title = `Branch ${Number(fact(event, "index")) + 1 || "?"}`;
      return branch ?? calls.begin(rows.add(group, { kind: "branch", title, status: "running" }), branchId);
    }
    if (event.kind.startsWith("parallel_branch")) {
      if (branch && event.kind.endsWith("_completed")) calls.end(branch, "done");
      return branch;
    }
    const hasFailed = event.kind.endsWith("_failed");
    const isFault =
      hasFailed && !/^Runtime(Stopped|Cancelled)$/.test(fact(event, "runtime_error_code") ?? "");
    if (branch && isFault) calls.end(branch, "failed");
    if (group) calls.end(group, isFault ? "failed" : hasFailed ? "stopped" : "done");
    return group;
  }
}
