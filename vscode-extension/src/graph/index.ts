import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor } from "../shared/sources";
import { GraphPanel } from "./panel";
import { ShownRun } from "./shownRun";
import { restored } from "./subject";
import type { Mode, Subject } from "./wire";

const PANEL_TYPE = "toubaLsp.graph";

export function registerGraph(parts: Parts): void {
  const { context } = parts;
  const run = new ShownRun(parts);
  let open: { panel: vscode.WebviewPanel; view: GraphPanel } | undefined;

  function adopt(panel: vscode.WebviewPanel, subject: Subject): GraphPanel {
    const adopted = (open = { panel, view: new GraphPanel(panel, parts, run, subject) });
    panel.onDidDispose(() => open === adopted && (open = undefined));
    return adopted.view;
  }

  function show(mode: Mode, uri: unknown): void {
    const editor = sourceEditor(uri);
    const create = () => {
      const where = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      const panel = vscode.window.createWebviewPanel(PANEL_TYPE, mode === "map" ? "Map" : "Graph", where);
      return adopt(panel, {
        mode,
        uri: editor.document.uri.toString(),
        ref: null,
        isPinned: false,
        trail: [],
      });
    };
    (open?.view ?? create()).show(mode, editor);
  }

  registerCommand(context, "showGraph", (uri?: unknown) => show("graph", uri));
  registerCommand(context, "showMap", (uri?: unknown) => show("map", uri));
  context.subscriptions.push(
    run,
    vscode.window.registerWebviewPanelSerializer(PANEL_TYPE, {
      deserializeWebviewPanel(panel, state) {
        const subject = restored(state);
        // A hidden tab is restored only when it is shown, and a command may have made another by then.
        if (subject && !open) adopt(panel, subject);
        else panel.dispose();
        return Promise.resolve();
      },
    }),
  );
}
