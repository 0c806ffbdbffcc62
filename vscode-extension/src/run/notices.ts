// Tells of a run that pauses or ends while nobody is looking at it.

import * as vscode from "vscode";

import { reporting, unlinked } from "../shared/messages";
import { stageOf } from "./record";
import type { Run } from "./run";
import type { Subject } from "./screens";
import { noticeOf } from "./timeline/wording";

const SHOW = "Show";

export function announceStops(
  run: Run,
  isInSight: (run: Run) => boolean,
  show: (subject: Subject) => Promise<unknown>,
): void {
  const { record } = run;
  let known = stageOf(record);
  const announce = reporting(async () => {
    const notice = noticeOf(record);
    const stage = stageOf(record);
    // Another process that holds a run for a moment, and leaves it as it was, is no news.
    if (stage === known || record.state === "elsewhere") return;
    known = stage;
    if (!notice || isInSight(run)) return;
    const { showInformationMessage, showWarningMessage } = vscode.window;
    const tell = notice.isBad ? showWarningMessage : showInformationMessage;
    if (await tell<string>(unlinked(notice.text), SHOW)) await show(record.subject);
  });
  run.onDidChange(announce);
}
