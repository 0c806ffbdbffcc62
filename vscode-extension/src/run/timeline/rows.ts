import type { TraceEvent } from "./events";

export type Status = "running" | "waiting" | "done" | "failed" | "stopped" | "unfinished";
export type Actor = "program" | "model" | "person" | "you" | "host";

/** One line of the timeline, into which any number of events are folded. */
export interface Row {
  /** Its index among all rows. */
  id: number;
  parent?: number;
  kind:
    | "run"
    | "call"
    | "group"
    | "branch"
    | "step"
    | "choice"
    | "exit"
    | "message"
    | "question"
    | "approval"
    | "decision"
    | "failure"
    | "other";
  title: string;
  note?: string;
  status?: Status;
  /** Who decided. */
  by?: Actor;
  /** The declaration that it calls or is about. */
  ref?: string;
  node?: string;
  startedAt?: number;
  endedAt?: number;
}

export type RowFields = Omit<Row, "id" | "parent">;

/** The rows, the events behind each, and which rows a page has yet to be told of. */
export class Rows {
  readonly all: Row[] = [];
  private readonly events: TraceEvent[][] = [];
  private readonly lastChildren = new Map<number | undefined, Row>();
  private changed = new Set<Row>();

  /** The time of the event that is being folded. */
  now: number | undefined;

  add(parent: Row | undefined, fields: RowFields): Row {
    const row = { ...fields, id: this.all.length, parent: parent?.id, startedAt: this.now };
    this.all.push(row);
    this.events.push([]);
    this.lastChildren.set(parent?.id, row);
    this.changed.add(row);
    return row;
  }

  change(row: Row, fields: Partial<Row>): void {
    this.changed.add(Object.assign(row, fields));
  }

  adopt(parent: Row, row: Row): void {
    this.change(row, { parent: parent.id });
    this.lastChildren.set(parent.id, row);
  }

  fold(row: Row, event: TraceEvent): void {
    this.events[row.id]!.push(event);
  }

  eventsOf(id: number): TraceEvent[] {
    return this.events[id] ?? [];
  }

  parentOf(row: Row): Row | undefined {
    return row.parent === undefined ? undefined : this.all[row.parent];
  }

  lastChildOf(row: Row | undefined): Row | undefined {
    return this.lastChildren.get(row?.id);
  }

  isWithin(row: Row | undefined, outer: Row): boolean {
    while (row && row !== outer) row = this.parentOf(row);
    return row === outer;
  }

  takeChanges(): Row[] {
    const changed = [...this.changed];
    this.changed = new Set();
    return changed;
  }
}
