import * as vscode from "vscode";
import type { WorkspaceEdit } from "vscode-languageclient";

import { errorText, FixableError, reportingErrors } from "../shared/messages";
import type { Extra } from "./bundle";
import { Connection, SERVER_COMMAND } from "./connection";
import { BUNDLED_ORIGIN, ServerProvider } from "./install";
import type { ServerLocation } from "./locate";

export type ServerState = "idle" | "starting" | "running" | "missing" | "installing" | "failed";

const MAX_CRASHES = 3;
const CRASH_WINDOW_MS = 3 * 60 * 1000;
const NOT_INSTALLED = 'The Touba server is not installed. Run "Touba: Install the Bundled Server".';
const WITHOUT: Record<Extra, string> = {
  models: "The libraries for language models were not installed, so a run cannot use a model.",
  mcp: "The library for MCP was not installed, so tools of MCP servers cannot be imported or called.",
};
const TRY_AGAIN = 'To try again, run "Touba: Restart Server".';

/** The language server as the features see it, across restarts. */
export class Server {
  readonly log = vscode.window.createOutputChannel("Touba", { log: true });
  readonly provider: ServerProvider;
  state: ServerState = "idle";
  /** Why it is `missing` or has `failed`. */
  errorMessage = "";
  /** The state before this one, which tells what has `failed`. */
  previous: ServerState = "idle";

  private connection: Connection | undefined;
  /** Runs starts and installs one at a time. */
  private queue = Promise.resolve();
  private crashes: number[] = [];
  private startedFor = "";
  private readonly changed = new vscode.EventEmitter<ServerState>();
  private readonly notifications = new Map<string, (params: never) => void>();
  private readonly intercepted = new Map<string, (argument: never) => unknown>();

  readonly onDidChangeState = this.changed.event;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.provider = new ServerProvider(context, this.log);
    const send = (command: string, argument: never) => {
      const handler = this.intercepted.get(command);
      return handler ? handler(argument) : this.execute(command, argument);
    };
    context.subscriptions.push(
      this.changed,
      vscode.commands.registerCommand(SERVER_COMMAND, reportingErrors(send)),
    );
  }

  get running(): (ServerLocation & { version: string | undefined }) | undefined {
    const connection = this.state === "running" ? this.connection : undefined;
    return connection && { ...connection.located, version: connection.version };
  }

  /**
   * Sends one of the server's commands, starting the server if need be. Its errors can be shown to the user.
   */
  async execute<Result>(
    command: string,
    argument: object,
    token?: vscode.CancellationToken,
  ): Promise<Result> {
    this.ensureStarted();
    await this.queue;
    if (!this.connection) throw this.unavailableError();
    return (await this.connection.execute(command, argument, token)) as Result;
  }

  /** Sends a command that answers with an edit, and applies that. */
  async refactor(command: string, argument: object): Promise<void> {
    const edit = await this.execute<WorkspaceEdit>(command, argument);
    if (!this.connection) throw this.unavailableError();
    await this.connection.applyRefactoring(edit);
  }

  /** The program of the server, once it runs. Whatever else we start must come from the same installation. */
  async program(): Promise<string> {
    this.ensureStarted();
    await this.queue;
    if (!this.connection) throw this.unavailableError();
    return this.connection.located.program;
  }

  /** Sets the one handler of a notification. Call it at activation. It survives a restart. */
  onNotification<Params>(method: string, handler: (params: Params) => void): void {
    this.notifications.set(method, handler);
  }

  /** Takes over a server command where a lens or a code action would send it. */
  intercept<Argument>(command: string, handler: (argument: Argument) => unknown): void {
    this.intercepted.set(command, handler);
  }

  ensureStarted(): void {
    if (this.state === "idle") void this.restart();
  }

  /** Tries again if there is no server, and none on its way. */
  async restartIfDown(): Promise<void> {
    if (this.state === "failed" || this.state === "missing") await this.restart();
  }

  /** Restarts only if the search now finds another server, since a restart interrupts every run. */
  async searchAgain(): Promise<void> {
    await this.queue;
    if (this.state === "idle") return;
    const found = await this.provider.find().catch(() => undefined);
    if (found && found.program !== this.connection?.located.program) await this.restart();
  }

  /** Restarts if another server might be found now. Granting trust changes the settings too, and costs one restart. */
  async restartIfSettingsChanged(): Promise<void> {
    await this.queue;
    if (this.state === "idle" || this.startedFor === this.provider.searchKey) return;
    this.startedFor = this.provider.searchKey;
    await this.restart();
  }

  /** Installs the extras that the bundled server lacks, which restarts it. Any other server is the user's own. */
  async addNeededExtras(): Promise<void> {
    await this.queue;
    if (this.running?.origin !== BUNDLED_ORIGIN) return;
    await this.provider.findNeededExtras();
    // A call that was made meanwhile may have begun the restart, and then nothing is running.
    if (this.running && !this.provider.bundle.isInstalledAs(this.running.program)) await this.restart();
  }

  /** Restarts, after installing the bundled server if `install` is set. It never rejects: see `state`. */
  restart({ install = false } = {}): Promise<void> {
    if (this.state !== "installing") this.enter("starting");
    return (this.queue = this.queue.then(async () => {
      try {
        this.enter("starting");
        await this.stop();
        await this.start(install);
      } catch (error) {
        await this.stop();
        if (error instanceof vscode.CancellationError) this.enter("missing", NOT_INSTALLED);
        else this.enter("failed", errorText(error));
      }
    }));
  }

  async stop(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    await connection?.stop();
  }

  private unavailableError(): FixableError {
    const install = { Install: "toubaLsp.installServer" };
    if (this.state === "missing" || this.previous === "installing")
      return new FixableError(this.errorMessage, install);
    const fixes = { "Use the Bundled Server": "toubaLsp.useBundledServer", "Show Log": "toubaLsp.showLog" };
    return new FixableError(this.errorMessage, fixes);
  }

  private async start(mustInstall: boolean): Promise<void> {
    this.startedFor = this.provider.searchKey;
    let located = mustInstall ? undefined : await this.provider.find();
    // An update of the extension brings a new wheel, and needs no second consent.
    if (!located && (mustInstall || this.provider.bundle.wasInstalledBefore)) {
      this.enter("installing");
      located = await this.install(mustInstall);
    }
    if (!located) return this.enter("missing", NOT_INSTALLED);
    this.enter("starting");
    const connection = (this.connection = new Connection(located, this.context.extensionPath, this.log));
    await connection.start(this.notifications);
    this.enter("running");
    void connection.exited.then((how) => (this.connection === connection ? this.recover(how) : undefined));
  }

  /** Installs the bundled server. A project can still be edited if the extras that it needs cannot be had. */
  private async install(wasAsked: boolean): Promise<ServerLocation | undefined> {
    try {
      await this.provider.install();
    } catch (error) {
      const earlier = wasAsked ? undefined : await this.provider.bundledWithFewerExtras();
      if (!earlier) throw error;
      this.log.warn(errorText(error));
      void vscode.window.showWarningMessage(
        [...earlier.lacking.map((one) => WITHOUT[one]), TRY_AGAIN].join(" "),
      );
      return earlier.located;
    }
    return this.provider.find();
  }

  private async recover(how: string): Promise<void> {
    this.crashes = [...this.crashes.filter((time) => Date.now() - time < CRASH_WINDOW_MS), Date.now()];
    this.log.error(`The server has stopped. ${how}`);
    if (this.crashes.length < MAX_CRASHES) return this.restart();
    this.crashes = [];
    this.enter("failed", `The Touba server keeps stopping. ${how}`);
    await this.stop();
  }

  private enter(state: ServerState, errorMessage = ""): void {
    if (errorMessage) this.log.error(errorMessage);
    if (state === this.state && errorMessage === this.errorMessage) return;
    [this.previous, this.state, this.errorMessage] = [this.state, state, errorMessage];
    this.changed.fire(state);
  }
}
