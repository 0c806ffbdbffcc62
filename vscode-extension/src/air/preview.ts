import * as vscode from "vscode";

import type { Server } from "../server/server";
import { saysGone } from "../shared/changes";
import { reasonOf } from "../shared/messages";
import { isSameUri } from "../shared/sources";
import type { Range } from "../shared/wire";
import { type Subject, subjectOf } from "./address";
import { type Link, LINKED_AIR, type LinkedAir, toLink } from "./links";

/** What one virtual document shows. */
export class Preview {
  readonly subject: Subject;
  text = "";
  /** Why the text is not that of the source as it is now. */
  trouble: string | undefined;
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
    this.subject = subjectOf(address);
  }

  get editors(): vscode.TextEditor[] {
    return vscode.window.visibleTextEditors.filter(({ document }) => isSameUri(document.uri, this.address));
  }

  get links(): Link[] {
    return this.trouble ? [] : this.knownLinks;
  }

  /** The number that links give this source, or -1 unless they were made from just the text that it has. */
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

  /** It never rejects. The caller makes one request at a time, so no reply can overtake another. */
  async load(): Promise<void> {
    this.isDue = false;
    const { source, name } = this.subject;
    try {
      this.take(await this.server.execute(LINKED_AIR, { uri: source.toString(), name, known: this.tag }));
    } catch (error) {
      this.trouble = this.worded(saysGone(error, source.toString()) ? "the source is gone" : reasonOf(error));
    }
  }

  private take({ name, range, stale, tag, text, links, files }: LinkedAir): void {
    [this.files, this.extent] = [files, range];
    if (tag !== null && text !== undefined) {
      [this.tag, this.text, this.knownLinks] = [tag, text, links?.map(toLink) ?? []];
    }
    if (stale) this.trouble = this.worded("the program has errors");
    else this.trouble = tag === null ? this.worded(`${name} is no longer declared`) : undefined;
  }

  private worded(reason: string): string {
    return `${this.text ? "Stale" : "No AIR yet"}: ${reason}`;
  }
}
