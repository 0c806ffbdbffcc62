// What the extension and its run and trace pages say to each other.

import type {
  Ending,
  Explanation,
  Failure,
  Form,
  Json,
  ListedRun,
  Schema,
  Setup,
  Verdict,
  Wait,
  Write,
} from "./replies";
import type { TraceEvent } from "./timeline/events";
import type { Row } from "./timeline/rows";

/** What the run view is about. VS Code keeps it for us across a reload. */
export interface Subject {
  uri: string;
  entry: string;
  isRehearsal: boolean;
  runId?: string;
}

/** What the run page leaves with VS Code. It holds nothing that was typed. */
export interface PageState {
  version: 1;
  subject: Subject;
}

/** The server's own account of a failure says more than its event does, but a trace file has none. */
export interface Trouble {
  event?: TraceEvent;
  failure?: Failure;
}

export interface Messages {
  latest: string[];
  count: number;
}

export interface FormScreen {
  kind: "form";
  subject: Subject;
  form?: Form;
  /** Why there is no form, or why the last start was turned away. */
  complaint?: string;
  /** With the failed runs that can be retried. */
  unfinished: ListedRun[];
}

/** `elsewhere` is a run that another process is running. `gone` is one that is over, and we do not know how. */
export type RunState = "running" | "cancelling" | "elsewhere" | "waiting" | "interrupted" | "ended" | "gone";

export interface RunScreen {
  kind: "run";
  subject: Subject;
  state: RunState;
  inputs?: Json;
  startedAt?: string;
  /** Whoever reads it has not just typed its inputs. */
  isPickedUp: boolean;
  setup?: Setup;
  hasSetupChanged: boolean;
  waits: Wait[];
  messages: Messages;
  ending?: Ending;
  trouble?: Trouble;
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
  ending?: Ending;
  trouble?: Trouble;
  notes: string[];
}

export interface NoticeScreen {
  kind: "notice";
  title: string;
  text: string;
  offer?: "trust" | "text";
  subject?: Subject;
}

export type Screen = FormScreen | RunScreen | TraceScreen | NoticeScreen;

export interface RecordingRequests {
  details(row: number): { events: TraceEvent[]; count: number };
  reveal(asked: { id: string; takesFocus: boolean }): void;
  explain(event: TraceEvent): Explanation | null;
  revealRule(asked: { event: TraceEvent; index: number }): void;
  openSetting(name: string): void;
}

/** Values travel as the text that was typed, so that no number is rounded on its way. */
export interface RunRequests {
  check(asked: { text: string; schema: Schema }): Verdict;
  start(asked: { text: string; setupId: string }): void;
  resume(asked: { runId: string; setupId: string; answer?: { id: string; text: string } }): void;
  /** By effect id. A text, which holds the tool's value, says that the write was made, and null that it was not. */
  retry(asked: {
    runId: string;
    setupId: string;
    generation?: number;
    outcomes: Record<string, string | null>;
  }): void;
  cancel(): void;
  saveScenario(): void;
  show(subject: Subject): void;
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
