// Prompts for what the debug console takes as commands: answers and forks.

import * as vscode from "vscode";

import { reasonOf, reporting, unlinked } from "../shared/messages";
import type { Approvals } from "./approvals";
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
  deadline: string | null;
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
  command?: string;
  event?: string;
  body?: { reason?: string };
}

export class Waits implements vscode.DebugAdapterTrackerFactory {
  /** For each session, what closes its prompts when the run moves. */
  private readonly stops = new WeakMap<vscode.DebugSession, vscode.CancellationTokenSource>();

  constructor(private readonly approvals: Approvals) {}

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    const moved = () => this.closePrompts(session);
    return {
      onDidSendMessage: ({ event, body }: Message) => {
        if (event === "stopped" || event === "continued" || event === "terminated") moved();
        if (event === "stopped") void reporting(() => this.stopped(session, body?.reason))();
      },
      // A write may keep the session alive for a while after it was told to stop.
      onWillReceiveMessage: ({ command }: Message) => {
        if (command === "terminate" || command === "restart") moved();
      },
      onWillStopSession: () => {
        moved();
        showButtons();
      },
    };
  }

  async answer(session: vscode.DebugSession): Promise<void> {
    const token = this.closePrompts(session);
    const { waits, open, isRehearsal } = await standingOf(session);
    const wait = waits.find(({ number }) => number === open);
    if (!wait) throw new Error("The run waits for nothing.");
    const until = wait.deadline ? `, until ${new Date(wait.deadline).toLocaleString()}` : "";
    const question = `${isRehearsal ? "Rehearsal" : "Real run"}${until}: ${wait.question}`;
    const offer = await (wait.kind === "approval"
      ? this.approvals.ask(question, wait.offers, token)
      : choice(wait, token));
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

  /** Returns what will close the next prompt. */
  private closePrompts(session: vscode.DebugSession): vscode.CancellationToken {
    this.stops.get(session)?.cancel();
    const next = new vscode.CancellationTokenSource();
    this.stops.set(session, next);
    return next.token;
  }

  private async stopped(session: vscode.DebugSession, reason?: string): Promise<void> {
    const token = this.stops.get(session)?.token;
    // The session may have ended by now.
    const standing = await standingOf(session).catch(() => undefined);
    showButtons(standing);
    if (reason === "wait" && standing?.open && !token?.isCancellationRequested) await this.answer(session);
  }
}

export async function standingOf(session: vscode.DebugSession, asked = {}): Promise<Standing> {
  return (await session.customRequest("touba/waits", asked)) as Standing;
}

function showButtons(standing?: Standing): void {
  const keys = { isWaiting: standing?.open, hasWaited: standing?.waits.length, isFork: standing?.isFork };
  for (const [key, value] of Object.entries(keys))
    void vscode.commands.executeCommand("setContext", `toubaLsp.${key}`, Boolean(value));
}

async function choice({ question, offers }: Wait, token?: vscode.CancellationToken): Promise<Offer> {
  if (offers.length === 1 && offers[0]) return offers[0];
  const items = offers.map((offer) => ({ offer, label: withoutIcons(offer.title) }));
  const options = { title: question, ignoreFocusOut: true };
  return (await answered(vscode.window.showQuickPick(items, options, token))).offer;
}

/** Asks for the text of an answer, if the offer needs one. A refused text comes back with the reason. */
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
