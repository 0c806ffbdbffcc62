import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor } from "../shared/sources";
import { Launches, TYPE } from "./launches";
import { Waits } from "./waits";

export function registerDebugger({ context, server }: Parts): void {
  const launches = new Launches(server);
  const waits = new Waits();
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider(TYPE, launches),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, launches),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, waits),
  );
  registerCommand(context, "debug", (uri?: unknown) => launches.start(sourceEditor(uri).document));
  registerCommand(context, "answerWait", () => waits.answer(activeSession()));
  registerCommand(context, "fork", () => waits.fork(activeSession()));
  registerCommand(context, "leaveFork", () => waits.leaveFork(activeSession()));
}

function activeSession(): vscode.DebugSession {
  const session = vscode.debug.activeDebugSession;
  if (session?.type !== TYPE) throw new Error("No Touba program is being debugged.");
  return session;
}
