import { randomUUID } from "node:crypto";

import * as vscode from "vscode";

/** Starts `webviews/<name>/main.tsx`. The page can load our own files and nothing else. */
export function loadPage(webview: vscode.Webview, context: vscode.ExtensionContext, name: string): void {
  const folder = vscode.Uri.joinPath(context.extensionUri, "webviews");
  const address = (suffix: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(folder, name + suffix)).toString();
  const nonce = randomUUID();
  const policy = [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
  ];
  webview.options = { enableScripts: true, localResourceRoots: [folder] };
  webview.html = `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <link rel="stylesheet" href="${address(".css")}">
  </head>
  <body><script nonce="${nonce}" src="${address(".js")}"></script></body>
</html>`;
}
