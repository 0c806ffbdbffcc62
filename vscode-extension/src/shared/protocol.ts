// Plain data that the server, the extension and the pages all exchange.

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

export interface Location {
  uri: string;
  range: Range;
}

/** Where a run has been. Node ids are those of AIR, and refs those of declarations. */
export interface RunPath {
  runId: string;
  /** The source that was run. Node ids and refs mean something only in its project. */
  uri: string;
  isRehearsal: boolean;
  /** How often each node and each declaration was entered. */
  visits: Record<string, number>;
  /** The steps from node to node within a graph, and from caller to callee, each pair once. */
  steps: [from: string, to: string][];
  /** The nodes and declarations at which the run now works or waits. */
  current: string[];
  /** The nodes and declarations at which it failed or was refused. */
  failed: string[];
}
