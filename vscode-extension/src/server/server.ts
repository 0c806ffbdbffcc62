import * as vscode from "vscode";

import { FixableError, reasonOf, reporting } from "../shared/messages";
import { SERVER_COMMAND } from "./client";
import { Connection } from "./connection";
import type { Located } from "./locate";
import { Supply } from "./supply";

export type ServerState = "idle" | "starting" | "running" | "missing" | "installing" | "failed";

const MOST_CRASHES = 3;
const CRASH_WINDOW_MS = 3 * 60 * 1000;
const NOT_INSTALLED = 'The Touba server is not installed. Run "Touba: Install the Bundled Server".';

/** The language server as the features see it, across restarts. */
export class Server {
  readonly log = vscode.window.createOutputChannel("Touba", { log: true });
  readonly supply: Supply;
  state: ServerState = "idle";
  /** Why it is `missing` or has `failed`. */
  trouble = "";
  /** The state before this one, which tells what has `failed`. */
  previous: ServerState = "idle";

  private connection: Connection | undefined;
  /** Starts and installs take turns. */
  private turns = Promise.resolve();
  private crashes: number[] = [];
  private startedFor = "";
  private readonly changed = new vscode.EventEmitter<ServerState>();
  private readonly notifications = new Map<string, (params: never) => void>();
  private readonly intercepted = new Map<string, (argument: never) => unknown>();

  readonly onDidChangeState = this.changed.event;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.supply = new Supply(context, this.log);
    const send = (command: string, argument: never) => {
      const handler = this.intercepted.get(command);
      return handler ? handler(argument) : this.execute(command, argument);
    };
    context.subscriptions.push(
      this.changed,
      vscode.commands.registerCommand(SERVER_COMMAND, reporting(send)),
    );
  }

  get running(): (Located & { version: string | undefined }) | undefined {
    const connection = this.state === "running" ? this.connection : undefined;
    return connection && { ...connection.located, version: connection.version };
  }

  /** Sends one of the server's commands, starting the server if need be. It rejects with a reason fit to show. */
  async execute<Result>(
    command: string,
    argument: object,
    token?: vscode.CancellationToken,
  ): Promise<Result> {
    this.wake();
    await this.turns;
    if (!this.connection) throw this.absence();
    return (await this.connection.execute(command, argument, token)) as Result;
  }

  /** The program of the server, once it runs. Whatever else we start must come from the same installation. */
  async program(): Promise<string> {
    this.wake();
    await this.turns;
    if (!this.connection) throw this.absence();
    return this.connection.located.program;
  }

  /** One handler for a method, given at activation. It outlives a restart. */
  onNotification<Params>(method: string, handler: (params: Params) => void): void {
    this.notifications.set(method, handler);
  }

  /** Takes over a server command where a lens or a code action would send it. */
  intercept<Argument>(command: string, handler: (argument: Argument) => unknown): void {
    this.intercepted.set(command, handler);
  }

  wake(): void {
    if (this.state === "idle") void this.restart();
  }

  /** Tries again if there is no server, and none on its way. */
  async revive(): Promise<void> {
    if (this.state === "failed" || this.state === "missing") await this.restart();
  }

  /** A restart interrupts every run, so it is made only if the search now leads to another server. */
  async searchAgain(): Promise<void> {
    await this.turns;
    if (this.state === "idle") return;
    const found = await this.supply.find().catch(() => undefined);
    if (found && found.program !== this.connection?.located.program) await this.restart();
  }

  /** Restarts if another server might be found now. Granting trust changes the settings too, and costs one restart. */
  async reconsider(): Promise<void> {
    await this.turns;
    if (this.state === "idle" || this.startedFor === this.supply.circumstances) return;
    this.startedFor = this.supply.circumstances;
    await this.restart();
  }

  /** With `install`, it first installs the bundled server. It never rejects: see `state`. */
  restart({ install = false } = {}): Promise<void> {
    if (this.state !== "installing") this.enter("starting");
    return (this.turns = this.turns.then(async () => {
      try {
        this.enter("starting");
        await this.stop();
        await this.start(install);
      } catch (error) {
        await this.stop();
        if (error instanceof vscode.CancellationError) this.enter("missing", NOT_INSTALLED);
        else this.enter("failed", reasonOf(error));
      }
    }));
  }

  async stop(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    await connection?.stop();
  }

  private absence(): FixableError {
    const install = { Install: "toubaLsp.installServer" };
    if (this.state === "missing" || this.previous === "installing")
      return new FixableError(this.trouble, install);
    const fixes = { "Use the Bundled Server": "toubaLsp.useBundledServer", "Show Log": "toubaLsp.showLog" };
    return new FixableError(this.trouble, fixes);
  }

  private async start(mustInstall: boolean): Promise<void> {
    this.startedFor = this.supply.circumstances;
    let located = mustInstall ? undefined : await this.supply.find();
    // An update of the extension brings a new wheel, and needs no second consent.
    if (!located && (mustInstall || this.supply.bundle.wasAgreedTo)) {
      this.enter("installing");
      await this.supply.install();
      located = await this.supply.find();
    }
    if (!located) return this.enter("missing", NOT_INSTALLED);
    this.enter("starting");
    const connection = (this.connection = new Connection(located, this.context.extensionPath, this.log));
    await connection.start(this.notifications);
    this.enter("running");
    void connection.ending.then((how) => (this.connection === connection ? this.recover(how) : undefined));
  }

  private async recover(how: string): Promise<void> {
    this.crashes = [...this.crashes.filter((time) => Date.now() - time < CRASH_WINDOW_MS), Date.now()];
    this.log.error(`The server has stopped. ${how}`);
    if (this.crashes.length < MOST_CRASHES) return this.restart();
    this.crashes = [];
    this.enter("failed", `The Touba server keeps stopping. ${how}`);
    await this.stop();
  }

  private enter(state: ServerState, trouble = ""): void {
    if (trouble) this.log.error(trouble);
    if (state === this.state && trouble === this.trouble) return;
    [this.previous, this.state, this.trouble] = [this.state, state, trouble];
    this.changed.fire(state);
  }
}
