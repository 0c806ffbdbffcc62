// Decides which server to start, and installs the bundled one.

import { homedir } from "node:os";

import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";

import { reasonOf } from "../shared/messages";
import { Bundle } from "./bundle";
import { BUNDLED, type Located, serverFromEnvironment, serverFromSetting, type Surroundings } from "./locate";

export const BUNDLED_ORIGIN = "the extension's own storage";

export function surroundings(): Surroundings {
  const folders = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
  return { folders, isTrusted: vscode.workspace.isTrusted, home: homedir(), variables: process.env };
}

export class Supply {
  private readonly pythonChosen = new vscode.EventEmitter<unknown>();
  private pythonListener: vscode.Disposable | undefined;

  /** Only once a search has come as far as the Python extension, which is slow to start. */
  readonly onDidChoosePython = this.pythonChosen.event;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    context.subscriptions.push(this.pythonChosen, { dispose: () => void this.pythonListener?.dispose() });
  }

  get bundle(): Bundle {
    const hasModels = Boolean(setting("model") || process.env.TOUBA_MODEL);
    return new Bundle(this.context.extensionPath, this.context.globalStorageUri.fsPath, hasModels);
  }

  /** What `find` goes by, apart from the disk. */
  get circumstances(): string {
    return JSON.stringify([vscode.workspace.isTrusted, setting("serverPath")]);
  }

  async find(): Promise<Located | undefined> {
    const named = setting("serverPath");
    const around = surroundings();
    const found =
      named !== BUNDLED &&
      (serverFromSetting(named, around) ?? (await serverFromEnvironment(around, () => this.chosenPython())));
    if (found) return found;
    const program = await this.bundle.server();
    return program === undefined ? undefined : { program, origin: BUNDLED_ORIGIN };
  }

  /** It rejects with a `CancellationError` if the user stops it. */
  async install(): Promise<void> {
    const title = "Installing the Touba server";
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      const stopper = new AbortController();
      token.onCancellationRequested(() => stopper.abort());
      try {
        await this.bundle.install(surroundings(), {
          step: (message) => progress.report({ message }),
          line: (text) => this.log.info(text),
          signal: stopper.signal,
        });
      } catch (error) {
        if (token.isCancellationRequested) throw new vscode.CancellationError();
        throw new Error(`The Touba server could not be installed. ${reasonOf(error)}`, { cause: error });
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
      this.log.warn(`The Python extension did not name its environment: ${reasonOf(error)}`);
      return undefined;
    }
  }
}

function setting(name: string): string {
  const value = vscode.workspace.getConfiguration("touba").get(name);
  return typeof value === "string" ? value.trim() : "";
}
