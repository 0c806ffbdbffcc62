// The messages between the server, the graph panel and its page. docs/reference/protocol.md describes the server's.

import type { Location } from "../shared/protocol";

export interface GraphNode {
  /** The id of an AIR node, or the ref of a declaration. */
  id: string;
  kind: string;
  label: string;
  note: string | null;
  details: string[];
  /** The declaration that it calls, or is. */
  target: string | null;
  needsApproval: boolean;
  location: Location | null;
}

export interface GraphEdge {
  from: string;
  to: string;
  role: string;
  label: string | null;
  /** On a map, for one that leads to a tool: whether some route through it passes no approval. */
  route?: "open" | "guarded" | null;
}

export type Fingerprints = Record<string, { file: string; code: string }>;

export interface Drawing {
  form: "flow" | "neighbourhood" | "map";
  nodes: GraphNode[];
  edges: GraphEdge[];
  /** What the picture does not show. An older server sends none. */
  notices?: { kind: "open" | "incomplete"; text: string }[];
  atCursor: string | null;
  fingerprints: Fingerprints;
}

export interface GraphReply {
  ref: string | null;
  module: string;
  sources: string[];
  /** The refs that can be drawn, in the order of the source. An older server sends none. */
  declared?: string[];
  errors: { count: number; first: Location } | null;
  drawing: Drawing | null;
}

export type Mode = "graph" | "map";

export interface HistoryEntry {
  mode: Mode;
  /** The entry of the program. */
  uri: string;
  ref: string | null;
}

/** What the view is about. The page stores it, so that it outlives a reload of the window. */
export interface GraphTarget extends HistoryEntry {
  isPinned: boolean;
  /** Where "Back" leads, the nearest last. */
  trail: HistoryEntry[];
}

/** The part of a run's path that lies in a drawing. */
export interface PathHighlight {
  isRehearsal: boolean;
  /** The statements were edited since the run, so none of them is lit. */
  isOutdated: boolean;
  nodes: Record<string, { visits: number; state: "taken" | "current" | "failed" }>;
  /** The edges that were taken, as `stepKey` writes them. */
  steps: string[];
}

export interface Scene {
  subject: GraphTarget;
  answer: GraphReply | null;
  /** Why the server gave no answer. */
  trouble: string | null;
  /** The titles of the buttons that may fix that error. */
  fixes: string[];
  /** A newer answer is overdue. */
  isUpdating: boolean;
  lighting: PathHighlight | null;
  /** It grows each time that the user moves the cursor. */
  cursorMoves: number;
}

export type PageRequest =
  | { type: "ready" | "back" | "pin" | "retry" | "revealError" }
  | { type: "switch"; mode: Mode }
  | { type: "fix"; title: string }
  | { type: "enter"; ref: string }
  | { type: "reveal"; id: string; label: string; takesFocus: boolean };

export function stepKey(from: string, to: string): string {
  return `${from} ${to}`;
}
