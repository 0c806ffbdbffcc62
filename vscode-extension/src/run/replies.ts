// What the server's run commands give. docs/running-in-editors.md describes each key.

import type { Location } from "../shared/wire";
import type { TraceEvent } from "./timeline/events";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type JsonPath = (string | number)[];

/** The part of JSON Schema that the server writes. */
export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: "string" | "integer" | "number" | "boolean" | "array" | "object";
  enum?: (string | boolean)[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  format?: string;
  pattern?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
}

export interface Entries {
  entries: { ref: string; parameters: string[] }[];
  atPosition: string | null;
}

export interface Setup {
  externalWrites: string[];
  /** The names of files and of the model, by what each is. */
  uses: Record<string, string>;
  setupId: string;
  manifest: string | null;
  approvalHost: string | null;
}

export interface Form extends Setup {
  entry: string;
  description: string | null;
  schema: Schema;
  sample: Json;
  values: Json;
  lack: string | null;
  agents: string[];
}

export interface Misfit {
  path: JsonPath;
  complaint: string;
}

export interface Verdict {
  misfits: Misfit[];
  isExact: boolean;
}

export interface Wait {
  id: string;
  kind: "approval" | "question" | "tool" | "decision";
  ref: string;
  prompt: string;
  context: Record<string, Json> | null;
  schema: Schema;
  sample: Json;
  deadline: string | null;
  nodeId: string | null;
}

export interface Failure {
  code: string;
  cause: string;
  chain: string[];
  remedy: string;
  nodeId: string | null;
}

export interface Explanation extends Failure {
  rules: { name: string; location: Location }[];
  setting: string | null;
}

export interface UnknownWrite {
  tool_ref: string;
  effect_id: string;
}

export interface Outcome {
  status: string;
  reason: string;
  result: Json;
  messages: { text: string }[];
  trace: { run: { air_digest: string | null }; events: TraceEvent[] };
}

export interface Reply {
  outcome: Outcome | null;
  waits: Wait[];
  failure?: Failure | null;
  resumable?: boolean;
  unknownWrites?: UnknownWrite[];
  abridged?: boolean;
  mayKeepInputs?: boolean;
}

export interface Unfinished {
  runId: string;
  entry: string;
  uri: string;
  rehearsal: boolean;
  state: "waiting" | "running" | "interrupted";
  waits: Wait[];
  startedAt?: string;
  unknownWrites: UnknownWrite[];
}

export interface Place {
  location: Location;
  isStale: boolean;
  /** The statement's first line. */
  text: string;
}

export interface Places {
  /** Null if the AIR that ran is not known. */
  source: string | null;
  places: Record<string, Place>;
}
