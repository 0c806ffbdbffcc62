import * as vscode from "vscode";

import { registerCommand } from "../shared/messages";
import type { Services } from "../shared/services";
import { sourceEditor, toWire } from "../shared/sources";
import { chooseEntry, chooseRun, notifyWhenStopped, saveScenario } from "./dialogs";
import { PathHighlighter } from "./highlight";
import { registerHistory } from "./historyView";
import type { PageState, RunTarget } from "./pageProtocol";
import { RunPanel } from "./runPanel";
import { requireTrust, type Run, Runs, subjectOf } from "./runs";
import type { ListedRun } from "./serverProtocol";
import { openTrace, TRACE_EDITOR, traceEditor } from "./traceEditor";

const RUN_PANEL = "toubaLsp.run";
/** Keeps a hidden page alive, so that a half-typed answer survives a switch of tabs. */
const KEPT_ALIVE = { retainContextWhenHidden: true };

interface RunArguments {
  uri: string;
  entry?: string;
  runId?: string;
  rehearse?: boolean;
}

export function registerRuns(services: Services): void {
  const { context, server } = services;
  let view: RunPanel | undefined;
  const isVisible = (run: Run) => Boolean(view?.panel.visible && view.subject?.runId === run.id);
  const runs = new Runs(services, (run) => notifyWhenStopped(run, isVisible, show));
  const highlighter = new PathHighlighter(services);

  function adopt(panel: vscode.WebviewPanel): RunPanel {
    // A hidden tab of an earlier window is restored only when it is looked at.
    view?.panel.dispose();
    const adopted = (view = new RunPanel(panel, services, runs, highlighter));
    panel.onDidDispose(() => view === adopted && (view = undefined));
    return adopted;
  }

  async function show(subject: RunTarget): Promise<RunPanel> {
    const shown =
      view ?? adopt(vscode.window.createWebviewPanel(RUN_PANEL, "", vscode.ViewColumn.Beside, KEPT_ALIVE));
    services.saveDebugged = undefined;
    shown.panel.reveal();
    await shown.show(subject);
    return shown;
  }

  async function showForm(
    { uri, entry, rehearse = false }: RunArguments,
    at?: vscode.Position,
  ): Promise<void> {
    requireTrust();
    entry ??= await chooseEntry(server, uri, at && toWire(at));
    if (entry) await show({ uri, entry, isRehearsal: rehearse });
  }

  async function showRunById({ uri, runId }: RunArguments): Promise<RunPanel> {
    requireTrust();
    const listed = await server.execute<ListedRun | null>("touba.runState", { uri, runId });
    if (!listed) throw new Error("The project no longer has that run.");
    return show(subjectOf(listed));
  }

  async function showChosen(
    question: string,
    fits: (run: ListedRun) => boolean,
    what: string,
  ): Promise<RunPanel | undefined> {
    requireTrust();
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
    if (services.saveDebugged && !view?.panel.active) return services.saveDebugged();
    if (!view?.recording) throw new Error("Run or rehearse something first, or show an unfinished run.");
    await view.saveScenario();
  });
  registerHistory(services, runs, show);
  registerCommand(context, "clearPath", () => highlighter.show(undefined));
  registerCommand(context, "openTrace", openTrace);
  server.intercept<RunArguments>("touba.run", showForm);
  server.intercept<RunArguments>("touba.resume", showRunById);
  server.intercept<RunArguments>("touba.retry", showRunById);
  server.intercept<RunArguments>("touba.saveScenario", (offer) => saveScenario(server, offer));
  server.intercept<RunArguments>("touba.cancel", async (offer) => (await showRunById(offer)).cancel());

  context.subscriptions.push(
    highlighter,
    vscode.window.registerCustomEditorProvider(TRACE_EDITOR, traceEditor(services, highlighter), {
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

/** A URI by which the server can find the project: any file or folder in it. */
function projectUri(view: RunPanel | undefined): string {
  try {
    return sourceEditor().document.uri.toString();
  } catch (error) {
    const uri = view?.subject?.uri ?? vscode.workspace.workspaceFolders?.[0]?.uri.toString();
    if (!uri) throw error;
    return uri;
  }
}
