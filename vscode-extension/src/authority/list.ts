// A report as a list. Moving through it shows each statement, as "Go to Symbol" does.

import * as vscode from "vscode";

import { toRange } from "../shared/sources";
import type { Location } from "../shared/wire";
import type { Report, Row } from "./wire";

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

type Wish = keyof typeof BUTTONS;

interface Item extends vscode.QuickPickItem {
  location?: Location | null;
}

/** Resolves with the button that closed it, if one did. */
export async function browse(report: Report, offered: Wish[]): Promise<Wish | undefined> {
  const origin = vscode.window.activeTextEditor;
  const selection = origin?.selection;
  const list = vscode.window.createQuickPick<Item>();
  list.title = plain(report.title);
  list.placeholder = "Arrow keys show each statement. Type to filter.";
  list.matchOnDescription = true;
  list.buttons = offered.map((wish) => BUTTONS[wish]);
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
  const chosen = await new Promise<Wish | Location | undefined>((resolve) => {
    list.onDidTriggerButton((button) => resolve(offered.find((wish) => BUTTONS[wish] === button)));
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
  const heading = ({ text, location }: Row): Item => ({ label: plain(text), location });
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

function rowsOf({ text, note, tone, location, rows }: Row, depth: number): Item[] {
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

/** A list would draw an author's `$(name)` as an icon. */
function plain(text: string): string {
  return text.replaceAll("`", "").replaceAll("$(", "$\u200b(");
}
