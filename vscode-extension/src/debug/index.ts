import * as vscode from "vscode";

import { registerCommand, reporting } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor } from "../shared/sources";
import { Approvals, CHOOSE } from "./approvals";
import { Launches, TYPE } from "./launches";
import { Scenarios } from "./scenarios";
import { Waits } from "./waits";

export function registerDebugger(parts: Parts): void {
  const { context, server } = parts;
  const launches = new Launches(server);
  const approvals = new Approvals();
  const waits = new Waits(approvals);
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider(TYPE, launches),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, launches),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, waits),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, new Scenarios(parts)),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(
      reporting(({ session, event }) =>
        session.type === TYPE && event === "touba/restarting" ? launches.confirmRestart(session) : undefined,
      ),
    ),
  );
  registerCommand(context, CHOOSE, (key: unknown) => approvals.choose(key));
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
