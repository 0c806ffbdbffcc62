// What the server says of scenarios.

import type { Location, Range } from "../shared/wire";

export interface Listed {
  uri: string;
  name: string;
  description: string | null;
}

export interface Failure {
  message: string;
  location: Location;
  statement: Location | null;
  expected?: string;
  actual?: string;
}

export interface Result {
  uri: string;
  state: "passed" | "failed" | "errored";
  milliseconds: number;
  failures: Failure[];
}

export interface CoveredFile {
  uri: string;
  statements: { range: Range; count: number; branches: { label: string; count: number }[] }[];
}

export interface Reply {
  results: Result[];
  coverage: CoveredFile[] | null;
}
