// The rows of a timeline, and the path through the program that they describe.

import type { RunPath } from "../../shared/protocol";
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

/** The rows, the events behind each, and the changes that have not yet been sent to the page. */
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

export type Path = Omit<RunPath, "runId" | "uri" | "isRehearsal">;

/** The run's path, limited to the ids that `isSure` accepts. */
export function pathOf(rows: Row[], isSure: (id: string) => boolean): Path {
  const visits: Record<string, number> = {};
  const steps = new Map<string, [string, string]>();
  const [current, failed] = [new Set<string>(), new Set<string>()];
  const lastNodes = new Map<number | undefined, string>();
  const sure = (id: string | undefined): id is string => id !== undefined && isSure(id);
  const parentOf = (row: Row | undefined) => (row?.parent === undefined ? undefined : rows[row.parent]);
  const step = (from: string | undefined, to: string | undefined) => {
    if (sure(from) && sure(to)) steps.set(`${from} ${to}`, [from, to]);
  };
  let trigger: string | undefined;

  for (const row of rows) {
    const ref = row.kind === "run" ? undefined : row.ref;
    const ids = [row.node, ref].filter(sure);
    // Only the start of a run or of a retry has no status, and what failed before a retry is tried again.
    if (row.kind === "run" && !row.status) failed.clear();
    if (row.kind === "failure") {
      const callee = parentOf(row);
      for (const id of [row.node ?? callee?.node, callee?.ref].filter(sure)) failed.add(id);
      // A statement that fails as it computes has no event of its own.
      if (!row.node || row.node === callee?.node || row.node in visits) continue;
    }
    for (const id of ids) visits[id] = (visits[id] ?? 0) + 1;
    if (row.status === "running" || row.status === "waiting") for (const id of ids) current.add(id);
    if (row.node) {
      step(lastNodes.get(row.parent), row.node);
      lastNodes.set(row.parent, row.node);
    }
    if (row.kind === "call") {
      let caller = parentOf(row);
      while (caller && caller.kind !== "call") caller = parentOf(caller);
      step(caller ? caller.ref : trigger, ref);
    } else if (ref?.startsWith("trigger:")) trigger = ref;
  }
  return { visits, steps: [...steps.values()], current: [...current], failed: [...failed] };
}
