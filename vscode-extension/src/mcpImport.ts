// The dialogue that imports the tools of an MCP server. The language server lists them and writes the files.

import * as vscode from "vscode";

import type { Server } from "./server/server";
import {
  errorText,
  escapeIcons,
  escapeLinks,
  FixableError,
  registerCommand,
  requireAnswer,
} from "./shared/messages";
import type { Services } from "./shared/services";

const LIST = "touba.mcpTools";
const IMPORT = "touba.importMcp";
const TITLE = "Import Tools from an MCP Server";
const MODULE_NAME = /^[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)+$/;
const SECRET = /^([\w-]+=)?[A-Z][A-Z0-9_]*$/;
const IS_URL = /^https?:\/\//i;

/** With no `server`, it is the one that the module was imported from. */
interface Source {
  uri: string;
  module: string;
  server?: string;
  secrets?: string[];
}

interface Tool {
  name: string;
  wireName: string;
  description: string;
  hints: string[];
  /** It is imported whatever is chosen, because the last import says so. */
  isIncluded: boolean;
  isReadOnly: boolean;
  suggestsReadOnly: boolean;
  /** The rights that it requires and its binding lacks, in words. */
  lacks: string;
}

interface Listing {
  listing: string;
  tools: Tool[];
  skipped: { wireName: string; reason: string }[];
  /** How the server differs from the last import. */
  changes: string[];
  warnings: string[];
}

interface Imported {
  source: string;
  message: string;
}

type Row = vscode.QuickPickItem & { tool?: Tool };

export function registerMcpImport({ context, server }: Services): void {
  // What was typed is offered again until it has been imported.
  let typed: Partial<Source> = {};
  registerCommand(context, "importMcp", async () => {
    requireTrust();
    const source = await askForSource((await projectPlace()).toString(), typed);
    try {
      await importFrom(server, source);
    } catch (error) {
      if (error instanceof vscode.CancellationError || error instanceof FixableError) throw error;
      throw new FixableError(errorText(error), { "Try Again": "toubaLsp.importMcp" });
    }
    typed = {};
  });
  server.intercept(IMPORT, ({ uri, module }: Source) => importFrom(server, { uri, module }));
}

function requireTrust(): void {
  if (!vscode.workspace.isTrusted) throw new Error("Nothing runs in a workspace that is not trusted.");
}

/** A file or a folder of the project to import into. */
async function projectPlace(): Promise<vscode.Uri> {
  const active = vscode.window.activeTextEditor?.document.uri;
  if (active?.scheme === "file" && vscode.workspace.getWorkspaceFolder(active)) return active;
  const [first, ...others] = vscode.workspace.workspaceFolders ?? [];
  if (!first) throw new Error("Open the folder of a Touba project first.");
  if (!others.length) return first.uri;
  const placeHolder = "The project to import the tools into";
  return (await requireAnswer(vscode.window.showWorkspaceFolderPick({ placeHolder }))).uri;
}

/** Asks for the server, its secrets and the module, and notes each answer in `typed`. */
async function askForSource(uri: string, typed: Partial<Source>): Promise<Source> {
  const ask = async (options: vscode.InputBoxOptions) =>
    (
      await requireAnswer(vscode.window.showInputBox({ title: TITLE, ignoreFocusOut: true, ...options }))
    ).trim();
  const server = (typed.server = await ask({
    prompt:
      "The command that starts the server, or its URL. The command will be run in the project's folder.",
    placeHolder: "uvx mcp-server-time, or https://example.com/mcp",
    value: typed.server,
    validateInput: (text) => (text.trim() ? undefined : "Give a command or a URL."),
  }));
  const handles = await ask({
    prompt: IS_URL.test(server)
      ? "The handles of its secrets, if any: HANDLE for a bearer token, or Header=HANDLE."
      : "The handles of its secrets, if any: HANDLE sets the variable of that name, or write VARIABLE=HANDLE.",
    placeHolder: "None",
    value: typed.secrets?.join(" "),
    validateInput: (text) =>
      words(text).every((word) => SECRET.test(word))
        ? undefined
        : "A handle is a name in capitals, such as API_TOKEN, and not the value. Store that with: touba secret set API_TOKEN",
  });
  const secrets = (typed.secrets = words(handles));
  const module = (typed.module = await ask({
    prompt: "The module that will declare the tools.",
    placeHolder: "tools.time",
    value: typed.module,
    validateInput: (text) =>
      MODULE_NAME.test(text.trim())
        ? undefined
        : "A module's name is two or more lowercase words joined by dots, such as tools.time.",
  }));
  return { uri, module, server, secrets };
}

function words(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

async function importFrom(server: Server, source: Source): Promise<void> {
  requireTrust();
  server.provider.need("mcp");
  await server.addNeededExtras();
  const listed = await list(server, source);
  const tools = await pickTools(listed);
  const granted = await askToGrant(tools.filter(({ lacks }) => lacks));
  const readOnly = await pickReadOnly(tools.filter((tool) => tool.suggestsReadOnly && !tool.isReadOnly));
  const imported = await server.execute<Imported>(IMPORT, {
    uri: source.uri,
    module: source.module,
    listing: listed.listing,
    tools: wireNames(tools),
    readOnly: wireNames(readOnly),
    grant: wireNames(granted),
    // The list of tools has said which of the author's lines become comments.
    force: true,
  });
  await vscode.window.showTextDocument(vscode.Uri.parse(imported.source), { preview: false });
  void vscode.window.showInformationMessage(escapeLinks(imported.message));
}

function wireNames(tools: Tool[]): string[] {
  return tools.map(({ wireName }) => wireName);
}

function list(server: Server, source: Source): Thenable<Listing> {
  const title = "Asking the MCP server for its tools";
  const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, async (_, token) => {
    const listed = await server.execute<Listing>(LIST, source, token).catch((error: unknown) => {
      if (!token.isCancellationRequested) throw error;
    });
    if (!listed || token.isCancellationRequested) throw new vscode.CancellationError();
    return listed;
  });
}

function toolRow(tool: Tool, picked: boolean): Row {
  return {
    tool,
    picked,
    label: tool.name,
    description: escapeIcons([tool.wireName, ...tool.hints].join(" · ")),
    detail: escapeIcons(tool.description),
  };
}

function section(label: string, rows: Row[]): Row[] {
  return rows.length ? [{ label, kind: vscode.QuickPickItemKind.Separator }, ...rows] : [];
}

/** A tool that is included already stays so. The rows that only inform cannot be ticked. */
async function pickTools({ tools, skipped, changes, warnings }: Listing): Promise<Tool[]> {
  const isFirst = !tools.some(({ isIncluded }) => isIncluded);
  const rows = [
    ...section(
      "warnings",
      warnings.map((warning) => ({ label: "$(warning) Warning", detail: escapeIcons(warning) })),
    ),
    ...section(
      "changed since the last import",
      changes.map((change) => ({ label: "$(diff) Changed", detail: escapeIcons(change) })),
    ),
    ...section(
      "tools",
      tools.map((tool) => toolRow(tool, isFirst || tool.isIncluded)),
    ),
    ...section(
      "cannot be imported",
      skipped.map(({ wireName, reason }) => ({
        label: `$(circle-slash) ${escapeIcons(wireName)}`,
        detail: escapeIcons(reason),
      })),
    ),
  ];
  const placeholder = isFirst
    ? "Choose the tools to import"
    : "Choose more tools to import. Those that are ticked already stay";
  const chosen = await pickMany(rows, placeholder, (row, isTicked) =>
    row.tool ? isTicked || row.tool.isIncluded : false,
  );
  if (!chosen.length) throw new Error("No tool was chosen, so nothing was imported.");
  return chosen;
}

/** Shows rows with tick boxes. `ticks` has the last word on each. */
function pickMany(
  rows: Row[],
  placeholder: string,
  ticks: (row: Row, isTicked: boolean) => boolean = (_, isTicked) => isTicked,
): Promise<Tool[]> {
  const picker = vscode.window.createQuickPick<Row>();
  Object.assign(picker, { title: TITLE, placeholder, items: rows, canSelectMany: true });
  Object.assign(picker, { ignoreFocusOut: true, matchOnDescription: true });
  picker.selectedItems = rows.filter(({ picked }) => picked);
  const allowed = () => rows.filter((row) => ticks(row, picker.selectedItems.includes(row)));
  return new Promise((resolve, reject) => {
    picker.onDidChangeSelection((ticked) => {
      const wanted = allowed();
      const isRight = wanted.length === ticked.length && wanted.every((row) => ticked.includes(row));
      if (!isRight) picker.selectedItems = wanted;
    });
    picker.onDidAccept(() => {
      resolve(allowed().flatMap(({ tool }) => tool ?? []));
      picker.hide();
    });
    picker.onDidHide(() => {
      reject(new vscode.CancellationError());
      picker.dispose();
    });
    picker.show();
  });
}

/** The first row grants nothing, so that Enter alone never does. */
async function askToGrant(tools: Tool[]): Promise<Tool[]> {
  if (!tools.length) return [];
  // One row for each set of rights, since a row has one line and no right may be cut off unseen.
  const rights = [...new Set(tools.map(({ lacks }) => lacks))].map((lacks) => {
    const granted = tools.filter((tool) => tool.lacks === lacks);
    const label = granted.length === 1 ? "Grant to 1 tool" : `Grant to ${granted.length} tools`;
    const description = granted.map(({ name }) => name).join(", ");
    return { label, description, detail: escapeIcons(lacks), granted };
  });
  const choices = [
    { label: "Grant nothing yet", detail: "A call fails until its binding has the grants.", granted: [] },
    ...rights,
  ];
  const options = { title: TITLE, placeHolder: "Grant the tools their rights?", ignoreFocusOut: true };
  return (await requireAnswer(vscode.window.showQuickPick(choices, options))).granted;
}

/** A hint is only the server's word, so none is ticked. */
async function pickReadOnly(suggested: Tool[]): Promise<Tool[]> {
  if (!suggested.length) return [];
  const placeholder = "Tick the tools that you know change nothing";
  const rows = suggested.map((tool) => toolRow(tool, false));
  return pickMany(section("a read-only call is sent again after a crash", rows), placeholder);
}
