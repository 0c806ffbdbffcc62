import * as vscode from "vscode";

import { registerAirPreviews } from "./air";
import { registerAuthority } from "./authority";
import { registerDebugger } from "./debug";
import { registerGraph } from "./graph";
import { registerRivalNotice } from "./onboarding/rivals";
import { registerSample } from "./onboarding/sample";
import { registerWalkthrough } from "./onboarding/walkthrough";
import { registerRuns } from "./run";
import { registerScenarios } from "./scenarios";
import { Server } from "./server/server";
import { registerStatus } from "./server/status";
import { registerTriggers } from "./server/triggers";
import type { Parts } from "./shared/parts";
import { RunPaths } from "./shared/runPaths";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context);
  const parts: Parts = { context, server, paths: new RunPaths() };
  context.subscriptions.push(parts.paths);
  registerAirPreviews(parts);
  registerGraph(parts);
  registerRuns(parts);
  registerAuthority(parts);
  registerScenarios(parts);
  registerDebugger(parts);
  registerSample(parts);
  registerWalkthrough(parts);
  registerRivalNotice(parts);
  registerStatus(parts);
  // Last, since it may start the server, and the others must be listening by then.
  registerTriggers(parts);
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
