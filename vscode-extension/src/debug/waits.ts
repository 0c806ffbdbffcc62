// Prompts for what the debug console takes as commands: answers and forks.

import * as vscode from "vscode";

import { reasonOf, reporting, unlinked } from "../shared/messages";
import { answered, withoutIcons } from "./prompts";

interface Offer {
  title: string;
  verb: string;
  words: string;
  /** What to write, if `words` are only a draft. */
  asks: string | null;
}

interface Wait {
  number: number;
  kind: "approval" | "question" | "tool" | "decision";
  question: string;
  answer: string | null;
  offers: Offer[];
}

interface Standing {
  waits: Wait[];
  open: number | null;
  isRehearsal: boolean;
  isFork: boolean;
}

interface Message {
  event?: string;
  body?: { reason?: string };
}

export class Waits implements vscode.DebugAdapterTrackerFactory {
  /** For each session, what closes its prompts when the run moves. */
  private readonly stops = new WeakMap<vscode.DebugSession, vscode.CancellationTokenSource>();

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    const moved = () => {
      this.stops.get(session)?.cancel();
      this.stops.set(session, new vscode.CancellationTokenSource());
    };
    return {
      onDidSendMessage: ({ event, body }: Message) => {
        if (event === "stopped" || event === "continued") moved();
        if (event === "stopped") void reporting(() => this.stopped(session, body?.reason))();
      },
      onWillStopSession: () => {
        moved();
        showButtons();
      },
    };
  }

  async answer(session: vscode.DebugSession): Promise<void> {
    const token = this.stops.get(session)?.token;
    const { waits, open, isRehearsal } = await standingOf(session);
    const wait = waits.find(({ number }) => number === open);
    if (!wait) throw new Error("The run waits for nothing.");
    const offer = await (wait.kind === "approval" ? decision(wait, isRehearsal) : choice(wait, token));
    await written(wait, offer, token, (command) =>
      session.customRequest("touba/command", { wait: wait.number, command }),
    );
  }

  async fork(session: vscode.DebugSession): Promise<void> {
    const token = this.stops.get(session)?.token;
    const items = (await standingOf(session, { forFork: true })).waits.toReversed().map((wait) => ({
      wait,
      label: withoutIcons(wait.question),
      detail: withoutIcons(wait.answer === null ? "It is open." : `The answer was ${wait.answer}.`),
    }));
    if (!items.length) throw new Error("The run has not waited yet, so there is no answer to change.");
    const options = {
      placeHolder: "From which wait should a rehearsal go another way?",
      ignoreFocusOut: true,
    };
    const { wait } = await answered(vscode.window.showQuickPick(items, options, token));
    await written(wait, await choice(wait, token), token, (command) =>
      session.customRequest("touba/command", { command: `fork ${wait.number} ${command}` }),
    );
  }

  async leaveFork(session: vscode.DebugSession): Promise<void> {
    await session.customRequest("touba/command", { command: "return" });
  }

  private async stopped(session: vscode.DebugSession, reason?: string): Promise<void> {
    // The session may have ended by now.
    const standing = await standingOf(session).catch(() => undefined);
    showButtons(standing);
    if (reason === "wait" && standing?.open) await this.answer(session);
  }
}

async function standingOf(session: vscode.DebugSession, asked = {}): Promise<Standing> {
  return (await session.customRequest("touba/waits", asked)) as Standing;
}

function showButtons(standing?: Standing): void {
  const keys = { isWaiting: standing?.open, hasWaited: standing?.waits.length, isFork: standing?.isFork };
  for (const [key, value] of Object.entries(keys))
    void vscode.commands.executeCommand("setContext", `toubaLsp.${key}`, Boolean(value));
}

/** A notification shows the whole question, and takes no focus, so a stray key cannot approve a payment. */
function decision({ question, offers }: Wait, isRehearsal: boolean): Promise<Offer> {
  const text = unlinked(`${isRehearsal ? "Rehearsal" : "Real run"}: ${question}`);
  const { showInformationMessage, showWarningMessage } = vscode.window;
  return answered((isRehearsal ? showInformationMessage : showWarningMessage)(text, ...offers));
}

async function choice({ question, offers }: Wait, token?: vscode.CancellationToken): Promise<Offer> {
  if (offers.length === 1 && offers[0]) return offers[0];
  const items = offers.map((offer) => ({ offer, label: withoutIcons(offer.title) }));
  const options = { title: question, ignoreFocusOut: true };
  return (await answered(vscode.window.showQuickPick(items, options, token))).offer;
}

/** What the adapter refuses comes back, with the reason, to be mended. */
async function written(
  { question }: Wait,
  { verb, words, asks }: Offer,
  token: vscode.CancellationToken | undefined,
  send: (command: string) => Thenable<unknown>,
): Promise<unknown> {
  if (asks === null) return send(`${verb} ${words}`);
  for (let value = words, note = `Write ${asks}.`; ;) {
    const options = { value, prompt: unlinked(`${question} ${note}`), ignoreFocusOut: true };
    value = await answered(vscode.window.showInputBox(options, token));
    try {
      return await send(`${verb} ${value}`);
    } catch (error) {
      note = reasonOf(error);
    }
  }
}
