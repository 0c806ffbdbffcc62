import * as vscode from "vscode";

import { registerCommand, reporting } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor, toWire } from "../shared/sources";
import { completeTourStep } from "../shared/tour";
import type { Position } from "../shared/wire";
import { addressOf } from "./address";
import { Counterparts } from "./counterparts";
import { LINKED_AIR, type LinkedAir } from "./links";
import { Peeks } from "./peek";
import { Previews } from "./previews";
import { editorsHaveReported } from "./scrolling";
import { followRenames, keepAcrossReloads, openToSide } from "./side";
import { registerStaleness } from "./staleness";

export function registerAirPreviews({ context, server }: Parts): void {
  const previews = new Previews(server);
  const counterparts = new Counterparts(previews);
  const peeks = new Peeks(previews);

  async function showProgram(editor: vscode.TextEditor): Promise<void> {
    // With no server, an error that offers to install it is of more use than an empty preview.
    await server.program();
    await openToSide(editor.document.uri);
    await editorsHaveReported();
    counterparts.follow(editor);
  }

  /** Outside every declaration, it shows the program. */
  async function showDeclaration(editor: vscode.TextEditor, position: Position): Promise<void> {
    const source = editor.document.uri;
    const { name, range } = await server.execute<LinkedAir>(LINKED_AIR, { uri: source.toString(), position });
    if (!name || !range) return showProgram(editor);
    const preview = await previews.current(addressOf({ source, name }));
    if (vscode.window.visibleTextEditors.includes(editor)) await peeks.open(editor, range, preview);
  }

  context.subscriptions.push(
    previews,
    counterparts,
    peeks,
    previews.onDidRefresh(({ trouble }) => trouble ?? completeTourStep("air")),
    registerStaleness(previews),
    vscode.workspace.onDidRenameFiles(reporting(followRenames)),
  );
  registerCommand(context, "previewAir", (uri?: unknown) => showProgram(sourceEditor(uri)));
  registerCommand(context, "peekAir", (uri?: unknown) => {
    const editor = sourceEditor(uri);
    return showDeclaration(editor, toWire(editor.selection.active));
  });
  server.intercept("touba.previewAir", ({ uri, position }: { uri: string; position?: Position }) => {
    const editor = sourceEditor(vscode.Uri.parse(uri));
    return position ? showDeclaration(editor, position) : showProgram(editor);
  });
  void reporting(keepAcrossReloads)(context);
}
