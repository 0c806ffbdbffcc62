// A preview's URI says all that it shows, so that nothing else need be kept to open it again.

import { posix } from "node:path";

import * as vscode from "vscode";

export const SCHEME = "touba-air";

export interface Subject {
  source: vscode.Uri;
  /** Of a declaration. Without it, the whole program is meant. */
  name?: string;
}

export function addressOf({ source, name }: Subject): vscode.Uri {
  const { dir, base, name: stem } = posix.parse(source.path);
  // A peek's title shows the last part of the path, and then the rest.
  const path = name ? `/${base}/${name}.air.json` : posix.join("/", dir, `${stem}.air.json`);
  const query = new URLSearchParams({ source: source.toString(), ...(name && { name }) });
  return vscode.Uri.from({ scheme: SCHEME, path, query: query.toString() });
}

export function subjectOf(address: vscode.Uri): Subject {
  const query = new URLSearchParams(address.query);
  return { source: vscode.Uri.parse(query.get("source") ?? "", true), name: query.get("name") ?? undefined };
}
