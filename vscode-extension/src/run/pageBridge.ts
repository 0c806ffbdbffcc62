import { setTimeout as sleep } from "node:timers/promises";

import * as vscode from "vscode";

import { SERVER_COMMAND } from "../server/connection";
import { errorText } from "../shared/messages";
import { reveal } from "../shared/sources";
import { throttled } from "../shared/timing";
import { loadPage } from "../shared/webview";
import type { FromPage, RecordingRequests, Requests, Screen, ToPage } from "./pageProtocol";
import type { Recording } from "./runs";
import type { Timeline } from "./timeline/timeline";

const SEND_EVERY_MS = 60;
/** How long new rows are held for their words. After that they are sent without, and again with them. */
const WAIT_FOR_LABELS_MS = 300;
const MAX_DETAILS = 100;

export type Handlers<Some> = {
  [Name in keyof Some]: Some[Name] extends (...argument: infer Given) => infer Result
    ? (...argument: Given) => Result | PromiseLike<Result>
    : never;
};

export interface Content {
  screen: Screen | undefined;
  recording: Recording | undefined;
}

/** Keeps a page up to date with a screen and a timeline, and answers its requests. */
export class PageBridge {
  private sent: { screen?: string; timeline?: Timeline; statements?: number } = {};
  private isOpen = true;
  private isReady = false;

  readonly update = throttled(SEND_EVERY_MS, () => this.send());

  constructor(
    private readonly panel: vscode.WebviewPanel,
    context: vscode.ExtensionContext,
    page: string,
    private readonly content: Content,
    own: Partial<Handlers<Requests>>,
  ) {
    const ready = () => {
      this.sent = {};
      this.isReady = true;
      this.update();
    };
    const handlers: Partial<Handlers<Requests>> = { ...this.common(), ...own, ready };
    const answer = async ({ id, method, argument }: FromPage) => {
      try {
        const handler = handlers[method] as (argument: unknown) => unknown;
        await this.post({ type: "reply", id, result: await handler(argument) });
      } catch (error) {
        await this.post({ type: "reply", id, error: errorText(error) });
      }
    };
    panel.webview.onDidReceiveMessage(answer);
    panel.onDidDispose(() => (this.isOpen = false));
    loadPage(panel.webview, context, page);
  }

  private async post(message: ToPage): Promise<void> {
    if (this.isOpen) await this.panel.webview.postMessage(message);
  }

  private async send(): Promise<void> {
    // Anything sent before `ready` would be sent again, and that would reset the scroll position.
    if (!this.isReady) return;
    if (this.content.recording?.timeline.rows.needsLabels)
      await Promise.race([this.content.recording.labelRows(), sleep(WAIT_FOR_LABELS_MS)]);
    const { screen, recording } = this.content;
    const { sent } = this;
    const timeline = recording?.timeline;
    const [changed, isFresh] = [timeline?.rows.takeChanges() ?? [], timeline !== sent.timeline];
    const hasStatements = isFresh || recording?.statements.size !== sent.statements;
    this.sent = { screen: JSON.stringify(screen), timeline, statements: recording?.statements.size };
    const posts = [];
    if (changed.length || hasStatements) {
      const statements = Object.fromEntries((hasStatements && recording?.statements) || []);
      const rows = isFresh ? (timeline?.rows.all ?? []) : changed;
      posts.push(this.post({ type: "rows", isFresh, rows, statements }));
    }
    if (screen && this.sent.screen !== sent.screen) posts.push(this.post({ type: "screen", screen }));
    await Promise.all(posts);
  }

  /** The handlers that both pages share. Locations are fetched at each jump, since edits move them. */
  private common(): Handlers<RecordingRequests> {
    const { content, panel } = this;
    return {
      details(row) {
        const events = content.recording?.timeline.rows.eventsOf(row) ?? [];
        return { events: events.slice(0, MAX_DETAILS), count: events.length };
      },
      exchange: (eventId) => content.recording?.exchange(eventId) ?? null,
      revealFrame: (location) => reveal(location, { from: panel.viewColumn }),
      async reveal({ id, takesFocus }) {
        const place = (await content.recording?.places([id]))?.places[id];
        if (!place) throw new Error("Its source is not in this project.");
        await reveal(place.location, { from: panel.viewColumn, preserveFocus: !takesFocus });
        if (place.isStale)
          throw new Error("The source is not the one that ran, so this leads only to the declaration.");
      },
      endingNote: (ending) => content.recording?.endingNote(ending) ?? null,
      explain: (event) => content.recording?.explain(event) ?? null,
      async revealRule({ event, index }) {
        const rule = (await content.recording?.explain(event))?.rules[index];
        if (!rule) throw new Error("That rule is no longer in the project.");
        await reveal(rule.location, { from: panel.viewColumn });
      },
      // The page names an action by its index, so it cannot run a command that the server did not offer.
      async applyRemedy({ event, index }) {
        const action = (await content.recording?.explain(event))?.actions?.[index];
        if (!action) throw new Error("That no longer applies to the project.");
        // A file that the server opens would otherwise cover this page.
        if (panel.viewColumn !== vscode.ViewColumn.One)
          await vscode.commands.executeCommand("workbench.action.focusFirstEditorGroup");
        await vscode.commands.executeCommand(SERVER_COMMAND, action.command, ...action.arguments);
      },
      openSetting: (name) => vscode.commands.executeCommand("workbench.action.openSettings", `touba.${name}`),
    };
  }
}
