// Saves a debugged run as a scenario, during its session or after it.

import * as vscode from "vscode";

import { saveScenario } from "../run/saving";
import { reporting } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { standingOf } from "./waits";

/** The body of the adapter's `touba/run` event. */
interface Run {
  uri: string;
  runId: string;
  entryName: string;
  isRehearsal: boolean;
}

interface Message {
  event?: string;
  body?: Run & { exitCode?: number };
}

const EXIT_CANCELLED = 5;

export class Scenarios implements vscode.DebugAdapterTrackerFactory {
  constructor(private readonly parts: Parts) {}

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    let run: Run | undefined;
    let isOver = false;
    return {
      onDidSendMessage: ({ event, body }: Message) => {
        if (event === "touba/run" && body) {
          run = body;
          this.parts.saveDebugged = async () => {
            if (!isOver) await checkCanBeSaved(session);
            await saveScenario(this.parts.server, body);
          };
        } else if (event === "exited") {
          isOver = true;
          if (run?.isRehearsal && body?.exitCode !== EXIT_CANCELLED) void reporting(this.offer)(run);
        }
      },
      onWillStopSession: () => void (isOver = true),
    };
  }

  private readonly offer = async (run: Run): Promise<void> => {
    const text = `The rehearsal of ${run.entryName} has ended.`;
    if (await vscode.window.showInformationMessage(text, "Save as Scenario…"))
      await saveScenario(this.parts.server, run);
  };
}

/** Between two waits the journal lags behind the run, and a fork has none. */
async function checkCanBeSaved(session: vscode.DebugSession): Promise<void> {
  const { open, isFork } = await standingOf(session);
  if (isFork) throw new Error("A fork cannot be saved. Leave it to save the run itself.");
  if (!open) throw new Error("The run is under way. Save it when it waits or has ended.");
}
