// Picks an entry or a run, saves a run as a scenario or a trace, and announces a hidden run that pauses or ends.

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { errorText, escapeLinks, reportingErrors } from "../shared/messages";
import type { Position } from "../shared/protocol";
import { ENTRY_KINDS, kindOf, nameOf } from "../shared/refs";
import { reveal } from "../shared/sources";
import type { RunTarget } from "./pageProtocol";
import { stageOf } from "./record";
import { requireTrust, type Run, subjectOf } from "./runs";
import type { Entries, ListedRun } from "./serverProtocol";
import { describeState, noticeOf, summarizeInputs } from "./status";
import type { TraceEvent } from "./timeline/events";

export async function chooseEntry(
  server: Server,
  uri: string,
  position?: Position,
): Promise<string | undefined> {
  const { entries, atPosition } = await server.execute<Entries>("touba.entries", { uri, position });
  if (atPosition) return atPosition;
  if (entries.length <= 1) {
    if (!entries[0]) throw new Error("This file has no strategy, skill, function, tool or trigger to run.");
    return entries[0].ref;
  }
  const items = ENTRY_KINDS.flatMap((kind): (vscode.QuickPickItem & { ref?: string })[] => [
    { label: kind, kind: vscode.QuickPickItemKind.Separator },
    ...entries
      .filter(({ ref }) => kindOf(ref) === kind)
      .map(({ ref, parameters }) => ({ ref, label: nameOf(ref), description: parameters.join(", ") })),
  ]);
  return (await vscode.window.showQuickPick(items, { placeHolder: "Where should it start?" }))?.ref;
}

export async function chooseRun(
  runs: ListedRun[],
  placeHolder: string,
  ifNone: string,
): Promise<Required<RunTarget> | undefined> {
  if (!runs.length) {
    void vscode.window.showInformationMessage(ifNone);
    return undefined;
  }
  const items = runs.toReversed().map((run) => ({
    label: `$(${run.rehearsal ? "beaker" : "play"}) ${nameOf(run.entry)}`,
    description: `${run.rehearsal ? "Rehearsal" : "Real run"}, ${describeState(run)}`,
    // A list would draw `$(name)` in somebody's inputs as an icon.
    detail: [
      summarizeInputs(run.inputs),
      run.startedAt && new Date(run.startedAt).toLocaleString(),
      run.runId,
    ]
      .filter(Boolean)
      .join(" · ")
      .replaceAll("$(", "\\$("),
    run,
  }));
  const chosen = await vscode.window.showQuickPick(items, {
    placeHolder,
    matchOnDescription: true,
    matchOnDetail: true,
  });
  return chosen && subjectOf(chosen.run);
}

const FILE_START = { line: 0, character: 0 };

interface SaveReply {
  uri: string;
  path: string;
  warning: string;
  notes: string[];
}

/** Saves a run as a scenario, and opens it outside `from`, the column of the run view. */
export function saveScenario(
  server: Server,
  { uri, runId }: { uri: string; runId?: string },
  from?: vscode.ViewColumn,
): Promise<void> {
  return saveAsScenario(server, "Run", { uri, runId }, from);
}

const SAVING_COMMANDS = { Run: "touba.saveScenario", Attempt: "touba.saveAttempt" };

/** Warns, asks for a path, saves a run or a live test's attempt there, and opens the file. */
export async function saveAsScenario(
  server: Server,
  kind: keyof typeof SAVING_COMMANDS,
  subject: object,
  from?: vscode.ViewColumn,
): Promise<void> {
  requireTrust();
  const send = (asked: object) => server.execute<SaveReply>(SAVING_COMMANDS[kind], { ...subject, ...asked });
  const offer = await send({});
  const warning = { modal: true, detail: offer.warning };
  const question = `Save this ${kind.toLowerCase()}'s values in a file?`;
  if (!(await vscode.window.showWarningMessage(question, warning, "Continue"))) return;
  const path = await choosePath(`Save ${kind} as Scenario`, offer.path, ".scenario.json", send);
  if (!path) return;
  const saved = await send({ path, confirmed: true });
  await reveal({ uri: saved.uri, range: { start: FILE_START, end: FILE_START } }, { from });
  if (saved.notes.length) void vscode.window.showWarningMessage(escapeLinks(saved.notes.join(" ")));
}

/** Saves a run's trace, and opens it in the timeline. `seen` is used only if its journal has none. */
export async function saveTrace(
  server: Server,
  { uri, runId }: { uri: string; runId?: string },
  seen: TraceEvent[] = [],
): Promise<void> {
  requireTrust();
  // One event is enough for the checks, which are sent at each keystroke.
  const known = { uri, runId, events: seen.slice(0, 1) };
  const send = (asked: object) =>
    server.execute<Pick<SaveReply, "uri" | "path">>("touba.saveTrace", { ...known, ...asked });
  const path = await choosePath("Save Run as Trace", (await send({})).path, ".trace.json", send);
  if (!path) return;
  const saved = await send({ path, events: seen, confirmed: true });
  await vscode.commands.executeCommand("toubaLsp.openTrace", vscode.Uri.parse(saved.uri));
}

/** Asks for a new file's path. `send` is the saving command, which only checks until it is confirmed. */
function choosePath(
  title: string,
  offered: string,
  suffix: string,
  send: (asked: object) => Promise<unknown>,
) {
  return vscode.window.showInputBox({
    title,
    prompt: "A new file, from the project's root",
    value: offered,
    valueSelection: [offered.lastIndexOf("/") + 1, offered.length - suffix.length],
    ignoreFocusOut: true,
    validateInput: (typed) =>
      send({ path: typed }).then(
        () => undefined,
        (error) => escapeLinks(errorText(error)),
      ),
  });
}

const SHOW = "Show";

export function notifyWhenStopped(
  run: Run,
  isVisible: (run: Run) => boolean,
  show: (subject: RunTarget) => Promise<unknown>,
): void {
  const { record } = run;
  let known = stageOf(record);
  const announce = reportingErrors(async () => {
    const stage = stageOf(record);
    // Another process that holds a run for a moment, and leaves it as it was, is no news.
    if (stage === known || record.state === "elsewhere") return;
    known = stage;
    if (isVisible(run)) return;
    const now = { ...record };
    const why = now.ending?.status === "stopped" ? await run.endingNote(now.ending).catch(() => null) : null;
    const notice = noticeOf(now, why);
    if (!notice) return;
    const { showInformationMessage, showWarningMessage } = vscode.window;
    const notify = notice.isBad ? showWarningMessage : showInformationMessage;
    if (await notify<string>(escapeLinks(notice.text), SHOW)) await show(record.subject);
  });
  run.onDidChange(announce);
}
