// The server's results and coverage in the terms of VS Code's testing API.

import * as vscode from "vscode";

import { toRange } from "../shared/sources";
import type { Location } from "../shared/wire";
import type { CoveredFile, Failure, Result } from "./replies";

const details = new WeakMap<vscode.FileCoverage, vscode.StatementCoverage[]>();

export function report(run: vscode.TestRun, item: vscode.TestItem, result: Result): void {
  const { state, failures, milliseconds } = result;
  run.appendOutput(printed(`${item.label}: ${state}`), undefined, item);
  for (const { message, statement } of failures) {
    // With a location, it also stands beside the statement.
    run.appendOutput(printed(`  ${message}`), statement ? toLocation(statement) : undefined, item);
  }
  if (state === "passed") run.passed(item, milliseconds);
  else run[state](item, failures.map(messageOf), milliseconds);
}

function messageOf({ message, location, statement, expected, actual }: Failure): vscode.TestMessage {
  const file = statement && vscode.workspace.asRelativePath(vscode.Uri.parse(statement.uri));
  // A string, unlike Markdown, is shown as it is.
  const text = statement ? `${message}\nAt ${file}:${statement.range.start.line + 1}` : message;
  const hasValues = expected !== undefined && actual !== undefined;
  const shown = hasValues ? vscode.TestMessage.diff(text, expected, actual) : new vscode.TestMessage(text);
  shown.location = toLocation(location);
  return shown;
}

/** The output is a terminal, which a run's values must not steer. */
function printed(line: string): string {
  return `${line.replace(/\p{Cc}/gu, " ")}\r\n`;
}

function toLocation({ uri, range }: Location): vscode.Location {
  return new vscode.Location(vscode.Uri.parse(uri), toRange(range));
}

export function coverageOf({ uri, statements }: CoveredFile): vscode.FileCoverage {
  const covered = statements.map(({ range, count, branches }) => {
    const ways = branches.map((branch) => new vscode.BranchCoverage(branch.count, undefined, branch.label));
    return new vscode.StatementCoverage(count, toRange(range), ways);
  });
  const file = vscode.FileCoverage.fromDetails(vscode.Uri.parse(uri), covered);
  details.set(file, covered);
  return file;
}

export function detailsOf(file: vscode.FileCoverage): vscode.StatementCoverage[] {
  return details.get(file) ?? [];
}
