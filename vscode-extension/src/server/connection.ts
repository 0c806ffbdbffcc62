// One server process, from its start to its end.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

import type * as vscode from "vscode";
import { ExecuteCommandRequest } from "vscode-languageclient/node";

import { FixableError, reasonOf } from "../shared/messages";
import { Client } from "./client";
import { type Located, variablesFor } from "./locate";
import { surroundings } from "./supply";

const START_SECONDS = 60;
const GRACE_MS = 2000;
const KEPT_CHARACTERS = 300;

export class Connection {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client: Client;
  /** Says how the process ended. */
  readonly ending: Promise<string>;

  /** `neutralFolder` is where it starts without trust, since a version manager's shim obeys files in its folder. */
  constructor(
    readonly located: Located,
    neutralFolder: string,
    log: vscode.LogOutputChannel,
  ) {
    const around = surroundings();
    const cwd = (around.isTrusted && around.folders[0]) || neutralFolder;
    log.info(`Starting ${located.program}, from ${located.origin}.`);
    this.child = spawn(located.program, ["--stdio"], { cwd, env: variablesFor(around) });
    this.ending = endingOf(this.child);
    this.client = new Client(this.child, log);
  }

  get version(): string | undefined {
    return this.client.initializeResult?.serverInfo?.version;
  }

  async start(notifications: Map<string, (params: never) => void>): Promise<void> {
    for (const [method, handler] of notifications) this.client.onNotification(method, handler as () => void);
    const complaint = await Promise.race([
      this.client.start().then(
        () => undefined,
        // The process's own last words say more than a broken pipe does.
        (error) => sleep(GRACE_MS, reasonOf(error)),
      ),
      this.ending,
      sleep(START_SECONDS * 1000, `It did not answer within ${START_SECONDS} seconds.`, { ref: false }),
    ]);
    if (complaint !== undefined) throw new Error(`${this.located.program} did not start. ${complaint}`);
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

  async stop(): Promise<void> {
    // It rejects if the client never started, or the server does not answer. The signals below cover both.
    await this.client.dispose(GRACE_MS).catch(() => undefined);
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      this.child.kill(signal);
      await Promise.race([this.ending, sleep(GRACE_MS, undefined, { ref: false })]);
    }
  }
}

function endingOf(child: ChildProcessWithoutNullStreams): Promise<string> {
  let said = "";
  child.stderr.on("data", (chunk) => (said = (said + String(chunk)).slice(-KEPT_CHARACTERS)));
  return new Promise((resolve) => {
    child.on("error", (error: NodeJS.ErrnoException) =>
      // We saw the file a moment ago, so what is missing is the program on its first line.
      resolve(error.code === "ENOENT" ? "Its Python is gone. Was its environment moved?" : error.message),
    );
    child.on("close", (code, signal) => {
      const lastLine = said.trim().split("\n").at(-1);
      resolve(`It ended with ${signal ?? `exit code ${code}`}${lastLine ? `: ${lastLine}` : "."}`);
    });
  });
}
