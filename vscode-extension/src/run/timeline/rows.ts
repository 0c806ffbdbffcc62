// The rows of a timeline, and the path through the program that they describe.

import type { RunPath } from "../../shared/protocol";
import type { Actor, Label } from "../serverProtocol";
import type { TraceEvent } from "./events";

export type Status = "running" | "waiting" | "done" | "failed" | "stopped" | "unfinished";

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
    | "exchange"
    | "decision"
    | "failure"
    | "other";
  /** Empty until the server has put its event in words. */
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
  /** For a request to a model, the id of its event, and how long the journal says that it took. */
  exchange?: string;
  durationMs?: number;
}

export type RowFields = Omit<Row, "id" | "parent" | "title"> & { title?: string };

/** Asks the server for the words of each event. */
export type Labeller = (events: TraceEvent[]) => Promise<Label[]>;

/** A queued change to a row's words: those of an event, or a note on what this window did not see. */
type Rewording = { row: Row; event: TraceEvent; keepsTitle: boolean } | { row: Row; note: string };

/** The server answers nothing else while it words a batch, so a long trace is sent in several. */
const MAX_BATCH = 2000;

/** The rows, the events behind each, and the changes that have not yet been sent to the page. */
export class Rows {
  readonly all: Row[] = [];
  private readonly events: TraceEvent[][] = [];
  private readonly lastChildren = new Map<number | undefined, Row>();
  private changed = new Set<Row>();
  private readonly rewordings: Rewording[] = [];
  private labelling: Promise<void> | undefined;

  /** The time of the event that is being folded. */
  now: number | undefined;

  add(parent: Row | undefined, fields: RowFields): Row {
    const row = { title: "", ...fields, id: this.all.length, parent: parent?.id, startedAt: this.now };
    this.all.push(row);
    this.events.push([]);
    this.lastChildren.set(parent?.id, row);
    this.changed.add(row);
    return row;
  }

  change(row: Row, fields: Partial<Row>): void {
    this.changed.add(Object.assign(row, fields));
  }

  /** Has a row take an event's words, once `fetchLabels` has them. A call keeps its callee's name. */
  label(row: Row, event: TraceEvent, { keepsTitle = false } = {}): Row {
    this.rewordings.push({ row, event, keepsTitle });
    return row;
  }

  /** Sets a note of the view's own, which the words of an earlier event must not replace when they come. */
  annotate(row: Row, note: string): void {
    this.change(row, { note });
    if (this.rewordings.length) this.rewordings.push({ row, note });
  }

  get needsLabels(): boolean {
    return this.rewordings.length > 0;
  }

  /** Fetches the words that rows lack. If that fails, they show their events' kinds until a later call. */
  fetchLabels(labeller: Labeller): Promise<void> {
    return (this.labelling ??= this.reword(labeller).finally(() => (this.labelling = undefined)));
  }

  private async reword(labeller: Labeller): Promise<void> {
    try {
      while (this.needsLabels) {
        const batch = this.rewordings.slice(0, MAX_BATCH);
        const labels = (await labeller(batch.flatMap((one) => ("event" in one ? [one.event] : [])))).values();
        for (const one of batch) {
          if ("note" in one) {
            this.change(one.row, { note: one.note });
            continue;
          }
          const [{ row, keepsTitle }, { title, note, by }] = [one, labels.next().value!];
          this.change(row, {
            title: keepsTitle ? row.title : title,
            note: note ?? row.note,
            by: by ?? row.by,
          });
        }
        this.rewordings.splice(0, batch.length);
      }
    } catch (error) {
      for (const one of this.rewordings) {
        if ("event" in one && !one.keepsTitle) this.change(one.row, { title: one.event.kind });
      }
      throw error;
    }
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
