import * as vscode from "vscode";

import { registerAirPreviews } from "./air";
import { registerAuthority } from "./authority";
import { registerDebugger } from "./debug";
import { registerGraph } from "./graph/panel";
import { registerMcpImport } from "./mcpImport";
import { registerConflictWarning, registerSample, registerWalkthrough } from "./onboarding";
import { registerRefactorings } from "./refactorings";
import { registerRuns } from "./run";
import { registerScenarios } from "./scenarios";
import { registerAutoStart, registerStatus } from "./server";
import { Server } from "./server/server";
import { RunPaths, type Services } from "./shared/services";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context);
  const services: Services = { context, server, paths: new RunPaths() };
  context.subscriptions.push(services.paths);
  registerAirPreviews(services);
  registerGraph(services);
  registerRefactorings(services);
  registerMcpImport(services);
  registerRuns(services);
  registerAuthority(services);
  registerScenarios(services);
  registerDebugger(services);
  registerSample(services);
  registerWalkthrough(services);
  registerConflictWarning(services);
  registerStatus(services);
  // Last, since it may start the server, and the others must be listening by then.
  registerAutoStart(services);
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
