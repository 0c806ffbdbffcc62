import type { Stop, Subject } from "./wire";

/** `home` is the entry of a program that has the declaration. */
export function entered(subject: Subject, ref: string, home = subject.uri): Subject {
  const { mode, uri, ref: left, trail } = subject;
  if (mode === "graph" && left === ref) return subject;
  return { ...subject, mode: "graph", uri: home, ref, trail: [...trail, { mode, uri, ref: left }] };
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

/** The same subject, after the program's declarations have changed from `before` to `after`. */
export function renamed(subject: Subject, before: string[], after: string[]): Subject {
  const [old, fresh] = [new Set(before), new Set(after)];
  const [gone, added] = [before.filter((ref) => !fresh.has(ref)), after.filter((ref) => !old.has(ref))];
  const follow = <T extends Stop>(stop: T): T => {
    const ref = stop.ref && stop.uri === subject.uri && successor(stop.ref, gone, added);
    return ref ? { ...stop, ref } : stop;
  };
  return { ...follow(subject), trail: subject.trail.map(follow) };
}

/** A ref that has come as this one went, and differs from it only in its module or only in its name. */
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
