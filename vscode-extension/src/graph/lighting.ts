import type { RunPath } from "../shared/wire";
import { type Drawing, type Fingerprints, type Lighting, stepKey } from "./wire";

/** `ran` are the fingerprints of the run's program when it began. Null if the run never came here. */
export function lightingOf(drawing: Drawing, path: RunPath, ran: Fingerprints): Lighting | null {
  const isSame = (ref: string, part: "file" | "code") =>
    ran[ref] !== undefined && ran[ref][part] === drawing.fingerprints[ref]?.[part];
  const owner = drawing.form === "flow" ? drawing.nodes[0]?.id : undefined;
  const isOutdated = owner !== undefined && !isSame(owner, "code");

  const nodes: Lighting["nodes"] = {};
  for (const { id } of drawing.nodes) {
    if (!isSame(owner ?? id, "file") || (isOutdated && id !== owner)) continue;
    const visits = path.visits[id] ?? 0;
    const isHeader = id === owner && !isOutdated;
    // In a flow, the statement says where the run is. The header would only repeat it.
    const state = isHeader ? "taken" : stateOf(id, path);
    if (visits > 0 || state !== "taken") nodes[id] = { visits, state };
  }
  if (Object.keys(nodes).length === 0) return null;

  const taken = new Set(path.steps.map(([from, to]) => stepKey(from, to)));
  const steps = drawing.edges
    .filter(
      ({ from, to, role }) => nodes[from] && nodes[to] && (role === "start" || taken.has(stepKey(from, to))),
    )
    .map(({ from, to }) => stepKey(from, to));
  return { isRehearsal: path.isRehearsal, isOutdated, nodes, steps };
}

function stateOf(id: string, path: RunPath): "taken" | "current" | "failed" {
  if (path.failed.includes(id)) return "failed";
  return path.current.includes(id) ? "current" : "taken";
}
