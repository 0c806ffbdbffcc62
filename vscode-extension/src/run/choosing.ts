// The lists from which the user picks an entry or a run.

import * as vscode from "vscode";

import type { Server } from "../server/server";
import type { Position } from "../shared/wire";
import type { Entries, ListedRun } from "./replies";
import { subjectOf } from "./runs";
import type { Subject } from "./screens";
import { inputsOf, nameOf, standingOf } from "./timeline/wording";

/** What a user most likely wants to start comes first. */
const KINDS = ["strategy", "trigger", "skill", "function", "tool"];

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
  const items = KINDS.flatMap((kind): (vscode.QuickPickItem & { ref?: string })[] => [
    { label: kind, kind: vscode.QuickPickItemKind.Separator },
    ...entries
      .filter(({ ref }) => ref.startsWith(`${kind}:`))
      .map(({ ref, parameters }) => ({ ref, label: nameOf(ref), description: parameters.join(", ") })),
  ]);
  return (await vscode.window.showQuickPick(items, { placeHolder: "Where should it start?" }))?.ref;
}

export async function chooseRun(
  runs: ListedRun[],
  placeHolder: string,
  ifNone: string,
): Promise<Required<Subject> | undefined> {
  if (!runs.length) {
    void vscode.window.showInformationMessage(ifNone);
    return undefined;
  }
  const items = runs.toReversed().map((run) => ({
    label: `$(${run.rehearsal ? "beaker" : "play"}) ${nameOf(run.entry)}`,
    description: `${run.rehearsal ? "Rehearsal" : "Real run"}, ${standingOf(run)}`,
    // A list would draw `$(name)` in somebody's inputs as an icon.
    detail: [inputsOf(run.inputs), run.startedAt && new Date(run.startedAt).toLocaleString(), run.runId]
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
