// Computes what the graph view shows: its declaration and history, and the highlighted path of a run.

import type { RunPath } from "../shared/protocol";
import {
  type Drawing,
  type Fingerprints,
  type GraphTarget,
  type HistoryEntry,
  type PathHighlight,
  stepKey,
} from "./protocol";

/** Drills into a declaration. `home` is the entry file of a program that has it. */
export function entered(subject: GraphTarget, ref: string, home = subject.uri): GraphTarget {
  const { mode, uri, ref: left, trail } = subject;
  if (mode === "graph" && left === ref) return subject;
  return { ...subject, mode: "graph", uri: home, ref, trail: [...trail, { mode, uri, ref: left }] };
}

export function wentBack(subject: GraphTarget): GraphTarget {
  return { ...subject, ...subject.trail.at(-1), trail: subject.trail.slice(0, -1) };
}

/** Follows the cursor to a declaration. Moving to another one clears the "Back" history. */
export function followed(subject: GraphTarget, uri: string, ref: string | null): GraphTarget {
  return uri === subject.uri && ref === subject.ref ? subject : { ...subject, uri, ref, trail: [] };
}

/** Updates the URIs after files were moved. `moved` gives a source's new URI. */
export function relocated(subject: GraphTarget, moved: (uri: string) => string): GraphTarget {
  const trail = subject.trail.map((stop) => ({ ...stop, uri: moved(stop.uri) }));
  return { ...subject, uri: moved(subject.uri), trail };
}

/** The same subject, after the program's declarations have changed from `before` to `after`. */
export function renamed(subject: GraphTarget, before: string[], after: string[]): GraphTarget {
  const [old, fresh] = [new Set(before), new Set(after)];
  const [gone, added] = [before.filter((ref) => !fresh.has(ref)), after.filter((ref) => !old.has(ref))];
  const follow = <T extends HistoryEntry>(stop: T): T => {
    const ref = stop.ref && stop.uri === subject.uri && successor(stop.ref, gone, added);
    return ref ? { ...stop, ref } : stop;
  };
  return { ...follow(subject), trail: subject.trail.map(follow) };
}

/** Finds a removed ref's replacement: an added one that differs only in its module or its name. */
function successor(ref: string, gone: string[], added: string[]): string | undefined {
  if (!gone.includes(ref)) return undefined;
  for (const changing of [/:.*\//, /\/.*/]) {
    const alike = (refs: string[]) =>
      refs.filter((one) => one.replace(changing, " ") === ref.replace(changing, " "));
    const [old, fresh] = [alike(gone), alike(added)];
    // Several that were renamed at once keep their order. Any other count would be a guess.
    if (old.length === fresh.length) return fresh[old.indexOf(ref)];
  }
  return undefined;
}

/** Validates stored state, which may come from another version of the extension. */
export function restored(state: unknown): GraphTarget | undefined {
  const subject = (state as { subject?: Partial<GraphTarget> } | null | undefined)?.subject;
  const { isPinned, trail } = subject ?? {};
  if (!isStop(subject)) return undefined;
  const { mode, uri, ref } = subject;
  return {
    mode,
    uri,
    ref,
    isPinned: isPinned === true,
    trail: Array.isArray(trail) ? trail.filter(isStop) : [],
  };
}

function isStop(stop: Partial<HistoryEntry> | undefined): stop is HistoryEntry {
  const hasRef = stop?.ref === null || typeof stop?.ref === "string";
  return hasRef && typeof stop.uri === "string" && (stop.mode === "graph" || stop.mode === "map");
}

/** Finds a run's path in a drawing, or null. `ran` holds the fingerprints from when the run began. */
export function highlightOf(drawing: Drawing, path: RunPath, ran: Fingerprints): PathHighlight | null {
  const isSame = (ref: string, part: "file" | "code") =>
    ran[ref] !== undefined && ran[ref][part] === drawing.fingerprints[ref]?.[part];
  const owner = drawing.form === "flow" ? drawing.nodes[0]?.id : undefined;
  const isOutdated = owner !== undefined && !isSame(owner, "code");

  const nodes: PathHighlight["nodes"] = {};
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
