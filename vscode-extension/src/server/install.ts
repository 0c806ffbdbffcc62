// Decides which server to start, and installs the bundled wheel into a Python environment.

import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";

import { errorText } from "../shared/messages";
import {
  BUNDLED,
  childEnv,
  type HostEnvironment,
  onPath,
  programIn,
  serverFromEnvironment,
  serverFromSetting,
  type ServerLocation,
} from "./locate";

/** A marker file, written last so that a half-built environment is never used. */
const READY = "touba-ready";
export const SETTINGS_FILES = "**/touba.settings.json";
const MCP_RECORDS = "**/handlers/**/*.mcp.json";
const MAX_FILES_READ = 100;
const IS_MCP_RECORD = /"mcp_version"\s*:\s*"touba-/;
/** A value of `model`, or of an agent's ref in `agent_models`. */
const NAMES_A_MODEL = /"(model|agent:[^"]*)"\s*:\s*"[^"]/;
const PREFIX = "server-v1-";
const PYTHONS = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";
const PROBE_MS = 20_000;
/** How long an old environment is kept unused, since another window may still be running it. */
const UNUSED_MS = 14 * 24 * 3600 * 1000;

/** The optional libraries. They are large, so each is installed only once a project needs it. */
const EXTRAS = ["models", "mcp"] as const;
export type Extra = (typeof EXTRAS)[number];

export interface InstallProgress {
  step(message: string): void;
  line(text: string): void;
  signal: AbortSignal;
}

export class Bundle {
  private readonly wheel: string;
  private readonly prefix: string;

  constructor(
    extensionFolder: string,
    private readonly storage: string,
    readonly extras: Extra[],
  ) {
    const folder = path.join(extensionFolder, "server");
    this.wheel = path.join(folder, readdirSync(folder).find((name) => name.endsWith(".whl")) ?? "");
    const digest = createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
    this.prefix = `${PREFIX}${digest.slice(0, 12)}-`;
  }

  /** Whether the user has installed this or any other release before. */
  get wasInstalledBefore(): boolean {
    return this.finished(PREFIX).length > 0;
  }

  async server(): Promise<string | undefined> {
    // An environment breaks when the Python that made it is removed.
    const environment = this.finished(this.prefix).find(
      (one) => existsSync(programIn(one, "python")) && this.extras.every((extra) => hasExtra(one, extra)),
    );
    if (environment) await utimes(environment, new Date(), new Date());
    return environment && programIn(environment, "touba-lsp");
  }

  /** Whether a bundled server's program is in an environment that has all the extras. */
  isInstalledAs(program: string): boolean {
    return this.extras.every((extra) => hasExtra(path.dirname(path.dirname(program)), extra));
  }

  async install(host: HostEnvironment, progress: InstallProgress): Promise<void> {
    await mkdir(this.storage, { recursive: true });
    progress.step("Looking for Python…");
    const python = await this.python(host);
    // An environment cannot be moved, and two windows may install at once.
    const environment = await mkdtemp(path.join(this.storage, this.prefix + [...this.extras, ""].join("-")));
    try {
      progress.step("Creating an environment…");
      await this.run(python, ["-m", "venv", environment], host, progress);
      progress.step("Fetching its libraries…");
      const wanted = this.wheel + (this.extras.length ? `[${this.extras.join(",")}]` : "");
      // If the newest z3 has no wheel for this system, pip would otherwise compile it from its C++ source.
      const flags = ["--no-input", "--disable-pip-version-check", "--prefer-binary"];
      const pip = ["-m", "pip", "install", ...flags, wanted];
      await this.run(programIn(environment, "python"), pip, host, progress);
      await writeFile(path.join(environment, READY), "");
    } catch (error) {
      await remove(environment);
      throw error;
    }
    for (const other of this.environments(PREFIX)) {
      if (Date.now() - lastUsed(other) > UNUSED_MS) await remove(other);
    }
  }

  private environments(prefix: string): string[] {
    const names = existsSync(this.storage) ? readdirSync(this.storage) : [];
    return names.filter((name) => name.startsWith(prefix)).map((name) => path.join(this.storage, name));
  }

  /** The complete environments, newest first, so that installing again replaces a broken one. */
  private finished(prefix: string): string[] {
    const ready = this.environments(prefix).filter((one) => existsSync(path.join(one, READY)));
    return ready.sort((one, other) => lastUsed(other) - lastUsed(one));
  }

  private async python(host: HostEnvironment): Promise<string> {
    const options = { cwd: this.storage, env: childEnv(host), timeout: PROBE_MS };
    const passes = (program: string, code: string) =>
      promisify(execFile)(program, ["-I", "-c", code], options).then(Boolean, () => false);
    let problem = "It needs Python 3.11 or later, and there is none on the PATH.";
    for (const program of PYTHONS.flatMap((name) => onPath(name, host))) {
      if (!(await passes(program, IS_NEW_ENOUGH))) continue;
      if (await passes(program, "import ensurepip, venv")) return program;
      problem = `${program} cannot create environments. On Debian and Ubuntu, install python3-venv.`;
    }
    throw new Error(problem);
  }

  private async run(
    python: string,
    args: string[],
    host: HostEnvironment,
    progress: InstallProgress,
  ): Promise<void> {
    const options = { cwd: this.storage, env: childEnv(host), signal: progress.signal };
    const child = spawn(python, ["-I", ...args], options);
    let last = "";
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        progress.line(line);
        last = line.trim() || last;
        const fetched = /^Collecting ([\w.-]+)/.exec(line);
        if (fetched) progress.step(`Fetching ${fetched[1]}…`);
        if (line.startsWith("Installing collected")) progress.step("Unpacking…");
      });
    }
    const [code] = (await once(child, "close")) as [number | null];
    if (code !== 0) throw new Error(`${args[1]} failed: ${last}`);
  }
}

function hasExtra(environment: string, extra: Extra): boolean {
  return path.basename(environment).includes(`-${extra}-`);
}

function lastUsed(environment: string): number {
  return statSync(environment).mtimeMs;
}

function remove(folder: string): Promise<void> {
  // A process that was just told to stop may still write there.
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

export const BUNDLED_ORIGIN = "the extension's own storage";

export function hostEnvironment(): HostEnvironment {
  const folders = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
  return { folders, isTrusted: vscode.workspace.isTrusted, home: homedir(), variables: process.env };
}

export class ServerProvider {
  private readonly pythonChosen = new vscode.EventEmitter<unknown>();
  private pythonListener: vscode.Disposable | undefined;
  /** An extra stays here once it is needed, so that an edit never swaps the server back. */
  private readonly needed = new Set<Extra>();

  /** Fires when the user selects a Python, once a search has needed the slow Python extension. */
  readonly onDidChoosePython = this.pythonChosen.event;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    context.subscriptions.push(this.pythonChosen, { dispose: () => void this.pythonListener?.dispose() });
  }

  get bundle(): Bundle {
    const hasModels = Boolean(setting("model") || process.env.TOUBA_MODEL);
    return this.bundleWith(EXTRAS.filter((one) => this.needed.has(one) || (one === "models" && hasModels)));
  }

  private bundleWith(extras: Extra[]): Bundle {
    return new Bundle(this.context.extensionPath, this.context.globalStorageUri.fsPath, extras);
  }

  /** A key for all that `find` depends on, apart from the disk. */
  get searchKey(): string {
    return JSON.stringify([vscode.workspace.isTrusted, setting("serverPath")]);
  }

  async find(): Promise<ServerLocation | undefined> {
    const named = setting("serverPath");
    const host = hostEnvironment();
    const found =
      named !== BUNDLED &&
      (serverFromSetting(named, host) ?? (await serverFromEnvironment(host, () => this.chosenPython())));
    if (found) return found;
    await this.findNeededExtras();
    const program = await this.bundle.server();
    return program === undefined ? undefined : { program, origin: BUNDLED_ORIGIN };
  }

  /** An installed server that has only some of the needed extras, as many as possible, and those it lacks. */
  async bundledWithFewerExtras(): Promise<{ located: ServerLocation; lacking: Extra[] } | undefined> {
    const { extras } = this.bundle;
    for (const kept of [...extras.map((extra) => extras.filter((one) => one !== extra)), []]) {
      const program = await this.bundleWith(kept).server();
      const lacking = extras.filter((one) => !kept.includes(one));
      if (program !== undefined) return { located: { program, origin: BUNDLED_ORIGIN }, lacking };
    }
    return undefined;
  }

  need(extra: Extra): void {
    this.needed.add(extra);
  }

  /** Notes whether a project names a model, and whether one has tools from an MCP server. */
  async findNeededExtras(): Promise<void> {
    if (!this.needed.has("models") && (await anyFileMatches(SETTINGS_FILES, NAMES_A_MODEL)))
      this.need("models");
    if (!this.needed.has("mcp") && (await anyFileMatches(MCP_RECORDS, IS_MCP_RECORD))) this.need("mcp");
  }

  /** Installs the bundled server. It rejects with a `CancellationError` if the user stops it. */
  async install(): Promise<void> {
    const title = "Installing the Touba server";
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      const stopper = new AbortController();
      token.onCancellationRequested(() => stopper.abort());
      try {
        await this.bundle.install(hostEnvironment(), {
          step: (message) => progress.report({ message }),
          line: (text) => this.log.info(text),
          signal: stopper.signal,
        });
      } catch (error) {
        if (token.isCancellationRequested) throw new vscode.CancellationError();
        throw new Error(`The Touba server could not be installed. ${errorText(error)}`, { cause: error });
      }
    });
  }

  private async chosenPython(): Promise<string | undefined> {
    if (!vscode.extensions.getExtension(PVSC_EXTENSION_ID)) return undefined;
    try {
      const { environments } = await PythonExtension.api();
      this.pythonListener ??= environments.onDidChangeActiveEnvironmentPath((choice) =>
        this.pythonChosen.fire(choice),
      );
      return environments.getActiveEnvironmentPath(vscode.workspace.workspaceFolders?.[0]).path;
    } catch (error) {
      this.log.warn(`The Python extension did not name its environment: ${errorText(error)}`);
      return undefined;
    }
  }
}

async function anyFileMatches(glob: string, pattern: RegExp): Promise<boolean> {
  const files = await vscode.workspace.findFiles(glob, "**/node_modules/**", MAX_FILES_READ);
  const texts = await Promise.all(files.map((file) => readFile(file.fsPath, "utf8").catch(() => "")));
  return texts.some((text) => pattern.test(text));
}

function setting(name: string): string {
  const value = vscode.workspace.getConfiguration("touba").get(name);
  return typeof value === "string" ? value.trim() : "";
}
