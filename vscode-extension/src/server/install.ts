// Decides which server to start, and which extras the bundled one is installed with.

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";

import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";

import { errorText } from "../shared/messages";
import { Bundle, type Extra, EXTRAS } from "./bundle";
import {
  BUNDLED,
  findUv,
  type HostEnvironment,
  serverFromEnvironment,
  serverFromSetting,
  type ServerLocation,
} from "./locate";

export const SETTINGS_FILES = "**/touba.settings.json";
const MCP_RECORDS = "**/handlers/**/*.mcp.json";
const MAX_FILES_READ = 100;
const IS_MCP_RECORD = /"mcp_version"\s*:\s*"touba-/;
/** A value of `model`, or of an agent's ref in `agent_models`. */
const NAMES_A_MODEL = /"(model|agent:[^"]*)"\s*:\s*"[^"]/;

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
    return new Bundle(
      this.context.extensionPath,
      { storage: this.context.globalStorageUri.fsPath, home: homedir() },
      extras,
    );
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
        const host = hostEnvironment();
        const mayUseUv = vscode.workspace.getConfiguration("touba").get("installWithUv") !== false;
        await this.bundle.install(host, mayUseUv ? findUv(host) : undefined, {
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
