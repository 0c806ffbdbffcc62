// The replies of the server's run commands. docs/reference/protocol.md describes each key.

import type { Location } from "../shared/protocol";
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

/** An edited file of which a real run would read the saved text. */
export interface UnsavedFile {
  uri: string;
  name: string;
  /** What it is to the run, such as "the provider". */
  role: string;
}

/** A missing requirement of a real run: its consequence, and the setting that supplies it. */
export interface MissingRequirement {
  text: string;
  setting: string | null;
}

export interface Setup {
  externalWrites: string[];
  /** The names of files and of the model, by what each is. */
  uses: Record<string, string>;
  setupId: string;
  manifest: string | null;
  approvalHost: string | null;
  unsaved: UnsavedFile[];
  lacks: MissingRequirement[];
  /** The source was edited. The run still uses the program with which it began. */
  hasSourceChanged?: boolean;
  /** Only for a failed run: the writes whose outcome a retry must be told. */
  unsettledWrites?: UnsettledWrite[];
  /** Increases whenever the run continues. A write's stated outcome is valid for one generation only. */
  generation?: number;
}

export interface Form extends Setup {
  entry: string;
  description: string | null;
  schema: Schema;
  sample: Json;
  values: Json;
  agents: string[];
}

export interface ValidationError {
  path: JsonPath;
  complaint: string;
}

export interface ValidationResult {
  misfits: ValidationError[];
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
  /** The server's commands that help with the remedy. The server of an earlier release sends none. */
  actions?: { title: string; command: string; arguments: [object] }[];
}

/** An external write that was made, if its state is `applied`, and otherwise may have been. */
export interface Write {
  tool_ref: string;
  effect_id: string;
  state: string;
  /** Counts the run's writes from 1, in the order of their first dispatch. */
  effect_index?: number;
  arguments?: Json;
  /** Its state was stated by a person, and not reported by its handler. */
  is_stated?: boolean;
}

/** A write of unknown outcome. `schema` and `sample` describe `{value}`, or `{}` if it has no result. */
export interface UnsettledWrite extends Write {
  schema: Schema;
  sample: Json;
}

export interface WriteOutcome {
  applied: boolean;
  value?: Json;
}

export interface RunResult {
  status: string;
  reason: string;
  result: Json;
}

export interface Outcome extends RunResult {
  messages: { text: string }[];
  trace: { run: { air_digest: string | null }; events: TraceEvent[] };
}

export interface Reply {
  outcome: Outcome | null;
  waits: Wait[];
  failure?: Failure | null;
  resumable?: boolean;
  canRetry?: boolean;
  /** The retry failed before it called anything, so the run is as it was. */
  retryRefused?: boolean;
  writes?: Write[];
  abridged?: boolean;
  mayKeepInputs?: boolean;
}

/** A run as its journal has it. */
export interface ListedRun {
  runId: string;
  entry: string;
  uri: string;
  rehearsal: boolean;
  state: "waiting" | "running" | "interrupted" | "ended";
  /** Another process is running it. */
  isElsewhere: boolean;
  waits: Wait[];
  startedAt?: string;
  /** The inputs, or a trigger's event. */
  inputs: Json;
  messages: string[];
  writes: Write[];
  /** Null for an ended run too, if its journal does not say how it ended. */
  ending: RunResult | null;
  failure: Failure | null;
  canRetry: boolean;
}

/** What failed code printed or raised. It must reach no storage, no log and no webview state. */
export interface Traceback {
  headline: string;
  /** Where the exception was raised. */
  location: Location | null;
  lines: { text: string; location: Location | null }[];
  /** Why there are no lines. */
  withheld: string | null;
}

/** One request to a model, without its texts. */
export interface ExchangeSummary {
  /** The event that announced the request. */
  eventId: string | null;
  model: string;
  durationMs: number;
  inputTokens: number | null;
  outputTokens: number | null;
  /** Why it gave no decision. */
  problem: string | null;
}

/** One request to a model. Only the run's journal keeps it. */
export interface Exchange extends ExchangeSummary {
  prompt: { role: "system" | "user" | "assistant"; text: string }[];
  reply: string | null;
  /** Why a text is not kept. */
  omission: string | null;
}

export type Actor = "program" | "model" | "person" | "you" | "host";

/** The words for a trace event. */
export interface Label {
  title: string;
  note: string | null;
  by: Actor | null;
}

export interface SourcePlace {
  location: Location;
  isStale: boolean;
  /** The statement's first line. */
  text: string;
}

export interface SourcePlaces {
  /** Null if the AIR that ran is not known. */
  source: string | null;
  places: Record<string, SourcePlace>;
}
