import * as vscode from "vscode";

import type { Server } from "../server/server";
import { reasonOf, unlinked } from "../shared/messages";
import { reveal } from "../shared/sources";
import { insistOnTrust } from "./runs";

const SUFFIX = ".scenario.json";
const FILE_START = { line: 0, character: 0 };

interface Saving {
  uri: string;
  path: string;
  warning: string;
  notes: string[];
}

/** `from` is the column of the run view, which stays in sight. */
export async function saveScenario(
  server: Server,
  { uri, runId }: { uri: string; runId?: string },
  from?: vscode.ViewColumn,
): Promise<void> {
  insistOnTrust();
  const send = (asked: object) => server.execute<Saving>("touba.saveScenario", { uri, runId, ...asked });
  const offer = await send({});
  const warning = { modal: true, detail: offer.warning };
  if (!(await vscode.window.showWarningMessage("Save this run's values in a file?", warning, "Continue")))
    return;
  const path = await vscode.window.showInputBox({
    title: "Save Run as Scenario",
    prompt: "A new file, from the project's root",
    value: offer.path,
    valueSelection: [offer.path.lastIndexOf("/") + 1, offer.path.length - SUFFIX.length],
    ignoreFocusOut: true,
    // Until it is confirmed, the command only checks.
    validateInput: (typed) =>
      send({ path: typed }).then(
        () => undefined,
        (error) => unlinked(reasonOf(error)),
      ),
  });
  if (!path) return;
  const saved = await send({ path, confirmed: true });
  await reveal({ uri: saved.uri, range: { start: FILE_START, end: FILE_START } }, { from });
  if (saved.notes.length) void vscode.window.showWarningMessage(unlinked(saved.notes.join(" ")));
}
