// The panel that shows graphs and the program map, and follows the cursor.

import * as vscode from "vscode";

import { errorText, FixableError, registerCommand, reportingErrors } from "../shared/messages";
import type { Location, Position, RunPath } from "../shared/protocol";
import { completeTourStep, type Services } from "../shared/services";
import {
  isSameUri,
  isSource,
  isSourceGone,
  movedTo,
  onDidChangeJson,
  onDidChangeSources,
  reveal,
  sourceEditor,
  toRange,
  toWire,
} from "../shared/sources";
import { loadPage } from "../shared/webview";
import type {
  Drawing,
  Fingerprints,
  GraphReply,
  GraphTarget,
  HistoryEntry,
  Mode,
  PageRequest,
  PathHighlight,
  Scene,
} from "./protocol";
import { entered, followed, highlightOf, relocated, renamed, restored, wentBack } from "./state";

const TYPING_PAUSE_MS = 400;
const CURSOR_PAUSE_MS = 60;

/** Calls back once edits and moves of the cursor have paused. */
export class CursorTracker implements vscode.Disposable {
  /** Counts the user's cursor moves. The view's own are left out, or a click would change the graph. */
  moves = 0;

  private editor: vscode.TextEditor | undefined;
  private revealed: Location | undefined;
  private reveals = 0;
  private typingEnds = 0;
  private timer: NodeJS.Timeout | undefined;
  private readonly listeners: vscode.Disposable;

  constructor(private readonly onPause: () => void) {
    const edited = () => {
      this.typingEnds = Date.now() + TYPING_PAUSE_MS;
      this.wait();
    };
    this.listeners = vscode.Disposable.from(
      onDidChangeSources(edited),
      onDidChangeJson(edited),
      vscode.window.onDidChangeActiveTextEditor((editor) => this.moved(editor)),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.moved(textEditor)),
    );
  }

  get place(): { positionUri: string; position: Position } | undefined {
    if (!this.editor || this.editor.document.isClosed) return undefined;
    return {
      positionUri: this.editor.document.uri.toString(),
      position: toWire(this.editor.selection.active),
    };
  }

  moveTo(editor: vscode.TextEditor): void {
    this.editor = editor;
    this.revealed = undefined;
    this.moves += 1;
  }

  async reveal(location: Location, options: Parameters<typeof reveal>[1]): Promise<void> {
    this.revealed = location;
    this.reveals += 1;
    try {
      await reveal(location, options);
    } finally {
      this.reveals -= 1;
    }
  }

  private moved(editor: vscode.TextEditor | undefined): void {
    if (!editor || !isSource(editor.document)) return;
    const isAsRevealed =
      this.revealed &&
      isSameUri(this.revealed.uri, editor.document.uri) &&
      editor.selection.active.isEqual(toRange(this.revealed.range).start);
    if (this.reveals > 0 || isAsRevealed) this.editor = editor;
    else this.moveTo(editor);
    this.wait();
  }

  private wait(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.onPause, Math.max(CURSOR_PAUSE_MS, this.typingEnds - Date.now()));
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listeners.dispose();
  }
}

/** Fingerprints the source when a run is first shown, even with no graph open, to detect later edits. */
export class RunFingerprints implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly listener: vscode.Disposable;
  private readonly sources = new Map<string, Fingerprints>();

  readonly onDidChange = this.changed.event;

  constructor(private readonly services: Services) {
    this.listener = services.paths.onDidChange((path) => {
      if (path && !this.sources.has(path.runId)) void this.note(path);
      this.changed.fire();
    });
  }

  lighting(drawing: Drawing): PathHighlight | null {
    const path = this.services.paths.shown;
    return path ? highlightOf(drawing, path, this.sources.get(path.runId) ?? {}) : null;
  }

  private async note(path: RunPath): Promise<void> {
    this.sources.set(path.runId, {});
    try {
      this.sources.set(
        path.runId,
        await this.services.server.execute("touba.fingerprints", { uri: path.uri }),
      );
      this.changed.fire();
    } catch {
      // Nothing is lit until the path's next change asks again.
      this.sources.delete(path.runId);
    }
  }

  dispose(): void {
    this.listener.dispose();
    this.changed.dispose();
  }
}

const OVERDUE_MS = 1000;

/** Keeps one page supplied with the drawing that the cursor or the user asks for. */
export class GraphPanel {
  private readonly cursor = new CursorTracker(() => void this.refresh());
  private answer: GraphReply | null = null;
  private trouble: string | null = null;
  private fixes: FixableError["fixes"] = {};
  private isUpdating = false;
  /** The refs of the subject's program when it was last drawn, by which a rename is recognised. */
  private declared: { uri: string; refs: string[] } | undefined;
  /** The subject that `answer` is of. It lags behind `subject` while the server is asked. */
  private answered: GraphTarget | undefined;
  private movesFollowed = 0;
  private latestRefresh = 0;
  private latestAnswered = 0;
  private isDisposed = false;

  constructor(
    private readonly panel: vscode.WebviewPanel,
    private readonly services: Services,
    private readonly run: RunFingerprints,
    private subject: GraphTarget,
  ) {
    const listeners = vscode.Disposable.from(
      this.cursor,
      panel.webview.onDidReceiveMessage(reportingErrors((request: PageRequest) => this.handle(request))),
      services.server.onDidChangeState((state) => state !== "starting" && void this.refresh()),
      run.onDidChange(() => this.post()),
      vscode.workspace.onDidRenameFiles((renames) => this.followRenames(renames)),
    );
    panel.onDidDispose(() => {
      this.isDisposed = true;
      listeners.dispose();
    });
    const icon = (theme: string) =>
      vscode.Uri.joinPath(services.context.extensionUri, `media/file-${theme}.svg`);
    panel.iconPath = { light: icon("light"), dark: icon("dark") };
    // VS Code drops a hidden page and loads it anew, and it then says `ready`.
    loadPage(panel.webview, services.context, "graph");
  }

  /** Shows the graph or the map. If it is already on screen, it takes the focus. */
  show(mode: Mode, editor: vscode.TextEditor): void {
    const isOnScreen = this.panel.visible && this.answered?.mode === mode && !this.subject.isPinned;
    const uri = editor.document.uri.toString();
    const staysInProgram = mode === "graph" && this.includesSource(uri);
    this.subject = {
      mode,
      uri: staysInProgram ? this.subject.uri : uri,
      ref: null,
      isPinned: false,
      trail: [],
    };
    this.cursor.moveTo(editor);
    const coversSource = this.panel.viewColumn === editor.viewColumn;
    this.panel.reveal(coversSource ? vscode.ViewColumn.Beside : undefined, !isOnScreen);
    void this.refresh();
  }

  private async handle(request: PageRequest): Promise<void> {
    switch (request.type) {
      case "reveal":
        return this.reveal(request);
      case "revealError":
        await this.refresh();
        if (this.answer?.errors)
          await this.cursor.reveal(this.answer.errors.first, { from: this.panel.viewColumn });
        return;
      case "enter":
      case "back":
        this.subject =
          request.type === "enter"
            ? entered(this.subject, request.ref, this.programUriOf(request.ref))
            : wentBack(this.subject);
        this.movesFollowed = this.cursor.moves;
        break;
      case "pin":
        this.subject = { ...this.subject, isPinned: !this.subject.isPinned };
        this.movesFollowed = -1;
        break;
      case "switch":
        this.subject = { ...this.subject, mode: request.mode, trail: [] };
        this.movesFollowed = -1;
        break;
      case "fix": {
        const command = this.fixes[request.title];
        if (command) await vscode.commands.executeCommand(command);
        break;
      }
      case "retry":
        await this.services.server.restartIfDown();
        break;
    }
    await this.refresh();
  }

  /** The URI of the program in which to draw `ref`. A caller in another file belongs to its own program. */
  private programUriOf(ref: string): string {
    const file = this.answer?.drawing?.nodes.find(({ id }) => id === ref)?.location?.uri;
    return file && !this.includesSource(file) ? file : this.subject.uri;
  }

  private followRenames(renames: vscode.FileRenameEvent): void {
    const moved = (uri: string) => movedTo(vscode.Uri.parse(uri), renames)?.toString() ?? uri;
    this.subject = relocated(this.subject, moved);
    if (this.declared) this.declared.uri = moved(this.declared.uri);
    void this.refresh();
  }

  /** Shows a node's source. Its location is fetched again, since the source may have changed. */
  private async reveal({ id, label, takesFocus }: Extract<PageRequest, { type: "reveal" }>): Promise<void> {
    const { drawing } = await this.ask(this.answered ?? this.subject);
    const location = drawing?.nodes.find((node) => node.id === id && node.label === label)?.location;
    if (location)
      await this.cursor.reveal(location, { from: this.panel.viewColumn, preserveFocus: !takesFocus });
    else vscode.window.setStatusBarMessage("Touba: that part of the graph is no longer in the source.", 5000);
  }

  private async refresh(): Promise<void> {
    if (this.isDisposed || !this.panel.visible) return;
    const [turn, moves] = [++this.latestRefresh, this.cursor.moves];
    const overdue = setTimeout(() => {
      if (this.isUpdating || turn <= this.latestAnswered) return;
      this.isUpdating = true;
      this.post();
    }, OVERDUE_MS);
    let outcome: [GraphTarget, GraphReply | null, string | null];
    let fixes = {};
    try {
      outcome = [...(await this.followingRename(...(await this.draw()))), null];
    } catch (error) {
      const isGone = isSourceGone(error, this.subject.uri);
      outcome = [this.subject, null, isGone ? "The source is gone." : errorText(error)];
      if (error instanceof FixableError) fixes = error.fixes;
    }
    if (turn !== this.latestRefresh) return;
    clearTimeout(overdue);
    [this.subject, this.answer, this.trouble] = outcome;
    [this.answered, this.movesFollowed] = [this.subject, moves];
    [this.fixes, this.isUpdating, this.latestAnswered] = [fixes, false, turn];
    if (this.answer?.declared?.length) this.declared = { uri: this.subject.uri, refs: this.answer.declared };
    if (this.answer?.drawing) completeTourStep("graph");
    this.post();
  }

  private async followingRename(
    subject: GraphTarget,
    answer: GraphReply,
  ): Promise<[GraphTarget, GraphReply]> {
    if (!answer.declared?.length || this.declared?.uri !== subject.uri) return [subject, answer];
    const now = renamed(subject, this.declared.refs, answer.declared);
    return [now, now.ref === subject.ref ? answer : await this.ask(now)];
  }

  private async draw(): Promise<[GraphTarget, GraphReply]> {
    const { subject } = this;
    const place = this.cursor.place;
    // While a window reloads, its editors come back one by one. The user has not moved the cursor.
    const isRestoring = !this.answered && (subject.ref !== null || subject.mode === "map");
    const hasMoved = this.cursor.moves !== this.movesFollowed && !subject.isPinned && !isRestoring;
    const lacksRef = subject.mode === "graph" && subject.ref === null;
    if (!place || !(hasMoved || lacksRef)) return [subject, await this.ask(subject)];

    // The view stays with a program while the cursor is in any of its modules.
    const uri = this.includesSource(place.positionUri) ? subject.uri : place.positionUri;
    const answer = await this.ask({ mode: subject.mode, uri, ref: null });
    if (uri === subject.uri && subject.mode === "map") return [subject, answer];
    // Between declarations, and in a type, the last graph stays.
    if (uri === subject.uri && !answer.ref && subject.ref) return [subject, await this.ask(subject)];
    return [followed(subject, uri, answer.ref), answer];
  }

  private ask({ mode, uri, ref }: HistoryEntry): Promise<GraphReply> {
    return this.services.server.execute(`touba.${mode}`, { uri, ref, ...this.cursor.place });
  }

  private includesSource(uri: string): boolean {
    const sources = this.answered?.uri === this.subject.uri ? this.answer?.sources : undefined;
    return [this.subject.uri, ...(sources ?? [])].some((source) => isSameUri(source, uri));
  }

  private post(): void {
    if (this.isDisposed || !this.panel.visible || !this.answered) return;
    const { answered: subject, answer, trouble, isUpdating } = this;
    const name = subject.mode === "map" ? answer?.module : subject.ref?.replace(/.*\//, "");
    this.panel.title = [subject.mode === "map" ? "Map" : "Graph", name].filter(Boolean).join(": ");
    const lighting = answer?.drawing ? this.run.lighting(answer.drawing) : null;
    const scene: Scene = {
      subject,
      answer,
      trouble,
      fixes: Object.keys(this.fixes),
      isUpdating,
      lighting,
      cursorMoves: this.cursor.moves,
    };
    void this.panel.webview.postMessage(scene);
  }
}

const PANEL_TYPE = "toubaLsp.graph";

export function registerGraph(services: Services): void {
  const { context } = services;
  const run = new RunFingerprints(services);
  let open: { panel: vscode.WebviewPanel; view: GraphPanel } | undefined;

  function adopt(panel: vscode.WebviewPanel, subject: GraphTarget): GraphPanel {
    const adopted = (open = { panel, view: new GraphPanel(panel, services, run, subject) });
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
