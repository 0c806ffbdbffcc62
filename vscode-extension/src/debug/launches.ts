// From F5, or an entry of a launch file, to a running adapter.

import path from "node:path";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { showFailure } from "../shared/messages";
import { isSource, sourceEditor } from "../shared/sources";
import { Interview } from "./interview";
import { answered } from "./prompts";

export const TYPE = "touba";
const HOST_FILE = /\/touba\.[^/]*json$/;

export class Launches implements vscode.DebugConfigurationProvider, vscode.DebugAdapterDescriptorFactory {
  private readonly interview: Interview;

  constructor(private readonly server: Server) {
    this.interview = new Interview(server);
  }

  async start(source: vscode.TextDocument): Promise<void> {
    const folder = vscode.workspace.getWorkspaceFolder(source.uri);
    await vscode.debug.startDebugging(folder, { ...configurationFor(source), offersEveryEntry: true });
  }

  /** With no launch file, VS Code passes a configuration with no request. */
  resolveDebugConfiguration(_: unknown, given: vscode.DebugConfiguration) {
    return orNothing(() =>
      given.request ? given : { ...given, ...configurationFor(sourceEditor().document) },
    );
  }

  resolveDebugConfigurationWithSubstitutedVariables(
    folder: vscode.WorkspaceFolder | undefined,
    { ask, offersEveryEntry, ...given }: vscode.DebugConfiguration,
  ) {
    return orNothing(async () => {
      const { model, provider, approvalHost } = vscode.workspace.getConfiguration("touba") as Record<
        string,
        unknown
      >;
      const cwd = typeof given.cwd === "string" ? given.cwd : folder?.uri.fsPath;
      const configuration = {
        ...given,
        cwd,
        settings: { model, provider, approvalHost },
        confirmRestart: true,
      };
      if (typeof given.program !== "string") return configuration;
      const uri = programOf(configuration);
      await offerToSaveProgram();
      if (ask)
        return { ...configuration, ...(await this.interview.about(uri, given, offersEveryEntry === true)) };
      if (!given.rehearse) await this.interview.confirm(uri, given);
      return configuration;
    });
  }

  /** A restart is a new real run, so the adapter waits until the same questions have been asked. */
  async confirmRestart(session: vscode.DebugSession): Promise<void> {
    try {
      await offerToSaveProgram();
      await this.interview.confirm(programOf(session.configuration), session.configuration);
    } catch (error) {
      await vscode.debug.stopDebugging(session);
      throw error;
    }
    await session.customRequest("touba/confirmRestart");
  }

  async createDebugAdapterDescriptor(session: vscode.DebugSession): Promise<vscode.DebugAdapterExecutable> {
    if (!vscode.workspace.isTrusted) throw new Error("Nothing runs in a workspace that is not trusted.");
    const cwd = session.workspaceFolder?.uri.fsPath;
    return new vscode.DebugAdapterExecutable(await this.server.program(), ["dap"], { cwd });
  }
}

function configurationFor({ uri }: vscode.TextDocument): vscode.DebugConfiguration {
  if (uri.scheme !== "file") throw new Error("Save the source as a .tb file before you debug it.");
  return { type: TYPE, request: "launch", name: path.basename(uri.fsPath), program: uri.fsPath, ask: true };
}

function programOf({ cwd, program }: Record<string, unknown>): string {
  return vscode.Uri.file(path.resolve(typeof cwd === "string" ? cwd : "", String(program))).toString();
}

/** The adapter reads the disk. VS Code has saved every file by now, unless `debug.saveBeforeStart` is off. */
async function offerToSaveProgram(): Promise<void> {
  const unsaved = vscode.workspace.textDocuments.filter(
    (one) => one.isDirty && one.uri.scheme === "file" && (isSource(one) || HOST_FILE.test(one.uri.path)),
  );
  if (!unsaved.length) return;
  const names = unsaved.map(({ uri }) => vscode.workspace.asRelativePath(uri)).join("\n");
  const options = { modal: true, detail: `It reads the saved text, without your edits, of:\n${names}` };
  const [save, go] = ["Save and Debug", "Use the Saved Files"];
  const question = vscode.window.showWarningMessage(
    "The debugger cannot see unsaved changes.",
    options,
    save,
    go,
  );
  if ((await answered(question)) === go) return;
  for (const document of unsaved) {
    if (!(await document.save()) && document.isDirty)
      throw new Error(
        `${vscode.workspace.asRelativePath(document.uri)} was not saved, so nothing was started.`,
      );
  }
}

/** If it threw, VS Code would offer to open a launch file, which is not what is wrong. */
async function orNothing(
  resolve: () => vscode.DebugConfiguration | Promise<vscode.DebugConfiguration>,
): Promise<vscode.DebugConfiguration | undefined> {
  try {
    return await resolve();
  } catch (error) {
    showFailure(error);
    return undefined;
  }
}
