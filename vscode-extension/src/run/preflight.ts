// The confirmations before a real run starts or continues, and the file changes that affect them.

import * as vscode from "vscode";

import { isSameUri, isSource } from "../shared/sources";
import type { Setup, UnsavedFile } from "./serverProtocol";

type Warnings = Pick<Setup, "unsaved" | "lacks">;

/** The version of each document whose saved text the user has agreed to use, by its URI. */
export type AcceptedVersions = Map<string, number>;

interface Choices {
  /** Starts a rehearsal, which is offered when a requirement is missing. */
  rehearse?: () => unknown;
  /** Kept over the segments of one run, so that the same edit is asked about once. */
  agreed?: AcceptedVersions;
  /** Skips the warning of missing requirements, which a wait's card already shows. */
  skipsLacks?: boolean;
}

function unsavedDocuments(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file");
}

/** Lists all unsaved files for a command's `unsaved` argument, since the server sees only Touba's. */
export function unsavedUris(): string[] {
  return unsavedDocuments().map(({ uri }) => uri.toString());
}

/**
 * Asks about unsaved files that the run would read from the disk, and then about missing requirements.
 * `look` fetches the run's form or setup, and the last one is returned. `verb` labels the buttons.
 * It throws a `CancellationError` if the user declines.
 */
export async function confirmRealRun<Found extends Warnings>(
  fetchSetup: (unsaved: string[]) => Promise<Found>,
  verb: string,
  { rehearse, agreed = new Map(), skipsLacks }: Choices = {},
): Promise<Found> {
  let found = await fetchSetup(unsavedUris());
  // Saving a dotenv file may supply a secret that was missing.
  if (await askToSave(found.unsaved, verb, agreed)) found = await fetchSetup(unsavedUris());
  if (skipsLacks || !found.lacks.length) return found;
  const [instead, anyway] = ["Rehearse Instead", `${verb} Anyway`];
  const choice = await vscode.window.showWarningMessage(
    "This real run is missing something that it needs.",
    { modal: true, detail: found.lacks.map(({ text }) => withoutBackticks(text)).join("\n\n") },
    ...(rehearse ? [instead, anyway] : [anyway]),
  );
  if (choice === instead) await rehearse?.();
  if (choice !== anyway) throw new vscode.CancellationError();
  return found;
}

/** Offers to save the files, and returns whether any was saved. */
async function askToSave(files: UnsavedFile[], verb: string, agreed: AcceptedVersions): Promise<boolean> {
  const documents = unsavedDocuments().filter(({ uri }) => files.some((file) => isSameUri(file.uri, uri)));
  if (documents.every(({ uri, version }) => agreed.get(uri.toString()) === version)) return false;
  const [save, go] = [`Save and ${verb}`, "Use the Saved Files"];
  const lines = files.map(({ name, role }) => withoutBackticks(`${name}, ${role}`));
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

function withoutBackticks(text: string): string {
  return text.replaceAll("`", "");
}

/** Calls back when a source, or with `json` a host's file, is edited in a buffer or changes on the disk. */
export function onFilesChange(listener: () => void, { json = false } = {}): vscode.Disposable {
  const watcher = vscode.workspace.createFileSystemWatcher(json ? "**/*.{tb,json}" : "**/*.tb");
  const matters = (document: vscode.TextDocument) =>
    isSource(document) || (json && document.uri.scheme === "file" && document.uri.path.endsWith(".json"));
  return vscode.Disposable.from(
    watcher,
    ...[watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete].map((event) =>
      event(() => listener()),
    ),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && matters(document)) listener();
    }),
    vscode.workspace.onDidCloseTextDocument((document) => matters(document) && listener()),
  );
}

/** Calls back when any file gets its first unsaved edit, or is saved, reverted or closed. */
export function onUnsavedChange(listener: () => void): vscode.Disposable {
  let known = String(unsavedUris());
  const look = () => {
    const earlier = known;
    known = String(unsavedUris());
    if (known !== earlier) listener();
  };
  const { onDidChangeTextDocument, onDidSaveTextDocument, onDidCloseTextDocument } = vscode.workspace;
  return vscode.Disposable.from(
    onDidChangeTextDocument(look),
    onDidSaveTextDocument(look),
    onDidCloseTextDocument(look),
  );
}
