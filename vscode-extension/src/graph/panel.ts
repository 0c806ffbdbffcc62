import * as vscode from "vscode";

import { movedTo, saysGone } from "../shared/changes";
import { reasonOf, reporting } from "../shared/messages";
import { loadPage } from "../shared/page";
import type { Parts } from "../shared/parts";
import { isSameUri } from "../shared/sources";
import { Cursor } from "./cursor";
import type { ShownRun } from "./shownRun";
import { entered, followed, relocated, wentBack } from "./subject";
import type { Answer, Mode, Request, Scene, Stop, Subject } from "./wire";

/** Keeps one page supplied with the drawing that the cursor or the user asks for. */
export class GraphPanel {
  private readonly cursor = new Cursor(() => void this.refresh());
  private answer: Answer | null = null;
  private trouble: string | null = null;
  /** The subject that `answer` is of. It lags behind `subject` while the server is asked. */
  private answered: Subject | undefined;
  private movesFollowed = 0;
  private latestRefresh = 0;
  private isDisposed = false;

  constructor(
    private readonly panel: vscode.WebviewPanel,
    private readonly parts: Parts,
    private readonly run: ShownRun,
    private subject: Subject,
  ) {
    const listeners = vscode.Disposable.from(
      this.cursor,
      panel.webview.onDidReceiveMessage(reporting((request: Request) => this.handle(request))),
      parts.server.onDidChangeState((state) => state === "running" && void this.refresh()),
      run.onDidChange(() => this.post()),
      vscode.workspace.onDidRenameFiles((renames) => this.followRenames(renames)),
    );
    panel.onDidDispose(() => {
      this.isDisposed = true;
      listeners.dispose();
    });
    const icon = (theme: string) =>
      vscode.Uri.joinPath(parts.context.extensionUri, `media/file-${theme}.svg`);
    panel.iconPath = { light: icon("light"), dark: icon("dark") };
    // VS Code drops a hidden page and loads it anew, and it then says `ready`.
    loadPage(panel.webview, parts.context, "graph");
  }

  /** Asking for what is on screen already moves the focus into it. */
  show(mode: Mode, editor: vscode.TextEditor): void {
    const isOnScreen = this.panel.visible && this.answered?.mode === mode && !this.subject.isPinned;
    const uri = editor.document.uri.toString();
    const staysInProgram = mode === "graph" && this.holds(uri);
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

  private async handle(request: Request): Promise<void> {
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
        this.subject = request.type === "enter" ? entered(this.subject, request.ref) : wentBack(this.subject);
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
      case "retry":
        await this.parts.server.revive();
        break;
    }
    await this.refresh();
  }

  private followRenames(renames: vscode.FileRenameEvent): void {
    const moved = (uri: string) => movedTo(vscode.Uri.parse(uri), renames)?.toString() ?? uri;
    this.subject = relocated(this.subject, moved);
    void this.refresh();
  }

  /** The source may have changed since the page was drawn, so the place is asked for again. */
  private async reveal({ id, label, takesFocus }: Extract<Request, { type: "reveal" }>): Promise<void> {
    const { drawing } = await this.ask(this.answered ?? this.subject);
    const location = drawing?.nodes.find((node) => node.id === id && node.label === label)?.location;
    if (location)
      await this.cursor.reveal(location, { from: this.panel.viewColumn, preserveFocus: !takesFocus });
    else vscode.window.setStatusBarMessage("Touba: that part of the graph is no longer in the source.", 5000);
  }

  private async refresh(): Promise<void> {
    if (this.isDisposed || !this.panel.visible) return;
    const [turn, moves] = [++this.latestRefresh, this.cursor.moves];
    let outcome: [Subject, Answer | null, string | null];
    try {
      outcome = [...(await this.draw()), null];
    } catch (error) {
      const isGone = saysGone(error, this.subject.uri);
      outcome = [this.subject, null, isGone ? "The source is gone." : reasonOf(error)];
    }
    if (turn !== this.latestRefresh) return;
    [this.subject, this.answer, this.trouble] = outcome;
    [this.answered, this.movesFollowed] = [this.subject, moves];
    this.post();
  }

  private async draw(): Promise<[Subject, Answer]> {
    const { subject } = this;
    const place = this.cursor.place;
    // While a window reloads, its editors come back one by one. That is no move of the user's.
    const isRestoring = !this.answered && (subject.ref !== null || subject.mode === "map");
    const hasMoved = this.cursor.moves !== this.movesFollowed && !subject.isPinned && !isRestoring;
    const lacksRef = subject.mode === "graph" && subject.ref === null;
    if (!place || !(hasMoved || lacksRef)) return [subject, await this.ask(subject)];

    // The view stays with a program while the cursor is in any of its modules.
    const uri = this.holds(place.positionUri) ? subject.uri : place.positionUri;
    const answer = await this.ask({ mode: subject.mode, uri, ref: null });
    if (uri === subject.uri && subject.mode === "map") return [subject, answer];
    // Between declarations, and in a type, the last graph stays.
    if (uri === subject.uri && !answer.ref && subject.ref) return [subject, await this.ask(subject)];
    return [followed(subject, uri, answer.ref), answer];
  }

  private ask({ mode, uri, ref }: Stop): Promise<Answer> {
    return this.parts.server.execute(`touba.${mode}`, { uri, ref, ...this.cursor.place });
  }

  private holds(uri: string): boolean {
    const sources = this.answered?.uri === this.subject.uri ? this.answer?.sources : undefined;
    return [this.subject.uri, ...(sources ?? [])].some((source) => isSameUri(source, uri));
  }

  private post(): void {
    if (this.isDisposed || !this.panel.visible || !this.answered) return;
    const { answered: subject, answer, trouble } = this;
    const name = subject.mode === "map" ? answer?.module : subject.ref?.replace(/.*\//, "");
    this.panel.title = [subject.mode === "map" ? "Map" : "Graph", name].filter(Boolean).join(": ");
    const lighting = answer?.drawing ? this.run.lighting(answer.drawing) : null;
    const scene: Scene = { subject, answer, trouble, lighting, cursorMoves: this.cursor.moves };
    void this.panel.webview.postMessage(scene);
  }
}
