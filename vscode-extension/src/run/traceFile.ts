// Reads a trace, or a run result that holds one. The file may be anyone's, or damaged.

import { parse, type ParseError, visit } from "jsonc-parser";

import type { Json, RunResult } from "./serverProtocol";
import { payloadText, textAt, type TraceEvent, valueAt } from "./timeline/events";

export const MAX_MEGABYTES = 100;

const TEXT_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export interface TraceFile {
  events: TraceEvent[];
  entry?: string;
  moduleRef?: string;
  airDigest?: string;
  isRehearsal: boolean;
  messages: string[];
  ending?: RunResult;
  notes: string[];
}

/** Parses a trace or a run result. Its errors have messages that can be shown to the user. */
export function readTrace(bytes: Uint8Array): TraceFile {
  const text = withLongNumbersQuoted(decoded(bytes));
  const { root, isDamaged } = parsed(text);
  try {
    if (root !== undefined) refuseRepeatedKeys(text);
  } catch (error) {
    throw error instanceof RangeError ? new Error("It nests too deeply to be read.") : error;
  }
  const trace = valueAt(root, "trace") ?? root;
  const listed = listAt(trace, "events");
  const events = listed.filter((event): event is TraceEvent => typeof valueAt(event, "kind") === "string");
  const version = textAt(trace, "trace_protocol_version");
  if (!events.some((event) => event.sequence_index !== undefined)) {
    throw new Error(version ? "The trace has no events." : "It is neither a Touba trace nor a run result.");
  }
  const [first, last] = [events[0]!, events.at(-1)!];
  const hasEnd = last.kind === "run_completed" || last.kind === "admission_refused";
  const notes = [
    version && version !== "touba-trace-v1" && `Its format is ${version}, so some rows may be wrong.`,
    isDamaged && "The file is cut short or damaged. This is what could be read.",
    !isDamaged && !hasEnd && "The trace stops before the end of its run.",
    !isDamaged && listed.length > events.length && "Some of its events have no kind, and are left out.",
    Number(first.sequence_index) > 0 &&
      "This is a resumed part of a run. What came before is in an earlier trace.",
  ];
  return {
    events,
    entry: textAt(trace, "run", "entry_ref") ?? payloadText(first, "entry_ref"),
    moduleRef: textAt(trace, "run", "module_ref"),
    airDigest: textAt(trace, "run", "air_digest"),
    isRehearsal:
      (textAt(trace, "run", "run_id") ?? textAt(first, "run_id"))?.startsWith("rehearsal-") ?? false,
    messages: listAt(root, "messages").flatMap((message) => textAt(message, "text") ?? []),
    ending: hasEnd
      ? {
          status: payloadText(last, "status") ?? "failure",
          reason: payloadText(last, "reason") ?? payloadText(last, "code") ?? "",
          result: (valueAt(root, "result") ?? null) as Json,
        }
      : undefined,
    notes: notes.filter((note) => typeof note === "string" && note) as string[],
  };
}

function listAt(value: unknown, key: string): unknown[] {
  const found = valueAt(value, key);
  return Array.isArray(found) ? found : [];
}

/** Decodes UTF-8, or the UTF-16 that Windows PowerShell writes when output is redirected. */
function decoded(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}

/** Quotes integers that JavaScript would round, so that they keep their digits. No runtime writes one. */
function withLongNumbersQuoted(text: string): string {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return text;
  return text.replace(TEXT_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && String(Number(token)) !== token && token !== "-0" ? `"${token}"` : token,
  );
}

/** Throws on a duplicate key. A parser silently keeps the last value, while a reader may see the first. */
function refuseRepeatedKeys(text: string): void {
  const open: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key, _offset, _length, line) {
      const keys = open.at(-1);
      if (keys?.has(key))
        throw new Error(`The key ${JSON.stringify(key)} is given twice, on line ${line + 1}.`);
      keys?.add(key);
    },
  });
}

function parsed(text: string): { root: unknown; isDamaged: boolean } {
  try {
    return { root: JSON.parse(text), isDamaged: false };
  } catch {
    const errors: ParseError[] = [];
    try {
      return { root: parse(text, errors), isDamaged: errors.length > 0 };
    } catch {
      // It nests deeper than the stack.
      return { root: undefined, isDamaged: true };
    }
  }
}
