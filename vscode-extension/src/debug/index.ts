// Registers the debugger, and saves a debugged run as a scenario during its session or after it.

import * as vscode from "vscode";

import { saveScenario } from "../run/dialogs";
import { registerCommand, reportingErrors } from "../shared/messages";
import type { Services } from "../shared/services";
import { sourceEditor } from "../shared/sources";
import { Launcher, offerToSaveProgram, TYPE } from "./launch";
import { Approvals, CHOOSE, WaitPrompts, waitStatusOf } from "./waits";

/** The body of the adapter's `touba/run` event. */
interface DebuggedRun {
  uri: string;
  runId: string;
  entryName: string;
  isRehearsal: boolean;
}

interface Message {
  event?: string;
  body?: DebuggedRun & { exitCode?: number };
}

const EXIT_CANCELLED = 5;

export class ScenarioSaver implements vscode.DebugAdapterTrackerFactory {
  constructor(private readonly services: Services) {}

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    let run: DebuggedRun | undefined;
    let isOver = false;
    return {
      onDidSendMessage: ({ event, body }: Message) => {
        if (event === "touba/run" && body) {
          run = body;
          this.services.saveDebugged = async () => {
            if (!isOver) await checkCanBeSaved(session);
            await saveScenario(this.services.server, body);
          };
        } else if (event === "exited") {
          isOver = true;
          if (run?.isRehearsal && body?.exitCode !== EXIT_CANCELLED) void reportingErrors(this.offer)(run);
        }
      },
      onWillStopSession: () => void (isOver = true),
    };
  }

  private readonly offer = async (run: DebuggedRun): Promise<void> => {
    const text = `The rehearsal of ${run.entryName} has ended.`;
    if (await vscode.window.showInformationMessage(text, "Save as Scenario…"))
      await saveScenario(this.services.server, run);
  };
}

/** Throws unless the journal is current. It lags between two waits, and a fork has none. */
async function checkCanBeSaved(session: vscode.DebugSession): Promise<void> {
  const { open, isFork } = await waitStatusOf(session);
  if (isFork) throw new Error("A fork cannot be saved. Leave it to save the run itself.");
  if (!open) throw new Error("The run is under way. Save it when it waits or has ended.");
}

export function registerDebugger(services: Services): void {
  const { context, server } = services;
  const launcher = new Launcher(server);
  const approvals = new Approvals();
  const waits = new WaitPrompts(approvals);
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider(TYPE, launcher),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, launcher),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, waits),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, new ScenarioSaver(services)),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(
      reportingErrors(({ session, event }) =>
        session.type === TYPE && event === "touba/restarting" ? launcher.confirmRestart(session) : undefined,
      ),
    ),
  );
  server.intercept("touba.debugWitness", (asked: WitnessRequest) => debugWitness(services, asked));
  registerCommand(context, CHOOSE, (key: unknown) => approvals.choose(key));
  registerCommand(context, "debug", (uri?: unknown) => launcher.start(sourceEditor(uri).document));
  registerCommand(context, "answerWait", () => waits.answer(activeSession()));
  registerCommand(context, "fork", () => waits.fork(activeSession()));
  registerCommand(context, "leaveFork", () => waits.leaveFork(activeSession()));
}

/** The argument of the server's commands for a finding or a violated rule. */
interface WitnessRequest {
  uri: string;
}

async function debugWitness({ server }: Services, asked: WitnessRequest): Promise<void> {
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(asked.uri));
  // Saving may format the source, and so move the statement at which the debugger is to stop.
  await offerToSaveProgram({ isRequired: true });
  const launch = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Preparing the witness" },
    () => server.execute<vscode.DebugConfiguration>("touba.debugWitness", { ...asked, interactive: false }),
  );
  await vscode.debug.startDebugging(folder, launch);
}

function activeSession(): vscode.DebugSession {
  const session = vscode.debug.activeDebugSession;
  if (session?.type !== TYPE) throw new Error("No Touba program is being debugged.");
  return session;
}
