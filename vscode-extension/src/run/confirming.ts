// The questions that come before a real run starts or goes on, in the run view and in the debugger alike.

import * as vscode from "vscode";

import { isSameUri } from "../shared/sources";
import type { Setup, UnsavedFile } from "./replies";

type Warnings = Pick<Setup, "unsaved" | "lacks">;

/** The version of each document whose saved text the user has agreed to use, by its URI. */
export type Agreed = Map<string, number>;

interface Choices {
  /** Offered in place of a run that lacks something. */
  rehearse?: () => unknown;
  /** Kept over the segments of one run, so that the same edit is asked about once. */
  agreed?: Agreed;
  /** For an answer to a wait, whose card says what is lacking. */
  skipsLacks?: boolean;
}

function unsavedDocuments(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file");
}

/** For the `unsaved` argument of the server's commands, since it is given only Touba's own files. */
export function unsavedUris(): string[] {
  return unsavedDocuments().map(({ uri }) => uri.toString());
}

/**
 * Asks about unsaved files that the run would read from the disk, and then about what it lacks.
 * `look` fetches the run's form or setup, and the last one is returned. `verb` is that of the buttons.
 * It throws a `CancellationError` if the user declines.
 */
export async function confirmRealRun<Found extends Warnings>(
  look: (unsaved: string[]) => Promise<Found>,
  verb: string,
  { rehearse, agreed = new Map(), skipsLacks }: Choices = {},
): Promise<Found> {
  let found = await look(unsavedUris());
  // To save a dotenv file may supply a secret that was missing.
  if (await askToSave(found.unsaved, verb, agreed)) found = await look(unsavedUris());
  if (skipsLacks || !found.lacks.length) return found;
  const [instead, anyway] = ["Rehearse Instead", `${verb} Anyway`];
  const choice = await vscode.window.showWarningMessage(
    "This real run lacks something that it needs.",
    { modal: true, detail: found.lacks.map(({ text }) => withoutTicks(text)).join("\n\n") },
    ...(rehearse ? [instead, anyway] : [anyway]),
  );
  if (choice === instead) await rehearse?.();
  if (choice !== anyway) throw new vscode.CancellationError();
  return found;
}

/** Returns whether anything was saved. */
async function askToSave(files: UnsavedFile[], verb: string, agreed: Agreed): Promise<boolean> {
  const documents = unsavedDocuments().filter(({ uri }) => files.some((file) => isSameUri(file.uri, uri)));
  if (documents.every(({ uri, version }) => agreed.get(uri.toString()) === version)) return false;
  const [save, go] = [`Save and ${verb}`, "Use the Saved Files"];
  const lines = files.map(({ name, role }) => withoutTicks(`${name}, ${role}`));
  const choice = await vscode.window.showWarningMessage(
    `${files.length > 1 ? `${files.length} files have` : `${files[0]!.name} has`} unsaved changes.`,
    { modal: true, detail: `A real run reads the saved text, without your edits, of:\n${lines.join("\n")}` },
    save,
    go,
  );
  if (!choice) throw new vscode.CancellationError();
  for (const document of documents) {
    if (choice === go) agreed.set(document.uri.toString(), document.version);
    else if (!(await document.save()) && document.isDirty) {
      throw new Error(
        `${vscode.workspace.asRelativePath(document.uri)} was not saved, so nothing was started.`,
      );
    }
  }
  return choice === save;
}

function withoutTicks(text: string): string {
  return text.replaceAll("`", "");
}
