// How VS Code's language client is fitted to our server.

import type { ChildProcess } from "node:child_process";

import * as vscode from "vscode";
import {
  CloseAction,
  type DocumentSelector,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
} from "vscode-languageclient/node";

import { EnterKey } from "../completion/enterKey";
import { LANGUAGE } from "../shared/sources";

/** The one VS Code command behind all of the server's. Their own names could be taken by another extension. */
export const SERVER_COMMAND = "toubaLsp.serverCommand";

const SOURCES: DocumentSelector = [
  { scheme: "file", language: LANGUAGE },
  { scheme: "untitled", language: LANGUAGE },
  { scheme: "file", pattern: "**/*.tb" },
];
// The server tells Touba's JSON files by their content, and says nothing about the others.
const JSON_FILES: DocumentSelector = [{ scheme: "file", pattern: "**/*.json" }];
// Offering these for JSON would make us a rival formatter, outline and so on for every JSON file.
const FOR_SOURCES_ONLY =
  /formatting|semanticTokens|inlayHint|signatureHelp|documentSymbol|(folding|selection)Range/i;

type Feature = Parameters<LanguageClient["registerFeature"]>[0];

export class Client extends LanguageClient {
  constructor(child: ChildProcess, log: vscode.LogOutputChannel) {
    const { model, provider, approvalHost, authority } = vscode.workspace.getConfiguration("touba") as Record<
      string,
      unknown
    >;
    const enterKey = new EnterKey();
    super("touba", "Touba", () => Promise.resolve(child), {
      documentSelector: [...SOURCES, ...JSON_FILES],
      outputChannel: log,
      initializationOptions: {
        touba: { model, provider, approvalHost, authority, trusted: vscode.workspace.isTrusted },
      },
      synchronize: { configurationSection: "touba" },
      middleware: { ...ROUTING, ...enterKey.middleware },
      // `Server` watches the process, and says in one message what went wrong.
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({
          action: CloseAction.DoNotRestart,
          handled: true,
          message: "The connection has closed.",
        }),
      },
    });
    this.registerFeature(enterKey);
  }

  /** Only to the log: a request that fails while someone types is no reason for a pop-up. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  override registerFeature(feature: Feature): void {
    const method = "registrationType" in feature ? feature.registrationType.method : "";
    if (method === ExecuteCommandRequest.method) return;
    if (FOR_SOURCES_ONLY.test(method)) {
      const initialize = feature.initialize.bind(feature);
      feature.initialize = (capabilities) => initialize(capabilities, SOURCES);
    }
    super.registerFeature(feature);
  }
}

const ROUTING: Middleware = {
  async provideCodeLenses(document, token, next) {
    const lenses = await next(document, token);
    lenses?.forEach(route);
    return lenses;
  },
  async provideCodeActions(document, range, context, token, next) {
    const actions = await next(document, range, context, token);
    actions?.filter((action) => action instanceof vscode.CodeAction).forEach(route);
    return actions;
  },
};

function route(holder: { command?: vscode.Command }): void {
  const { command } = holder;
  if (!command?.command.startsWith("touba.")) return;
  holder.command = {
    ...command,
    command: SERVER_COMMAND,
    arguments: [command.command, command.arguments?.[0]],
  };
}
