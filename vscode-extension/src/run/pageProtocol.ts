// The messages between the extension and its run and trace pages.

import type { Location } from "../shared/protocol";
import type {
  Exchange,
  Explanation,
  Failure,
  Form,
  Json,
  ListedRun,
  RunResult,
  Schema,
  Setup,
  Traceback,
  ValidationResult,
  Wait,
  Write,
} from "./serverProtocol";
import type { TraceEvent } from "./timeline/events";
import type { Row } from "./timeline/rows";

/** What the run view is about. VS Code keeps it for us across a reload. */
export interface RunTarget {
  uri: string;
  entry: string;
  isRehearsal: boolean;
  runId?: string;
}

/** What the run page leaves with VS Code. It holds nothing that was typed. */
export interface PageState {
  version: 1;
  subject: RunTarget;
}

/** A failure. The server's report has more detail than the event, but a trace file has only the event. */
export interface FailureInfo {
  event?: TraceEvent;
  failure?: Failure;
}

export interface Messages {
  latest: string[];
  count: number;
}

export interface FormScreen {
  kind: "form";
  subject: RunTarget;
  form?: Form;
  /** Why there is no form, or why the last start was refused. */
  complaint?: string;
  /** The unfinished runs, and the failed ones that can be retried. */
  unfinished: ListedRun[];
}

/** A run's state. `elsewhere`: another process is running it. `gone`: it ended, and we do not know how. */
export type RunState = "running" | "cancelling" | "elsewhere" | "waiting" | "interrupted" | "ended" | "gone";

export interface RunScreen {
  kind: "run";
  subject: RunTarget;
  state: RunState;
  inputs?: Json;
  startedAt?: string;
  /** The run was not started from this form, so the user has not just seen its inputs. */
  isPickedUp: boolean;
  setup?: Setup;
  hasSetupChanged: boolean;
  waits: Wait[];
  messages: Messages;
  ending?: RunResult;
  trouble?: FailureInfo;
  tracebacks: Traceback[];
  writes: Write[];
  canRetry: boolean;
  notes: string[];
  complaint?: string;
}

export interface TraceScreen {
  kind: "trace";
  name: string;
  entry?: string;
  isRehearsal: boolean;
  messages: Messages;
  ending?: RunResult;
  trouble?: FailureInfo;
  notes: string[];
}

export interface NoticeScreen {
  kind: "notice";
  title: string;
  text: string;
  offer?: "trust" | "text";
  subject?: RunTarget;
}

export type Screen = FormScreen | RunScreen | TraceScreen | NoticeScreen;

export interface RecordingRequests {
  details(row: number): { events: TraceEvent[]; count: number };
  /** Null if no journal has the exchange of this event. */
  exchange(eventId: string): Exchange | null;
  revealFrame(location: Location): void;
  reveal(asked: { id: string; takesFocus: boolean }): void;
  endingNote(ending: Omit<RunResult, "result">): string | null;
  explain(event: TraceEvent): Explanation | null;
  revealRule(asked: { event: TraceEvent; index: number }): void;
  applyRemedy(asked: { event: TraceEvent; index: number }): void;
  openSetting(name: string): void;
}

/** The run page's requests. Values are sent as the typed text, so that no number is rounded. */
export interface RunRequests {
  check(asked: { text: string; schema: Schema }): ValidationResult;
  start(asked: { text: string; setupId: string }): void;
  resume(asked: { runId: string; setupId: string; answer?: { id: string; text: string } }): void;
  /** Retries. `outcomes` maps an effect id to the tool's value if the write was made, or else to null. */
  retry(asked: {
    runId: string;
    setupId: string;
    generation?: number;
    outcomes: Record<string, string | null>;
  }): void;
  cancel(): void;
  saveScenario(): void;
  saveTrace(): void;
  show(subject: RunTarget): void;
  chooseEntry(): void;
  manageTrust(): void;
}

export interface TraceRequests {
  openAsText(): void;
}

export type Requests = RecordingRequests & RunRequests & TraceRequests & { ready(): void };

export interface FromPage {
  id: number;
  method: keyof Requests;
  argument: unknown;
}

export type ToPage =
  | { type: "screen"; screen: Screen }
  | { type: "rows"; isFresh: boolean; rows: Row[]; statements: Record<string, string> }
  | { type: "reply"; id: number; result?: unknown; error?: string };
