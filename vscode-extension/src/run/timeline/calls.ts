import { fact, textAt, type TraceEvent, valueAt } from "./events";
import type { Row, Rows, Status } from "./rows";
import { nameOf } from "./wording";

/** Finds the row under which each event belongs, and keeps the rows that have not ended. */
export class Calls {
  private readonly open = new Set<Row>();
  private readonly bySpan = new Map<string, Row>();
  private readonly byStart = new Map<string, Row>();
  /** A group or a branch keeps its id across a pause, though a span does not. */
  private readonly byName = new Map<string, Row>();
  /** The calls that an earlier segment left open, and that no span of this one has taken up. */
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

  /** It ends whatever is open inside it too. */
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

  /** For all that is open, when a segment ends or begins. */
  mark(status: Status): void {
    for (const row of this.open) {
      if (row.kind !== "approval" && row.kind !== "question") this.rows.change(row, { status });
    }
    this.paused = [...this.open].filter((row) => row.kind === "call");
  }

  /** The run has gone on unseen, so no row may still say that it waits. */
  loseTrack(): void {
    for (const row of this.open) {
      if (row.kind !== "approval" && row.kind !== "question") continue;
      this.open.delete(row);
      this.rows.change(row, { status: "unfinished", note: "its answer was not seen here" });
    }
    this.mark("unfinished");
  }

  /** The call or the branch in which the event happened. */
  holderOf(event: TraceEvent): Row | undefined {
    const context = valueAt(event.payload, "trace_context");
    const span = textAt(context, "span_id");
    if (span === undefined) return this.innermost(undefined);
    const branch = this.named(fact(event, "branch_id"));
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
      this.takenUp(ref, outer !== undefined, caller, branch) ??
      this.call(branch && !this.rows.isWithin(caller, branch) ? branch : caller, ref, event);
    this.bySpan.set(span, row);
    if (ref && !row.ref) this.rows.change(row, { ref, title: nameOf(ref) });
    if (outer !== undefined && !this.bySpan.has(outer)) this.bySpan.set(outer, this.callerOf(row));
    return row;
  }

  /** A resumed segment speaks of its innermost call first, so a file of one learns of the callers later. */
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

  private takenUp(ref: string | undefined, isNested: boolean, ...around: (Row | undefined)[]) {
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
