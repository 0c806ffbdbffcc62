// Keeps a completion list from taking an Enter that ends a finished line. Tab accepts an item in any case.
// While the context key is set, a key binding in package.json types the line break.

import * as vscode from "vscode";
import {
  type ClientCapabilities,
  type CompletionList,
  type CompletionParams,
  CompletionRequest,
  type FeatureState,
  type Middleware,
  type StaticFeature,
} from "vscode-languageclient/node";

import { isLineFinished, isOneKeyShort, type LineEndings, type Suggestion } from "./lineEndings";

const CONTEXT_KEY = "toubaLsp.enterEndsLine";
// We hear of a key a moment after VS Code does, and over a remote connection Enter can follow in that moment.
// So one key before the end of a line, Enter accepts only once typing has paused for this long.
const PAUSE_MS = 250;

type Answer = (CompletionList & { lineEndings?: LineEndings }) | null;

/** The last list, if it was made at the end of a line. */
interface List {
  document: vscode.TextDocument;
  line: number;
  /** The length of the blanks and the comment after the cursor. */
  rest: number;
  endings: LineEndings;
  offers: Suggestion[];
}

export class EnterKey implements StaticFeature {
  private list: List | undefined;
  private pause: NodeJS.Timeout | undefined;
  private listeners: vscode.Disposable | undefined;

  readonly middleware: Middleware = {
    // Only here is the answer whole: the client drops the keys that LSP does not have.
    sendRequest: async (type, params, token, next) => {
      const method = typeof type === "string" ? type : type.method;
      if (method !== CompletionRequest.method) return next(type, params, token);
      const { textDocument, position } = params as CompletionParams;
      const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === textDocument.uri);
      const rest = document && document.lineAt(position.line).text.length - position.character;
      const answer = await next(type, params, token);
      if (document && !token?.isCancellationRequested) {
        this.list = listOf(answer as Answer, document, position.line, rest ?? 0);
        await this.update();
      }
      return answer;
    },
  };

  fillClientCapabilities(capabilities: ClientCapabilities): void {
    capabilities.experimental = { ...(capabilities.experimental as object), toubaLineEndings: true };
  }

  initialize(): void {
    this.listeners = vscode.Disposable.from(
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document === this.list?.document && contentChanges.length) void this.update();
      }),
      // The arrow keys are bound to this, since whoever moves through the list means to accept an item.
      vscode.commands.registerCommand("toubaLsp.moveInSuggestions", async (command: string) => {
        await this.setEndsLine(false);
        await vscode.commands.executeCommand(command);
      }),
    );
  }

  getState(): FeatureState {
    return { kind: "static" };
  }

  clear(): void {
    this.listeners?.dispose();
    this.list = undefined;
    void this.update();
  }

  private update(): Thenable<unknown> {
    if (!this.list || this.list.line >= this.list.document.lineCount) return this.setEndsLine(false);
    const { document, line, rest, endings, offers } = this.list;
    const { text } = document.lineAt(line);
    const typed = text.slice(endings.start, text.length - rest);
    // With no items from us, an open list holds only the user's snippets or words, so this is a new name.
    if (!offers.length || isLineFinished(endings, offers, typed)) return this.setEndsLine(true);
    if (!typed || !isOneKeyShort(endings, offers, typed)) return this.setEndsLine(false);
    const done = this.setEndsLine(true);
    this.pause = setTimeout(() => void this.setEndsLine(false), PAUSE_MS);
    return done;
  }

  private setEndsLine(value: boolean): Thenable<unknown> {
    clearTimeout(this.pause);
    return vscode.commands.executeCommand("setContext", CONTEXT_KEY, value);
  }
}

function listOf(answer: Answer, document: vscode.TextDocument, line: number, rest: number): List | undefined {
  if (!answer?.lineEndings) return undefined;
  const offers = answer.items.map(({ label, textEdit, additionalTextEdits }) => ({
    label,
    isPlain: textEdit?.newText === label && !additionalTextEdits,
  }));
  return { document, line, rest, endings: answer.lineEndings, offers };
}
