import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Parts } from "../shared/parts";
import { sourceEditor, toWire } from "../shared/sources";
import { chooseEntry, chooseRun } from "./choosing";
import { announceStops } from "./notices";
import type { ListedRun } from "./replies";
import type { Run } from "./run";
import { RunPanel } from "./runPanel";
import { insistOnTrust, Runs, subjectOf } from "./runs";
import { saveScenario } from "./saving";
import type { PageState, Subject } from "./screens";
import { Spotlight } from "./spotlight";
import { openTrace, TRACE_EDITOR, traceEditor } from "./traceEditor";

const RUN_PANEL = "toubaLsp.run";
/** A half-typed answer must outlast a look at another tab. */
const KEPT_ALIVE = { retainContextWhenHidden: true };

interface Offer {
  uri: string;
  entry?: string;
  runId?: string;
  rehearse?: boolean;
}

export function registerRuns(parts: Parts): void {
  const { context, server } = parts;
  let view: RunPanel | undefined;
  const isInSight = (run: Run) => Boolean(view?.panel.visible && view.subject?.runId === run.id);
  const runs = new Runs(parts, (run) => announceStops(run, isInSight, show));
  const spotlight = new Spotlight(parts);

  function adopt(panel: vscode.WebviewPanel): RunPanel {
    // A hidden tab of an earlier window is restored only when it is looked at.
    view?.panel.dispose();
    const adopted = (view = new RunPanel(panel, parts, runs, spotlight));
    panel.onDidDispose(() => view === adopted && (view = undefined));
    return adopted;
  }

  async function show(subject: Subject): Promise<RunPanel> {
    const shown =
      view ?? adopt(vscode.window.createWebviewPanel(RUN_PANEL, "", vscode.ViewColumn.Beside, KEPT_ALIVE));
    parts.saveDebugged = undefined;
    shown.panel.reveal();
    await shown.show(subject);
    return shown;
  }

  async function showForm({ uri, entry, rehearse = false }: Offer, at?: vscode.Position): Promise<void> {
    insistOnTrust();
    entry ??= await chooseEntry(server, uri, at && toWire(at));
    if (entry) await show({ uri, entry, isRehearsal: rehearse });
  }

  async function showOffered({ uri, runId }: Offer): Promise<RunPanel> {
    insistOnTrust();
    const listed = await server.execute<ListedRun | null>("touba.runState", { uri, runId });
    if (!listed) throw new Error("The project no longer has that run.");
    return show(subjectOf(listed));
  }

  async function showChosen(
    question: string,
    fits: (run: ListedRun) => boolean,
    what: string,
  ): Promise<RunPanel | undefined> {
    insistOnTrust();
    const found = (await runs.unfinished(projectUri(view))).filter(fits);
    const subject = await chooseRun(found, question, `This project has no ${what}.`);
    return subject && show(subject);
  }

  for (const [name, rehearse] of [
    ["run", false],
    ["rehearse", true],
  ] as const) {
    registerCommand(context, name, (given?: unknown) => {
      const { document, selection } = sourceEditor(given);
      return showForm({ uri: document.uri.toString(), rehearse }, selection.active);
    });
  }
  registerCommand(context, "showRuns", () =>
    showChosen("Which run should be shown?", () => true, "unfinished run"),
  );
  registerCommand(context, "retryRun", () =>
    showChosen("Which run should be retried?", (run) => run.canRetry, "failed run to retry"),
  );
  registerCommand(context, "cancelRun", async () => {
    const isShown = view?.panel.visible && view.recording?.isOver === false;
    const choose = () =>
      showChosen(
        "Which run should be cancelled?",
        (run) => !run.isElsewhere,
        "run that can be cancelled here",
      );
    await (isShown ? view : await choose())?.cancel();
  });
  registerCommand(context, "saveScenario", async () => {
    if (parts.saveDebugged && !view?.panel.active) return parts.saveDebugged();
    if (!view?.recording) throw new Error("Run or rehearse something first, or show an unfinished run.");
    await view.saveScenario();
  });
  registerCommand(context, "clearPath", () => spotlight.show(undefined));
  registerCommand(context, "openTrace", openTrace);
  server.intercept<Offer>("touba.run", showForm);
  server.intercept<Offer>("touba.resume", showOffered);
  server.intercept<Offer>("touba.retry", showOffered);
  server.intercept<Offer>("touba.saveScenario", (offer) => saveScenario(server, offer));
  server.intercept<Offer>("touba.cancel", async (offer) => (await showOffered(offer)).cancel());

  context.subscriptions.push(
    spotlight,
    vscode.window.registerCustomEditorProvider(TRACE_EDITOR, traceEditor(parts, spotlight), {
      webviewOptions: KEPT_ALIVE,
    }),
    vscode.window.registerWebviewPanelSerializer(RUN_PANEL, {
      deserializeWebviewPanel(panel, state: PageState | undefined) {
        if (state?.version === 1) void adopt(panel).show(state.subject);
        else panel.dispose();
        return Promise.resolve();
      },
    }),
  );
}

/** Any file or folder of a project names it to the server. */
function projectUri(view: RunPanel | undefined): string {
  try {
    return sourceEditor().document.uri.toString();
  } catch (error) {
    const uri = view?.subject?.uri ?? vscode.workspace.workspaceFolders?.[0]?.uri.toString();
    if (!uri) throw error;
    return uri;
  }
}
