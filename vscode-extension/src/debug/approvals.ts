// The notification that asks for an approval, and goes away once the wait is over.

import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";

import * as vscode from "vscode";

import { unlinked } from "../shared/messages";
import { answered } from "./prompts";

/** The command behind the notification's links. It is not in the palette. */
export const CHOOSE = "chooseDecision";
/** VS Code cuts a notification here, and counts the targets of its links too. */
const LONGEST_MESSAGE = 1000;
/** Its last bracket also closes any that the cut has left open. */
const CUT = "… [The debug console has the rest.]";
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

  /** Throws a `CancellationError` if it is put away, by the user or by `token`. */
  async ask<Offer extends { title: string }>(
    question: string,
    offers: Offer[],
    token: vscode.CancellationToken,
  ): Promise<Offer> {
    // In a loop the next approval comes up in the same place, where a double click would give it unseen.
    await this.lastClick;
    if (token.isCancellationRequested) throw new vscode.CancellationError();
    const keyed = offers.map((offer) => ({ offer, key: randomUUID().slice(0, 8) }));
    const links = keyed.map(({ offer, key }) => link(offer.title, key)).join(" · ");
    const title = `${plain(question, LONGEST_MESSAGE - links.length - 1)} ${links}`;
    // With its Cancel button, the notification starts expanded and shows the whole question.
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    const chosen = vscode.window.withProgress(
      options,
      (_, dismissal) =>
        new Promise<Offer | undefined>((resolve) => {
          for (const { offer, key } of keyed) this.links.set(key, () => resolve(offer));
          for (const closer of [token, dismissal]) closer.onCancellationRequested(() => resolve(undefined));
        }),
    );
    try {
      return await answered(chosen);
    } finally {
      for (const { key } of keyed) this.links.delete(key);
    }
  }
}

function link(title: string, key: string): string {
  return `[${title}](command:toubaLsp.${CHOOSE}?${encodeURIComponent(JSON.stringify([key]))} "${title}")`;
}

/** The question as text that fits, and that can neither make a link nor become part of one of ours. */
function plain(question: string, longest: number): string {
  // A bracket that is never closed would begin our first link. It is in a JSON string, so it can be escaped.
  const whole = unlinked(question).replace(/\[(?![^]*\])/g, "\\u005b");
  return whole.length > longest ? whole.slice(0, longest - CUT.length) + CUT : whole;
}
