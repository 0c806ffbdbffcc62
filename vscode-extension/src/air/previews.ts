// The virtual documents that show AIR. Each one's URI says all that it shows, so it can be reopened.

import { posix } from "node:path";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { errorText } from "../shared/messages";
import type { Range } from "../shared/protocol";
import { isSameUri, isSourceGone, onDidChangeSources } from "../shared/sources";
import { type Link, LINKED_AIR, type LinkedAir, toLink } from "./airText";
import { preservePositions } from "./scrolling";

export const SCHEME = "touba-air";

export interface PreviewTarget {
  source: vscode.Uri;
  /** The declaration's name. Without it, the preview shows the whole program. */
  name?: string;
}

export function addressOf({ source, name }: PreviewTarget): vscode.Uri {
  const { dir, base, name: stem } = posix.parse(source.path);
  // A peek's title shows the last part of the path, and then the rest.
  const path = name ? `/${base}/${name}.air.json` : posix.join("/", dir, `${stem}.air.json`);
  const query = new URLSearchParams({ source: source.toString(), ...(name && { name }) });
  return vscode.Uri.from({ scheme: SCHEME, path, query: query.toString() });
}

export function targetOf(address: vscode.Uri): PreviewTarget {
  const query = new URLSearchParams(address.query);
  return { source: vscode.Uri.parse(query.get("source") ?? "", true), name: query.get("name") ?? undefined };
}

/** What one virtual document shows. */
export class Preview {
  readonly subject: PreviewTarget;
  text = "";
  /** Why the text does not match the current source. */
  staleReason: string | undefined;
  /** Something has changed since the server was last asked. */
  isDue = true;
  /** Where the declaration was when the server was last asked. */
  extent: Range | null = null;

  private tag: string | undefined;
  private knownLinks: Link[] = [];
  private files: LinkedAir["files"] = [];

  constructor(
    readonly address: vscode.Uri,
    private readonly server: Server,
  ) {
    this.subject = targetOf(address);
  }

  get editors(): vscode.TextEditor[] {
    return vscode.window.visibleTextEditors.filter(({ document }) => isSameUri(document.uri, this.address));
  }

  get links(): Link[] {
    return this.staleReason ? [] : this.knownLinks;
  }

  /** This source's index in the links, or -1 if they were made from another version of its text. */
  fileNumberOf(document: vscode.TextDocument): number {
    return this.files.findIndex(
      ({ uri, version }) =>
        isSameUri(uri, document.uri) &&
        (version === null ? !document.isDirty && !this.isDue : version === document.version),
    );
  }

  uriOf(link: Link): vscode.Uri | undefined {
    const file = this.files[link.file];
    return file && vscode.Uri.parse(file.uri);
  }

  /** Fetches the AIR, and never rejects. Callers send one request at a time, so replies stay in order. */
  async load(): Promise<void> {
    this.isDue = false;
    const { source, name } = this.subject;
    try {
      this.applyReply(
        await this.server.execute(LINKED_AIR, { uri: source.toString(), name, known: this.tag }),
      );
    } catch (error) {
      this.staleReason = this.staleLabel(
        isSourceGone(error, source.toString()) ? "the source is gone" : errorText(error),
      );
    }
  }

  private applyReply({ name, range, stale, tag, text, links, files }: LinkedAir): void {
    [this.files, this.extent] = [files, range];
    if (tag !== null && text !== undefined) {
      [this.tag, this.text, this.knownLinks] = [tag, text, links?.map(toLink) ?? []];
    }
    if (stale) this.staleReason = this.staleLabel("the program has errors");
    else this.staleReason = tag === null ? this.staleLabel(`${name} is no longer declared`) : undefined;
  }

  private staleLabel(reason: string): string {
    return `${this.text ? "Stale" : "No AIR yet"}: ${reason}`;
  }
}

const PAUSE_MS = 300;
const APPLY_TIMEOUT_MS = 5000;

/** Serves the virtual documents, and refreshes those on screen when typing pauses. */
export class Previews implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly open = new Map<string, Preview>();
  private readonly refreshing = new Map<Preview, Promise<void>>();
  /** The previews whose text is being replaced at this moment. */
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
      onDidChangeSources(() => this.invalidate()),
      workspace.registerTextDocumentContentProvider(SCHEME, this),
      workspace.onDidCloseTextDocument(({ uri }) => this.open.delete(uri.toString())),
      window.onDidChangeVisibleTextEditors(() => this.refreshVisible()),
      server.onDidChangeState((state) => state !== "starting" && this.invalidate()),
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

  /** Returns the preview at an address, once it is up to date. */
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

  private invalidate(): void {
    for (const preview of this.all) preview.isDue = true;
    clearTimeout(this.pause);
    this.pause = setTimeout(() => this.refreshVisible(), PAUSE_MS);
  }

  private refreshVisible(): void {
    for (const preview of this.all) {
      if (preview.isDue && preview.editors.length > 0) void this.refresh(preview);
    }
  }

  /** Refreshes a preview, after any refresh of it that is under way. */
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
        await preservePositions(preview.editors, before, preview.text, () => this.apply(document));
      } finally {
        this.changing.delete(preview);
      }
    }
    this.refreshed.fire(preview);
  }

  private apply(document: vscode.TextDocument): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timeout);
        listener.dispose();
        resolve();
      };
      // A document that closes meanwhile never reports the change.
      const timeout = setTimeout(finish, APPLY_TIMEOUT_MS);
      const listener = vscode.workspace.onDidChangeTextDocument((change) => {
        if (change.document === document) finish();
      });
      this.textChanged.fire(document.uri);
    });
  }
}
