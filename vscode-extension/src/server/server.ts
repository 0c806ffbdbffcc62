import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient } from "vscode-languageclient/node";

import { reporting } from "../shared/messages";
import { isSource } from "../shared/sources";

export type ServerState = "idle" | "starting" | "running" | "missing" | "installing" | "failed";

class Client extends LanguageClient {
  override registerFeature(feature: Parameters<LanguageClient["registerFeature"]>[0]): void {
    if (!("registrationType" in feature && feature.registrationType === ExecuteCommandRequest.type))
      super.registerFeature(feature);
  }
}

export class Server {
  private client: Promise<LanguageClient> | undefined;
  private readonly changed = new vscode.EventEmitter<ServerState>();
  private readonly notifications = new Map<string, (params: never) => void>();
  private readonly intercepted = new Map<string, (argument: never) => unknown>();
  state: ServerState = "idle";

  readonly onDidChangeState = this.changed.event;

  constructor(context: vscode.ExtensionContext) {
    const wake = (document: vscode.TextDocument) => void (isSource(document) && this.ready());
    context.subscriptions.push(
      vscode.workspace.onDidOpenTextDocument(wake),
      vscode.commands.registerCommand(
        "toubaLsp.serverCommand",
        reporting((command: string, argument: never) =>
          this.intercepted.has(command)
            ? this.intercepted.get(command)?.(argument)
            : this.execute(command, argument),
        ),
      ),
    );
    queueMicrotask(() => vscode.workspace.textDocuments.forEach(wake));
  }

  /** Sends one of the server's commands, starting the server if need be. It rejects with a reason fit to show. */
  async execute<Result>(
    command: string,
    argument: object,
    token?: vscode.CancellationToken,
  ): Promise<Result> {
    const client = await this.ready();
    const params = { command, arguments: [argument] };
    return (await client.sendRequest(ExecuteCommandRequest.type, params, token)) as Result;
  }

  /** One handler for a method, given at activation. It outlives a restart. */
  onNotification<Params>(method: string, handler: (params: Params) => void): void {
    this.notifications.set(method, handler);
  }

  /** Takes over a server command where a lens or a code action would send it. */
  intercept<Argument>(command: string, handler: (argument: Argument) => unknown): void {
    this.intercepted.set(command, handler);
  }

  async stop(): Promise<void> {
    await (await this.client)?.stop();
  }

  private ready(): Promise<LanguageClient> {
    return (this.client ??= this.start());
  }

  private async start(): Promise<LanguageClient> {
    const routed = <T extends { command?: vscode.Command }>(item: T): T => {
      const given = item.command;
      if (given?.command?.startsWith("touba."))
        item.command = {
          ...given,
          command: "toubaLsp.serverCommand",
          arguments: [given.command, given.arguments?.[0]],
        };
      return item;
    };
    const client = new Client(
      "touba",
      "Touba",
      { command: "touba-lsp", args: ["--stdio"] },
      {
        documentSelector: [{ language: "touba" }, { scheme: "file", language: "json" }],
        initializationOptions: { touba: vscode.workspace.getConfiguration("touba") },
        synchronize: { configurationSection: "touba" },
        middleware: {
          provideCodeLenses: async (document, token, next) => (await next(document, token))?.map(routed),
          provideCodeActions: async (document, range, context, token, next) =>
            (await next(document, range, context, token))?.map((one) => routed(one as vscode.CodeAction)),
        },
      },
    );
    for (const [method, handler] of this.notifications) client.onNotification(method, handler as () => void);
    await client.start();
    this.changed.fire((this.state = "running"));
    return client;
  }
}
