import type { Write } from "../replies";
import { fact, type TraceEvent } from "./events";
import type { Row, Rows } from "./rows";

/** The rows of external writes. One whose end was not seen may still have paid, so it never says "stopped". */
export class WriteRows {
  private readonly bound = new Set<Row>();
  /** Each dispatched write's `effect_index`, which events do not carry. Undefined if it cannot be counted. */
  private readonly indices = new Map<Row, number | undefined>();
  private readonly settled = new Map<Row, "done" | "failed">();
  private canCount = true;

  constructor(private readonly rows: Rows) {}

  /** Takes an event of the tool that `row` calls. */
  add(row: Row, event: TraceEvent): void {
    if (fact(event, "effect_contract_kind") === "external_write") this.bound.add(row);
    if (!this.bound.has(row)) return;
    const [phase, status] = [fact(event, "phase"), fact(event, "status")];
    if (status === "started" && !this.indices.has(row))
      this.indices.set(row, this.canCount ? this.indices.size + 1 : undefined);
    if (status === "refused") this.settled.set(row, "failed");
    if (phase === "post_validation" && status === "accepted") this.settled.set(row, "done");
  }

  /** Events are missing, or a retry may send a write again under a new row. */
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
      else if (state === "applied") this.rows.change(row, { status: "done", note: "external write, made" });
      else {
        const note = state
          ? "it is not known whether it wrote"
          : "external write, whose end was not seen here";
        this.rows.change(row, { status: "unfinished", note });
      }
    }
  }
}
