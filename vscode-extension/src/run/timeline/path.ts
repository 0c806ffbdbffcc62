import type { RunPath } from "../../shared/wire";
import type { Row } from "./rows";

export type Path = Omit<RunPath, "runId" | "uri" | "isRehearsal">;

/** With only the ids that `isSure` accepts. */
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
