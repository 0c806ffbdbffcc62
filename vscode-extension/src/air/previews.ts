import * as vscode from "vscode";

import type { Server } from "../server/server";
import { onDidChangeSources } from "../shared/changes";
import { isSameUri } from "../shared/sources";
import { SCHEME } from "./address";
import { Preview } from "./preview";
import { holdPlaces } from "./scrolling";

const PAUSE_MS = 300;
const APPLY_PATIENCE_MS = 5000;

/** Serves the virtual documents, and refreshes those on screen when typing pauses. */
export class Previews implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly open = new Map<string, Preview>();
  private readonly refreshing = new Map<Preview, Promise<void>>();
  /** Those whose text is changing under their editors. */
  private readonly changing = new Set<Preview>();
  private readonly textChanged = new vscode.EventEmitter<vscode.Uri>();
  private readonly refreshed = new vscode.EventEmitter<Preview>();
  private readonly subscriptions: vscode.Disposable;
  private pause: NodeJS.Timeout | undefined;

  readonly onDidChange = this.textChanged.event;
  readonly onDidRefresh = this.refreshed.event;

  constructor(private readonly server: Server) {
    const { workspace, window } = vscode;
    this.subscriptions = vscode.Disposable.from(
      this.textChanged,
      this.refreshed,
      onDidChangeSources(() => this.outdate()),
      workspace.registerTextDocumentContentProvider(SCHEME, this),
      workspace.onDidCloseTextDocument(({ uri }) => this.open.delete(uri.toString())),
      window.onDidChangeVisibleTextEditors(() => this.refreshVisible()),
      server.onDidChangeState((state) => state !== "starting" && this.outdate()),
    );
  }

  get all(): Preview[] {
    return [...this.open.values()];
  }

  find(address: vscode.Uri): Preview | undefined {
    return this.open.get(address.toString());
  }

  isChanging(preview: Preview): boolean {
    return this.changing.has(preview);
  }

  /** It resolves once the preview is up to date. */
  async current(address: vscode.Uri): Promise<Preview> {
    const preview = this.find(address) ?? new Preview(address, this.server);
    this.open.set(address.toString(), preview);
    await this.refresh(preview);
    return preview;
  }

  async provideTextDocumentContent(address: vscode.Uri): Promise<string> {
    const preview = this.find(address);
    return (preview && this.isChanging(preview) ? preview : await this.current(address)).text;
  }

  dispose(): void {
    clearTimeout(this.pause);
    this.subscriptions.dispose();
  }

  private outdate(): void {
    for (const preview of this.all) preview.isDue = true;
    clearTimeout(this.pause);
    this.pause = setTimeout(() => this.refreshVisible(), PAUSE_MS);
  }

  private refreshVisible(): void {
    for (const preview of this.all) {
      if (preview.isDue && preview.editors.length > 0) void this.refresh(preview);
    }
  }

  /** One preview's refreshes take turns. */
  private async refresh(preview: Preview): Promise<void> {
    while (this.refreshing.has(preview)) await this.refreshing.get(preview);
    if (!preview.isDue) return;
    const work = this.reload(preview).finally(() => this.refreshing.delete(preview));
    this.refreshing.set(preview, work);
    await work;
  }

  private async reload(preview: Preview): Promise<void> {
    const before = preview.text;
    await preview.load();
    const document = vscode.workspace.textDocuments.find(({ uri }) => isSameUri(uri, preview.address));
    if (document && preview.text !== before) {
      this.changing.add(preview);
      try {
        await holdPlaces(preview.editors, before, preview.text, () => this.apply(document));
      } finally {
        this.changing.delete(preview);
      }
    }
    this.refreshed.fire(preview);
  }

  private apply(document: vscode.TextDocument): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(patience);
        listener.dispose();
        resolve();
      };
      // A document that closes meanwhile never reports the change.
      const patience = setTimeout(finish, APPLY_PATIENCE_MS);
      const listener = vscode.workspace.onDidChangeTextDocument((change) => {
        if (change.document === document) finish();
      });
      this.textChanged.fire(document.uri);
    });
  }
}
