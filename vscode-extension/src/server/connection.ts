// One server process from its start to its end, and the language client that talks to it.

import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

import * as vscode from "vscode";
import {
  CloseAction,
  CreateFile,
  DeleteFile,
  type DocumentSelector,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
  type StaticFeature,
  TextDocumentEdit,
  type WorkspaceEdit,
} from "vscode-languageclient/node";

import { EnterKey } from "../completion/enterKey";
import { errorText, FixableError } from "../shared/messages";
import { LANGUAGE } from "../shared/sources";
import { hostEnvironment } from "./install";
import { childEnv, type ServerLocation } from "./locate";
import { prepareRefactoring, resolveCodeAction } from "./refactoringActions";

/** The one VS Code command behind all of the server's. Their own names could be taken by another extension. */
export const SERVER_COMMAND = "toubaLsp.serverCommand";

const SOURCES: DocumentSelector = [
  { scheme: "file", language: LANGUAGE },
  { scheme: "untitled", language: LANGUAGE },
  { scheme: "file", pattern: "**/*.tb" },
];
// The server recognises Touba's JSON files by their content, and ignores the others.
const JSON_FILES: DocumentSelector = [{ scheme: "file", pattern: "**/*.json" }];
// Offering these for JSON would make us a competing formatter, outline and so on for every JSON file.
const FOR_SOURCES_ONLY =
  /formatting|semanticTokens|inlayHint|signatureHelp|documentSymbol|(folding|selection)Range/i;

type Feature = Parameters<LanguageClient["registerFeature"]>[0];

export class Client extends LanguageClient {
  constructor(child: ChildProcess, log: vscode.LogOutputChannel) {
    const { model, provider, approvalHost, showTracebacks, authority, verify } =
      vscode.workspace.getConfiguration("touba") as Record<string, unknown>;
    const enterKey = new EnterKey();
    super("touba", "Touba", () => Promise.resolve(child), {
      documentSelector: [...SOURCES, ...JSON_FILES],
      outputChannel: log,
      initializationOptions: {
        touba: {
          model,
          provider,
          approvalHost,
          showTracebacks,
          authority,
          verify,
          trusted: vscode.workspace.isTrusted,
        },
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
    this.registerFeature(MOVE_CAPABILITIES);
  }

  /** Logs an error with no pop-up, since requests may fail while the user types. */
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

/** The server then offers one "Move to module…" for all likely modules, and deletes a module that it empties. */
const MOVE_CAPABILITIES: StaticFeature = {
  fillClientCapabilities(capabilities) {
    const ours = { toubaAsksForModule: true, toubaUndoesDeletion: true };
    capabilities.experimental = { ...(capabilities.experimental as object), ...ours };
  },
  initialize: () => undefined,
  getState: () => ({ kind: "static" }),
  clear: () => undefined,
};

const ROUTING: Middleware = {
  async provideCodeLenses(document, token, next) {
    const lenses = await next(document, token);
    lenses?.forEach(route);
    return lenses;
  },
  async provideCodeActions(document, range, context, token, next) {
    const actions = await next(document, range, context, token);
    for (const action of actions?.filter((one) => one instanceof vscode.CodeAction) ?? []) {
      if (action.kind && vscode.CodeActionKind.Refactor.contains(action.kind)) prepareRefactoring(action);
      else route(action);
    }
    return actions;
  },
  resolveCodeAction,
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

const START_SECONDS = 60;
const GRACE_MS = 2000;
const KEPT_CHARACTERS = 300;

export class Connection {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client: Client;
  /** Says how the process ended. */
  readonly exited: Promise<string>;

  /** `neutralFolder` is where it starts without trust, since a version manager's shim obeys files in its folder. */
  constructor(
    readonly located: ServerLocation,
    neutralFolder: string,
    log: vscode.LogOutputChannel,
  ) {
    const host = hostEnvironment();
    const cwd = (host.isTrusted && host.folders[0]) || neutralFolder;
    log.info(`Starting ${located.program}, from ${located.origin}.`);
    this.child = spawn(located.program, ["--stdio"], { cwd, env: childEnv(host), windowsHide: true });
    this.exited = describeExit(this.child);
    this.client = new Client(this.child, log);
  }

  get version(): string | undefined {
    return this.client.initializeResult?.serverInfo?.version;
  }

  async start(notifications: Map<string, (params: never) => void>): Promise<void> {
    for (const [method, handler] of notifications) this.client.onNotification(method, handler as () => void);
    const problem = await Promise.race([
      this.client.start().then(
        () => undefined,
        // Wait for the process's last output, which explains more than a broken pipe does.
        (error) => sleep(GRACE_MS, errorText(error)),
      ),
      this.exited,
      sleep(START_SECONDS * 1000, `It did not answer within ${START_SECONDS} seconds.`, { ref: false }),
    ]);
    if (problem !== undefined) throw new Error(`${this.located.program} did not start. ${problem}`);
  }

  async execute(command: string, argument: object, token?: vscode.CancellationToken): Promise<unknown> {
    if (!this.client.initializeResult?.capabilities.executeCommandProvider?.commands.includes(command)) {
      throw new FixableError(
        `${this.located.program} is older than this extension, and lacks ${command}. ` +
          `Update it, or run "Touba: Install the Bundled Server".`,
        { Install: "toubaLsp.installServer" },
      );
    }
    return this.client.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] }, token);
  }

  /** Applies an edit as one step of Undo. It refuses if a file has changed since the server read it. */
  async applyRefactoring(edit: WorkspaceEdit): Promise<void> {
    // Undo stops at an edit of a file that is not open, unless it is one of several made together. So a new
    // file gets its text as it is created.
    const changes = edit.documentChanges ?? [];
    const edits = changes.filter((change) => TextDocumentEdit.is(change));
    const created = changes.filter((change) => CreateFile.is(change)).map(({ uri }) => uri);
    const converter = this.client.protocol2CodeConverter;
    const converted = await converter.asWorkspaceEdit({
      documentChanges: edits.filter(({ textDocument }) => !created.includes(textDocument.uri)),
    });
    for (const uri of created) {
      const pieces = edits.flatMap((one) => (one.textDocument.uri === uri ? one.edits : []));
      const text = pieces.map((piece) => ("newText" in piece ? piece.newText : "")).join("");
      converted.createFile(converter.asUri(uri), { contents: Buffer.from(text) });
    }
    const deleted = changes.filter((change) => DeleteFile.is(change));
    for (const { uri } of deleted) converted.deleteFile(converter.asUri(uri));
    if (!this.client.validateWorkspaceEdit(edit)) throw new Error("A file has changed meanwhile. Try again.");
    if (!(await vscode.workspace.applyEdit(converted, { isRefactoring: true })))
      throw new Error("VS Code could not apply the edit.");
    if (!deleted.length) return;
    // The deleted file's editor has closed, and Undo needs one that the edit has changed.
    const edited = edits.map(({ textDocument }) => textDocument.uri);
    for (const uri of new Set([...edited.slice(0, 1), ...created]))
      await vscode.window.showTextDocument(converter.asUri(uri), { preview: false });
  }

  async stop(): Promise<void> {
    // It rejects if the client never started, or the server does not answer. The signals below cover both.
    await this.client.dispose(GRACE_MS).catch(() => undefined);
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      this.child.kill(signal);
      await Promise.race([this.exited, sleep(GRACE_MS, undefined, { ref: false })]);
    }
  }
}

function describeExit(child: ChildProcessWithoutNullStreams): Promise<string> {
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr = (stderr + String(chunk)).slice(-KEPT_CHARACTERS)));
  return new Promise((resolve) => {
    child.on("error", (error: NodeJS.ErrnoException) =>
      // We saw the file a moment ago, so what is missing is the program on its first line.
      resolve(
        error.code === "ENOENT"
          ? "Its Python interpreter is missing. Was its environment moved?"
          : error.message,
      ),
    );
    child.on("close", (code, signal) => {
      const lastLine = stderr.trim().split("\n").at(-1);
      resolve(`It ended with ${signal ?? `exit code ${code}`}${lastLine ? `: ${lastLine}` : "."}`);
    });
  });
}
