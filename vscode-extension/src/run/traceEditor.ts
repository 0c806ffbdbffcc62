import { createHash, randomUUID } from "node:crypto";
import path from "node:path";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { errorText } from "../shared/messages";
import type { Services } from "../shared/services";
import { isSameUri } from "../shared/sources";
import { throttled } from "../shared/timing";
import type { PathHighlighter } from "./highlight";
import { type Content, PageBridge } from "./pageBridge";
import type { TraceScreen } from "./pageProtocol";
import { withMessages } from "./record";
import { type Origin, Recording } from "./runs";
import { lastFailure } from "./timeline/events";
import { Timeline } from "./timeline/timeline";
import { MAX_MEGABYTES, readTrace, type TraceFile } from "./traceFile";

export const TRACE_EDITOR = "toubaLsp.trace";

const REREAD_EVERY_MS = 500;

class OpenedTrace extends Recording {
  readonly id = randomUUID();
  readonly isRehearsal: boolean;
  readonly origin: Origin;
  readonly screen: TraceScreen;
  timeline: Timeline;

  constructor(
    server: Server,
    uri: vscode.Uri,
    file: TraceFile,
    readonly digest: string,
  ) {
    super(server);
    const { entry, isRehearsal, ending, notes, events } = file;
    this.isRehearsal = isRehearsal;
    this.origin = { uri: uri.toString(), airDigest: file.airDigest, moduleRef: file.moduleRef };
    this.timeline = Timeline.of(events, isRehearsal);
    this.screen = {
      kind: "trace",
      name: path.posix.basename(uri.path),
      ...{ entry, isRehearsal, ending, notes },
      messages: withMessages(undefined, file.messages),
      trouble: ending?.status === "failure" ? { event: lastFailure(events) } : undefined,
    };
  }
}

async function contentOf(server: Server, uri: vscode.Uri, last: Content): Promise<Content> {
  try {
    if ((await vscode.workspace.fs.stat(uri)).size > MAX_MEGABYTES * 2 ** 20) {
      throw new Error(`It is larger than ${MAX_MEGABYTES} MB.`);
    }
    const bytes = await vscode.workspace.fs.readFile(uri);
    const digest = createHash("sha256").update(bytes).digest("hex");
    // A watcher also fires for a file that is the same, and a new timeline loses the reader's place.
    if (last.recording instanceof OpenedTrace && last.recording.digest === digest) return last;
    const recording = new OpenedTrace(server, uri, readTrace(bytes), digest);
    return { recording, screen: recording.screen };
  } catch (error) {
    const title = "This file cannot be shown as a timeline";
    return { recording: undefined, screen: { kind: "notice", title, text: errorText(error), offer: "text" } };
  }
}

/** The editor of trace files. It reads the file itself, since VS Code hides large texts from extensions. */
export function traceEditor(
  { context, server }: Services,
  highlighter: PathHighlighter,
): vscode.CustomReadonlyEditorProvider {
  return {
    openCustomDocument: (uri) => ({ uri, dispose() {} }),
    resolveCustomEditor({ uri }, panel) {
      const content: Content = { screen: undefined, recording: undefined };
      const bridge = new PageBridge(panel, context, "trace", content, {
        openAsText: () => vscode.commands.executeCommand("vscode.openWith", uri, "default"),
      });
      let isOpen = true;
      const highlight = () =>
        isOpen && panel.active && content.recording && highlighter.show(content.recording);
      const read = async () => {
        const fresh = await contentOf(server, uri, content);
        if (fresh === content) return;
        highlighter.release(content.recording);
        Object.assign(content, fresh);
        content.recording?.onDidChange(bridge.update);
        bridge.update();
        highlight();
      };
      const readSoon = throttled(REREAD_EVERY_MS, read);
      // The whole folder is watched, since the file's name may contain glob characters.
      const folder = new vscode.RelativePattern(vscode.Uri.joinPath(uri, ".."), "*");
      const watcher = vscode.workspace.createFileSystemWatcher(folder);
      for (const event of [watcher.onDidChange, watcher.onDidCreate]) {
        event((changed) => isSameUri(changed, uri) && readSoon());
      }
      panel.onDidChangeViewState(highlight);
      panel.onDidDispose(() => {
        isOpen = false;
        watcher.dispose();
        highlighter.release(content.recording);
      });
      void read();
    },
  };
}

export async function openTrace(given?: unknown): Promise<void> {
  // By its tab, since a large file has no text editor.
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  const active = input instanceof vscode.TabInputText ? input.uri : undefined;
  let uri = given instanceof vscode.Uri ? given : active?.path.endsWith(".json") ? active : undefined;
  uri ??= (await vscode.window.showOpenDialog({ title: "Open a Trace", filters: { JSON: ["json"] } }))?.[0];
  if (uri) await vscode.commands.executeCommand("vscode.openWith", uri, TRACE_EDITOR);
}
