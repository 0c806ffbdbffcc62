// The authority commands, and the list that shows their report. docs/reference/protocol.md describes the protocol.

import * as vscode from "vscode";

import { registerCommand } from "./shared/messages";
import type { Location, Position } from "./shared/protocol";
import type { Services } from "./shared/services";
import { sourceEditor, toRange, toWire } from "./shared/sources";

export interface AuthorityRequest {
  uri: string;
  ref?: string | null;
  position?: Position;
  changes?: boolean;
  against?: string;
}

export interface ReportRow {
  /** `text` and `note` may have code spans in backticks, and no other markup. */
  text: string;
  note: string;
  tone: string;
  location: Location | null;
  rows: ReportRow[];
}

export interface Report {
  title: string;
  notes: string[];
  /** The notes that say what is stale or missing. An older server sends none. */
  warnings?: string[];
  sections: ReportRow[];
}

const BUTTONS = {
  program: { iconPath: new vscode.ThemeIcon("list-tree"), tooltip: "Show the Whole Program" },
  file: { iconPath: new vscode.ThemeIcon("markdown"), tooltip: "Open as Markdown" },
};
const ICONS: Record<string, string> = {
  open: "unlock",
  guarded: "shield",
  approval: "person",
  agent: "hubot",
  bound: "dashboard",
  step: "arrow-small-right",
  gain: "diff-added",
  loss: "diff-removed",
  plain: "circle-small",
};
// A list has no levels of its own.
const INDENT = "$(blank) ";

type ButtonName = keyof typeof BUTTONS;

interface Item extends vscode.QuickPickItem {
  location?: Location | null;
}

/** Shows a report as a quick pick that previews each statement. Returns the button that closed it. */
export async function showReport(report: Report, offered: ButtonName[]): Promise<ButtonName | undefined> {
  const origin = vscode.window.activeTextEditor;
  const selection = origin?.selection;
  const list = vscode.window.createQuickPick<Item>();
  list.title = plain(report.title);
  list.placeholder = "Arrow keys show each statement. Type to filter.";
  list.matchOnDescription = true;
  list.buttons = offered.map((buttonName) => BUTTONS[buttonName]);
  list.items = itemsOf(report);

  let hasMoved = false;
  let previews: Thenable<unknown> = Promise.resolve();
  list.onDidChangeActive(([item]) => {
    // The first row becomes active by itself.
    if (item === list.items.find(({ kind }) => !kind) && !hasMoved) return;
    const location = item?.location;
    hasMoved ||= Boolean(location);
    if (location) previews = previews.then(() => open(location, origin, true).catch(() => undefined));
  });
  const chosen = await new Promise<ButtonName | Location | undefined>((resolve) => {
    list.onDidTriggerButton((button) =>
      resolve(offered.find((buttonName) => BUTTONS[buttonName] === button)),
    );
    list.onDidAccept(() => {
      const location = list.selectedItems[0]?.location;
      if (location) resolve(location);
    });
    list.onDidHide(() => resolve(undefined));
    list.show();
  });
  list.dispose();
  await previews;
  if (typeof chosen === "object") return void (await open(chosen, origin, false));
  if (hasMoved && origin)
    await vscode.window.showTextDocument(origin.document, { viewColumn: origin.viewColumn, selection });
  return chosen;
}

async function open({ uri, range }: Location, origin: vscode.TextEditor | undefined, isPreview: boolean) {
  // With the focus in a view, such as the map, a source must not cover that.
  const viewColumn = (origin ?? vscode.window.visibleTextEditors[0])?.viewColumn;
  const options = { viewColumn, preserveFocus: isPreview, preview: true, selection: toRange(range) };
  await vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
}

function itemsOf({ sections, notes, warnings = [] }: Report): Item[] {
  const rule = (label: string): Item => ({ label, kind: vscode.QuickPickItemKind.Separator });
  const heading = ({ text, location }: ReportRow): Item => ({ label: plain(text), location });
  return [
    // A row is one line, so its end would be cut off. `detail` gives it a second one.
    ...warnings.map((warning) => {
      const [, first = "", rest] = /^(.*?)[:.]\s(.*)$/s.exec(plain(warning)) ?? ["", plain(warning)];
      return { label: `$(warning) ${first}`, detail: rest?.replace(/^./, (letter) => letter.toUpperCase()) };
    }),
    ...sections.flatMap((section) =>
      sections.length > 1
        ? [rule(""), heading(section), ...section.rows.flatMap((row) => rowsOf(row, 1))]
        : section.rows.flatMap((row) => rowsOf(row, 0)),
    ),
    rule(""),
    ...notes
      .filter((note) => !warnings.includes(note))
      .map((note) => ({ label: "$(info)", description: plain(note) })),
  ];
}

function rowsOf({ text, note, tone, location, rows }: ReportRow, depth: number): Item[] {
  const file = location && vscode.Uri.parse(location.uri).path.split("/").at(-1);
  const where = location && `${file}:${location.range.start.line + 1}`;
  return [
    {
      label: `${INDENT.repeat(depth)}$(${ICONS[tone] ?? "blank"}) ${plain(text)}`,
      description: plain([note, where].filter(Boolean).join(" · ")),
      location,
    },
    ...rows.flatMap((row) => rowsOf(row, depth + 1)),
  ];
}

/** Strips backticks, and keeps a quick pick from drawing an author's `$(name)` as an icon. */
function plain(text: string): string {
  return text.replaceAll("`", "").replaceAll("$(", "$\u200b(");
}

const COMMAND = "touba.authority";

export function registerAuthority({ context, server }: Services): void {
  async function show(question: AuthorityRequest): Promise<void> {
    const report = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Analysing authority" },
      () => server.execute<Report>(COMMAND, { ...question, show: false }),
    );
    const pressed = await showReport(
      report,
      question.ref || question.position ? ["program", "file"] : ["file"],
    );
    if (pressed === "program") await show({ ...question, ref: undefined, position: undefined });
    else if (pressed === "file") await server.execute(COMMAND, { ...question, show: true });
  }

  server.intercept(COMMAND, show);
  registerCommand(context, "showAuthority", (uri?: unknown) => {
    const { document, selection } = sourceEditor(uri);
    return show({ uri: document.uri.toString(), position: toWire(selection.active) });
  });
  registerCommand(context, "compareAuthority", async (uri?: unknown) => {
    const { document } = sourceEditor(uri);
    const against = await vscode.window.showInputBox({
      title: "Compare Authority",
      prompt: "A branch, a tag or a commit",
      value: vscode.workspace.getConfiguration("touba").get<string>("authority.against") || "HEAD",
      validateInput: (text) => (text.trim() ? undefined : "Name a git ref, such as main."),
    });
    if (against) await show({ uri: document.uri.toString(), against: against.trim() });
  });
}
