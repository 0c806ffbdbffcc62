// Starts the debug adapter from F5 or a launch file, and prompts for whatever has more than one answer.

import path from "node:path";

import * as vscode from "vscode";

import { confirmRealRun } from "../run/preflight";
import type { Setup } from "../run/serverProtocol";
import type { Server } from "../server/server";
import { errorText, escapeIcons, escapeLinks, requireAnswer, showFailure } from "../shared/messages";
import { ENTRY_KINDS, kindOf, nameOf } from "../shared/refs";
import { isSource, sourceEditor } from "../shared/sources";

type Values = Record<string, unknown>;

interface Entry {
  ref: string;
  parameters: string[];
}

interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  $defs?: object;
}

interface Form extends Pick<Setup, "unsaved" | "lacks"> {
  entry: string;
  schema: Schema;
  values: Values;
  tools: string[];
  agents: string[];
  externalWrites: string[];
  setupId: string;
}

function formArguments(uri: string, launch: Values): Values {
  const { entry, manifest, secrets, provider, model, approvalHost } = launch;
  return { uri, entry, manifest, secrets, provider, model, approvalHost };
}

export class LaunchPrompts {
  /** For each file, the entry that was last launched. It only comes first in the list. */
  private readonly lastEntries = new Map<string, string>();
  // Only in memory, since inputs may hold a secret.
  private readonly lastValues = new Map<string, Values>();

  constructor(private readonly server: Server) {}

  /** Prompts for the launch keys that `given` lacks, and returns them. */
  async askForMissingKeys(uri: string, given: Values, offersEveryEntry: boolean): Promise<Values> {
    const entry = given.entry ?? (await this.entry(uri, offersEveryEntry));
    const key = `${uri} ${JSON.stringify(entry)}`;
    const asked = formArguments(uri, { ...given, entry });
    const inputs = this.lastValues.get(key);
    const isTrigger = typeof entry === "string" && kindOf(entry) === "trigger";
    const last = isTrigger ? { event: inputs } : { inputs };
    const form = await this.server.execute<Form>("touba.runForm", { ...asked, ...last, rehearse: true });
    const mode = given.rehearse === undefined ? await this.mode(asked, form) : {};
    if (!(given.rehearse ?? mode.rehearse)) await this.confirm(uri, { ...given, entry });
    const values = (given.inputs ?? given.event) ? undefined : await this.values(form);
    this.lastEntries.set(uri, form.entry);
    if (!values) return { entry, ...mode };
    this.lastValues.set(key, values);
    return { entry, ...mode, [kindOf(form.entry) === "trigger" ? "event" : "inputs"]: values };
  }

  /** Warns of unsaved files and missing requirements, and throws if the user then declines. */
  async confirm(uri: string, launch: Values): Promise<void> {
    const asked = { ...formArguments(uri, launch), event: launch.event };
    await confirmRealRun(
      (unsaved) => this.server.execute<Form>("touba.runForm", { ...asked, unsaved }),
      "Debug",
    );
  }

  private async entry(uri: string, offersEveryEntry: boolean): Promise<string> {
    const { entries } = await this.server.execute<{ entries: Entry[] }>("touba.entries", { uri });
    const strategies = entries.filter(({ ref }) => kindOf(ref) === "strategy");
    const last = entries.find(({ ref }) => ref === this.lastEntries.get(uri));
    const [only, second] = strategies.length === 1 && !offersEveryEntry ? strategies : entries;
    if (!only) throw new Error("This file has no strategy, skill, function, tool or trigger to debug.");
    if (!second) return only.ref;
    const rank = (one: Entry) => (one === last ? -1 : ENTRY_KINDS.indexOf(kindOf(one.ref)));
    const items = entries
      .toSorted((one, other) => rank(one) - rank(other))
      .map(({ ref, parameters }) => ({
        ref,
        label: nameOf(ref),
        description: kindOf(ref) + (parameters.length ? ` of ${parameters.join(", ")}` : ""),
      }));
    const options = { placeHolder: "Where should it start?", ignoreFocusOut: true };
    return (await requireAnswer(vscode.window.showQuickPick(items, options))).ref;
  }

  private async mode(asked: Values, { entry, tools, agents }: Form): Promise<Values> {
    if (!tools.length && !agents.length && kindOf(entry) !== "trigger") return {};
    const real = await this.server.execute<Form>("touba.runForm", asked).catch(errorText);
    const rehearsal = {
      label: "Rehearse",
      detail: "You play the tools and the model. Nothing real is called.",
      description: typeof real === "string" ? escapeIcons(real) : "",
      keys: { rehearse: true },
    };
    const items: (vscode.QuickPickItem & { keys: Values })[] = [rehearsal];
    if (typeof real !== "string") {
      const writes = real.externalWrites.map(nameOf).join(", ");
      const detail = writes
        ? `$(warning) It can write to the outside, through ${writes}.`
        : "It calls real handlers.";
      const description = escapeIcons(real.lacks.map(({ text }) => text).join(" "));
      items.push({ label: "Run for Real", description, detail, keys: { setupId: real.setupId } });
    }
    const options = { placeHolder: `How should ${nameOf(entry)} run?`, ignoreFocusOut: true };
    return (await requireAnswer(vscode.window.showQuickPick(items, options))).keys;
  }

  private async values({ entry, schema, values }: Form): Promise<Values> {
    const filled: [string, unknown][] = [];
    for (const [name, value] of Object.entries(values)) {
      const own = { ...schema.properties?.[name], $defs: schema.$defs ?? {} };
      const isText = typeof value === "string";
      const json = (typed: string) => (isText ? JSON.stringify(typed) : typed);
      const options = {
        title: `${nameOf(entry)}: ${name} (${filled.length + 1} of ${Object.keys(values).length})`,
        prompt: isText ? "As plain text." : "As JSON.",
        ignoreFocusOut: true,
        validateInput: (typed: string) => this.validate(name, json(typed), own),
      };
      let typed = isText ? value : JSON.stringify(value);
      // Enter can overtake the check of the last key, and `JSON.parse` would let a repeated key through.
      do typed = await requireAnswer(vscode.window.showInputBox({ ...options, value: typed }));
      while (await options.validateInput(typed));
      filled.push([name, JSON.parse(json(typed))]);
    }
    return Object.fromEntries(filled);
  }

  private async validate(name: string, text: string, schema: Schema): Promise<string | undefined> {
    type Verdict = { misfits: { path: (string | number)[]; complaint: string }[] };
    const [wrong] = (await this.server.execute<Verdict>("touba.checkValue", { uri: "", text, schema }))
      .misfits;
    return wrong && escapeLinks(`${[name, ...wrong.path].join(".")} ${wrong.complaint}.`);
  }
}

export const TYPE = "touba";
const HOST_FILE = /\/touba\.[^/]*json$/;

export class Launcher implements vscode.DebugConfigurationProvider, vscode.DebugAdapterDescriptorFactory {
  private readonly prompts: LaunchPrompts;

  constructor(private readonly server: Server) {
    this.prompts = new LaunchPrompts(server);
  }

  async start(source: vscode.TextDocument): Promise<void> {
    const folder = vscode.workspace.getWorkspaceFolder(source.uri);
    await vscode.debug.startDebugging(folder, { ...configurationFor(source), offersEveryEntry: true });
  }

  /** Fills in the empty configuration that VS Code passes when there is no launch file. */
  resolveDebugConfiguration(_: unknown, given: vscode.DebugConfiguration) {
    return showingErrors(() =>
      given.request ? given : { ...given, ...configurationFor(sourceEditor().document) },
    );
  }

  resolveDebugConfigurationWithSubstitutedVariables(
    folder: vscode.WorkspaceFolder | undefined,
    { ask, offersEveryEntry, ...given }: vscode.DebugConfiguration,
  ) {
    return showingErrors(async () => {
      const { model, provider, approvalHost, showTracebacks } = vscode.workspace.getConfiguration(
        "touba",
      ) as Record<string, unknown>;
      const cwd = typeof given.cwd === "string" ? given.cwd : folder?.uri.fsPath;
      const configuration = {
        ...given,
        cwd,
        settings: { model, provider, approvalHost, showTracebacks },
        confirmRestart: true,
      };
      if (typeof given.scenario === "string") {
        await offerToSaveProgram();
        return configuration;
      }
      if (typeof given.program !== "string") return configuration;
      const uri = programOf(configuration);
      await offerToSaveProgram();
      if (ask)
        return {
          ...configuration,
          ...(await this.prompts.askForMissingKeys(uri, given, offersEveryEntry === true)),
        };
      if (!given.rehearse) await this.prompts.confirm(uri, given);
      return configuration;
    });
  }

  /** Repeats the launch's confirmations while the adapter waits, since a restart is a new real run. */
  async confirmRestart(session: vscode.DebugSession): Promise<void> {
    try {
      await offerToSaveProgram();
      await this.prompts.confirm(programOf(session.configuration), session.configuration);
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

/**
 * Offers to save files, which the adapter reads from disk. Needed if `debug.saveBeforeStart` is off.
 * With `isRequired`, the only other choice is to cancel.
 */
export async function offerToSaveProgram({ isRequired = false } = {}): Promise<void> {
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
    ...(isRequired ? [save] : [save, go]),
  );
  if ((await requireAnswer(question)) === go) return;
  for (const document of unsaved) {
    if (!(await document.save()) && document.isDirty)
      throw new Error(
        `${vscode.workspace.asRelativePath(document.uri)} was not saved, so nothing was started.`,
      );
  }
}

/** Shows an error itself. If it were thrown, VS Code would wrongly offer to open a launch file. */
async function showingErrors(
  resolve: () => vscode.DebugConfiguration | Promise<vscode.DebugConfiguration>,
): Promise<vscode.DebugConfiguration | undefined> {
  try {
    return await resolve();
  } catch (error) {
    showFailure(error);
    return undefined;
  }
}
