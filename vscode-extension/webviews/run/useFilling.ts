import { useEffect, useState } from "preact/hooks";

import type { Misfit, Schema, Verdict } from "../../src/run/replies";
import { ask } from "../timeline/host";
import { type Draft, parseDraft, refitted, textOf } from "./draft";

const AFTER_TYPING_MS = 120;

/** `json` is the text while the raw mode is on. */
export interface Filled {
  draft: Draft;
  json?: string;
}

export interface Filling extends Filled {
  schema: Schema;
  text: string;
  misfits: Misfit[];
  /** The last verdict, which may be of a slightly older text. */
  verdict: Verdict | undefined;
  set: (filled: Filled) => void;
  /** The server's verdict on the text as it is now. */
  check: () => Promise<Verdict>;
}

/** The server judges the values, so that the form accepts exactly what a run does. */
export function useFilling(schema: Schema, initial: Filled, fresh: Draft): Filling {
  const shape = JSON.stringify(schema);
  const [held, setHeld] = useState({ ...initial, shape: "" });
  const [verdict, setVerdict] = useState<Verdict>();
  const draft = held.shape === shape ? held.draft : refitted(held.draft, fresh, schema, schema.$defs ?? {});
  const text = held.json ?? textOf(draft);
  const check = async () => {
    const found = await ask("check", { text, schema });
    setVerdict(found);
    return found;
  };

  useEffect(() => {
    // Sending checks again, and says so if the server is down.
    const timer = setTimeout(() => void check().catch(() => undefined), AFTER_TYPING_MS);
    return () => clearTimeout(timer);
  }, [text, shape]);

  const set = (filled: Filled) => setHeld({ ...filled, shape });
  return { schema, draft, json: held.json, text, verdict, misfits: verdict?.misfits ?? [], set, check };
}

/** Undefined while the raw text is no JSON, since the form could not show it. */
export function inOtherMode({ draft, json }: Filled): Filled | undefined {
  if (json === undefined) return { draft, json: textOf(draft) };
  const parsed = parseDraft(json);
  return parsed === undefined ? undefined : { draft: parsed };
}
