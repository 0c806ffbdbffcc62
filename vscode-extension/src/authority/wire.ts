// The argument and the result of `touba.authority`. docs/authority.md describes them.

import type { Location, Position } from "../shared/wire";

export interface Question {
  uri: string;
  ref?: string | null;
  position?: Position;
  changes?: boolean;
  against?: string;
}

export interface Row {
  /** Both have spans of code, in backticks, and no other markup. */
  text: string;
  note: string;
  tone: string;
  location: Location | null;
  rows: Row[];
}

export interface Report {
  title: string;
  notes: string[];
  /** Those of the notes that say what is stale or missing. An older server sends none. */
  warnings?: string[];
  sections: Row[];
}
