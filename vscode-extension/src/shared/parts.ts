import type * as vscode from "vscode";

import type { Server } from "../server/server";
import type { RunPaths } from "./runPaths";

/** All that the features share. They do not import one another. */
export interface Parts {
  context: vscode.ExtensionContext;
  server: Server;
  paths: RunPaths;
  /** Saves the debugger's last run as a scenario. It is unset once the run view shows another. */
  saveDebugged?: () => Promise<void>;
}
