// From F5, or an entry of a launch file, to a running adapter.

import path from "node:path";

import * as vscode from "vscode";

import type { Server } from "../server/server";
import { reasonOf, unlinked } from "../shared/messages";
import { sourceEditor } from "../shared/sources";
import { Interview } from "./interview";

export const TYPE = "touba";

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
      const configuration = { ...given, cwd, settings: { model, provider, approvalHost } };
      if (!ask || typeof given.program !== "string") return configuration;
      const uri = vscode.Uri.file(path.resolve(cwd ?? "", given.program)).toString();
      return { ...configuration, ...(await this.interview.about(uri, given, offersEveryEntry === true)) };
    });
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

/** If it threw, VS Code would offer to open a launch file, which is not what is wrong. */
async function orNothing(
  resolve: () => vscode.DebugConfiguration | Promise<vscode.DebugConfiguration>,
): Promise<vscode.DebugConfiguration | undefined> {
  try {
    return await resolve();
  } catch (error) {
    if (!(error instanceof vscode.CancellationError))
      void vscode.window.showErrorMessage(unlinked(reasonOf(error)));
    return undefined;
  }
}
