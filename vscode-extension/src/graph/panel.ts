import * as vscode from "vscode";

import { movedTo, saysGone } from "../shared/changes";
import { FixableError, reasonOf, reporting } from "../shared/messages";
import { loadPage } from "../shared/page";
import type { Parts } from "../shared/parts";
import { isSameUri } from "../shared/sources";
import { completeTourStep } from "../shared/tour";
import { Cursor } from "./cursor";
import type { ShownRun } from "./shownRun";
import { entered, followed, relocated, renamed, wentBack } from "./subject";
import type { Answer, Mode, Request, Scene, Stop, Subject } from "./wire";

const OVERDUE_MS = 1000;

/** Keeps one page supplied with the drawing that the cursor or the user asks for. */
export class GraphPanel {
  private readonly cursor = new Cursor(() => void this.refresh());
  private answer: Answer | null = null;
  private trouble: string | null = null;
  private fixes: FixableError["fixes"] = {};
  private isUpdating = false;
  /** The refs of the subject's program when it was last drawn, by which a rename is recognised. */
  private declared: { uri: string; refs: string[] } | undefined;
  /** The subject that `answer` is of. It lags behind `subject` while the server is asked. */
  private answered: Subject | undefined;
  private movesFollowed = 0;
  private latestRefresh = 0;
  private latestAnswered = 0;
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
      parts.server.onDidChangeState((state) => state !== "starting" && void this.refresh()),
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
        this.subject =
          request.type === "enter"
            ? entered(this.subject, request.ref, this.homeOf(request.ref))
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
        await this.parts.server.revive();
        break;
    }
    await this.refresh();
  }

  /** A caller in another file is no part of this program, so it is drawn as a part of its own. */
  private homeOf(ref: string): string {
    const file = this.answer?.drawing?.nodes.find(({ id }) => id === ref)?.location?.uri;
    return file && !this.holds(file) ? file : this.subject.uri;
  }

  private followRenames(renames: vscode.FileRenameEvent): void {
    const moved = (uri: string) => movedTo(vscode.Uri.parse(uri), renames)?.toString() ?? uri;
    this.subject = relocated(this.subject, moved);
    if (this.declared) this.declared.uri = moved(this.declared.uri);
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
    const overdue = setTimeout(() => {
      if (this.isUpdating || turn <= this.latestAnswered) return;
      this.isUpdating = true;
      this.post();
    }, OVERDUE_MS);
    let outcome: [Subject, Answer | null, string | null];
    let fixes = {};
    try {
      outcome = [...(await this.followingRename(...(await this.draw()))), null];
    } catch (error) {
      const isGone = saysGone(error, this.subject.uri);
      outcome = [this.subject, null, isGone ? "The source is gone." : reasonOf(error)];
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

  private async followingRename(subject: Subject, answer: Answer): Promise<[Subject, Answer]> {
    if (!answer.declared?.length || this.declared?.uri !== subject.uri) return [subject, answer];
    const now = renamed(subject, this.declared.refs, answer.declared);
    return [now, now.ref === subject.ref ? answer : await this.ask(now)];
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
