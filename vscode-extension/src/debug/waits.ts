// Prompts for approvals, answers and forks, which the debug console also takes as commands.

import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";

import * as vscode from "vscode";

import { errorText, escapeIcons, escapeLinks, reportingErrors, requireAnswer } from "../shared/messages";

/** The command behind the notification's links. It is not in the palette. */
export const CHOOSE = "chooseDecision";
/** VS Code cuts a notification here, and counts the targets of its links too. */
const MAX_MESSAGE_LENGTH = 1000;
/** Its last bracket also closes any that the cut has left open. */
const TRUNCATION_NOTE = "… [The debug console has the rest.]";
const DOUBLE_CLICK_MS = 700;

/**
 * A notification takes no focus, so a stray key cannot approve a payment. An extension can close only one
 * that shows progress, and that kind has no buttons of its own, so the decisions are links.
 */
export class Approvals {
  /** What each link on screen does, by a key that no other text can guess. */
  private readonly links = new Map<unknown, () => void>();
  private lastClick: Promise<void> = Promise.resolve();

  choose(key: unknown): void {
    const choose = this.links.get(key);
    if (!choose) throw new Error("That approval is no longer being asked for.");
    this.lastClick = setTimeout(DOUBLE_CLICK_MS);
    choose();
  }

  /** Asks for a decision. Throws a `CancellationError` if the user or `token` dismisses it. */
  async ask<Choice extends { title: string }>(
    question: string,
    offers: Choice[],
    token: vscode.CancellationToken,
  ): Promise<Choice> {
    // In a loop the next approval comes up in the same place, where a double click would give it unseen.
    await this.lastClick;
    if (token.isCancellationRequested) throw new vscode.CancellationError();
    const keyed = offers.map((offer) => ({ offer, key: randomUUID().slice(0, 8) }));
    const links = keyed.map(({ offer, key }) => link(offer.title, key)).join(" · ");
    const title = `${escapeQuestion(question, MAX_MESSAGE_LENGTH - links.length - 1)} ${links}`;
    // With its Cancel button, the notification starts expanded and shows the whole question.
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    const chosen = vscode.window.withProgress(
      options,
      (_, dismissal) =>
        new Promise<Choice | undefined>((resolve) => {
          for (const { offer, key } of keyed) this.links.set(key, () => resolve(offer));
          for (const closer of [token, dismissal]) closer.onCancellationRequested(() => resolve(undefined));
        }),
    );
    try {
      return await requireAnswer(chosen);
    } finally {
      for (const { key } of keyed) this.links.delete(key);
    }
  }
}

function link(title: string, key: string): string {
  return `[${title}](command:toubaLsp.${CHOOSE}?${encodeURIComponent(JSON.stringify([key]))} "${title}")`;
}

/** Truncates and escapes a question, so that it can neither make a link nor join one of ours. */
function escapeQuestion(question: string, longest: number): string {
  // A bracket that is never closed would begin our first link. It is in a JSON string, so it can be escaped.
  const whole = escapeLinks(question).replace(/\[(?![^]*\])/g, "\\u005b");
  return whole.length > longest ? whole.slice(0, longest - TRUNCATION_NOTE.length) + TRUNCATION_NOTE : whole;
}

interface AnswerOption {
  title: string;
  verb: string;
  words: string;
  /** What the user must type, or null if `words` are sent as they are. */
  asks: string | null;
}

interface Wait {
  number: number;
  kind: "approval" | "question" | "tool" | "decision";
  question: string;
  deadline: string | null;
  answer: string | null;
  offers: AnswerOption[];
}

interface WaitStatus {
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

export class WaitPrompts implements vscode.DebugAdapterTrackerFactory {
  /** For each session, what closes its prompts when the run moves. */
  private readonly stops = new WeakMap<vscode.DebugSession, vscode.CancellationTokenSource>();

  constructor(private readonly approvals: Approvals) {}

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    const moved = () => this.closePrompts(session);
    return {
      onDidSendMessage: ({ event, body }: Message) => {
        if (event === "stopped" || event === "continued" || event === "terminated") moved();
        if (event === "stopped") void reportingErrors(() => this.stopped(session, body?.reason))();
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
    const { waits, open, isRehearsal } = await waitStatusOf(session);
    const wait = waits.find(({ number }) => number === open);
    if (!wait) throw new Error("The run is not waiting for an answer.");
    const until = wait.deadline ? `, until ${new Date(wait.deadline).toLocaleString()}` : "";
    const question = `${isRehearsal ? "Rehearsal" : "Real run"}${until}: ${wait.question}`;
    const offer = await (wait.kind === "approval"
      ? this.approvals.ask(question, wait.offers, token)
      : pickOption(wait, token));
    await sendAnswer(wait, offer, token, (command) =>
      session.customRequest("touba/command", { wait: wait.number, command }),
    );
  }

  async fork(session: vscode.DebugSession): Promise<void> {
    const token = this.stops.get(session)?.token;
    const items = (await waitStatusOf(session, { forFork: true })).waits.toReversed().map((wait) => ({
      wait,
      label: escapeIcons(wait.question),
      detail: escapeIcons(wait.answer === null ? "It has no answer yet." : `The answer was ${wait.answer}.`),
    }));
    if (!items.length) throw new Error("The run has not waited yet, so there is no answer to change.");
    const options = {
      placeHolder: "Which wait should the fork answer differently?",
      ignoreFocusOut: true,
    };
    const { wait } = await requireAnswer(vscode.window.showQuickPick(items, options, token));
    await sendAnswer(wait, await pickOption(wait, token), token, (command) =>
      session.customRequest("touba/command", { command: `fork ${wait.number} ${command}` }),
    );
  }

  async leaveFork(session: vscode.DebugSession): Promise<void> {
    await session.customRequest("touba/command", { command: "return" });
  }

  /** Closes the open prompts, and returns the token that will close the next one. */
  private closePrompts(session: vscode.DebugSession): vscode.CancellationToken {
    this.stops.get(session)?.cancel();
    const next = new vscode.CancellationTokenSource();
    this.stops.set(session, next);
    return next.token;
  }

  private async stopped(session: vscode.DebugSession, reason?: string): Promise<void> {
    const token = this.stops.get(session)?.token;
    // The session may have ended by now.
    const status = await waitStatusOf(session).catch(() => undefined);
    showButtons(status);
    if (reason === "wait" && status?.open && !token?.isCancellationRequested) await this.answer(session);
  }
}

export async function waitStatusOf(session: vscode.DebugSession, asked = {}): Promise<WaitStatus> {
  return (await session.customRequest("touba/waits", asked)) as WaitStatus;
}

function showButtons(status?: WaitStatus): void {
  const keys = { isWaiting: status?.open, hasWaited: status?.waits.length, isFork: status?.isFork };
  for (const [key, value] of Object.entries(keys))
    void vscode.commands.executeCommand("setContext", `toubaLsp.${key}`, Boolean(value));
}

async function pickOption(
  { question, offers }: Wait,
  token?: vscode.CancellationToken,
): Promise<AnswerOption> {
  if (offers.length === 1 && offers[0]) return offers[0];
  const items = offers.map((offer) => ({ offer, label: escapeIcons(offer.title) }));
  const options = { title: question, ignoreFocusOut: true };
  return (await requireAnswer(vscode.window.showQuickPick(items, options, token))).offer;
}

/** Asks for the text of an answer, if the offer needs one. A refused text comes back with the reason. */
async function sendAnswer(
  { question }: Wait,
  { verb, words, asks }: AnswerOption,
  token: vscode.CancellationToken | undefined,
  send: (command: string) => Thenable<unknown>,
): Promise<unknown> {
  if (asks === null) return send(`${verb} ${words}`);
  for (let value = words, note = `Write ${asks}.`; ;) {
    const options = { value, prompt: escapeLinks(`${question} ${note}`), ignoreFocusOut: true };
    value = await requireAnswer(vscode.window.showInputBox(options, token));
    try {
      return await send(`${verb} ${value}`);
    } catch (error) {
      note = errorText(error);
    }
  }
}
