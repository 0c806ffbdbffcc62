import type { Stop, Subject } from "./wire";

export function entered(subject: Subject, ref: string): Subject {
  const { mode, uri, ref: left, trail } = subject;
  if (mode === "graph" && left === ref) return subject;
  return { ...subject, mode: "graph", ref, trail: [...trail, { mode, uri, ref: left }] };
}

export function wentBack(subject: Subject): Subject {
  return { ...subject, ...subject.trail.at(-1), trail: subject.trail.slice(0, -1) };
}

/** The trail is of use only while the view stays where drilling took it. */
export function followed(subject: Subject, uri: string, ref: string | null): Subject {
  return uri === subject.uri && ref === subject.ref ? subject : { ...subject, uri, ref, trail: [] };
}

/** `moved` gives the URI that a source has now. */
export function relocated(subject: Subject, moved: (uri: string) => string): Subject {
  const trail = subject.trail.map((stop) => ({ ...stop, uri: moved(stop.uri) }));
  return { ...subject, uri: moved(subject.uri), trail };
}

/** Stored state may come from another version of the extension. */
export function restored(state: unknown): Subject | undefined {
  const subject = (state as { subject?: Partial<Subject> } | null | undefined)?.subject;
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

function isStop(stop: Partial<Stop> | undefined): stop is Stop {
  const hasRef = stop?.ref === null || typeof stop?.ref === "string";
  return hasRef && typeof stop.uri === "string" && (stop.mode === "graph" || stop.mode === "map");
}
