import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor, toWire } from "../shared/sources";
import { browse } from "./list";
import type { Question, Report } from "./wire";

const COMMAND = "touba.authority";

export function registerAuthority({ context, server }: Parts): void {
  async function show(question: Question): Promise<void> {
    const report = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Working out authority" },
      () => server.execute<Report>(COMMAND, { ...question, show: false }),
    );
    const wish = await browse(report, question.ref || question.position ? ["program", "file"] : ["file"]);
    if (wish === "program") await show({ ...question, ref: undefined, position: undefined });
    else if (wish === "file") await server.execute(COMMAND, { ...question, show: true });
  }

  server.intercept(COMMAND, show);
  registerCommand(context, "showAuthority", (uri?: unknown) => {
    const { document, selection } = sourceEditor(uri);
    return show({ uri: document.uri.toString(), position: toWire(selection.active) });
  });
  registerCommand(context, "compareAuthority", async (uri?: unknown) => {
    const { document } = sourceEditor(uri);
    const against = await vscode.window.showInputBox({
      title: "Compare Authority",
      prompt: "A branch, a tag or a commit",
      value: vscode.workspace.getConfiguration("touba").get<string>("authority.against") || "HEAD",
      validateInput: (text) => (text.trim() ? undefined : "Name a git ref, such as main."),
    });
    if (against) await show({ uri: document.uri.toString(), against: against.trim() });
  });
}
