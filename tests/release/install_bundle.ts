// Installs an unpacked extension's server as the extension does, and prints the server's path or the error.

import { homedir } from "node:os";

import { Bundle, type Extra } from "../../vscode-extension/src/server/bundle";
import { findUv } from "../../vscode-extension/src/server/locate";

const [extension, storage, installer, ...extras] = process.argv.slice(2);
const host = { folders: [], isTrusted: true, home: homedir(), variables: process.env };
const bundle = new Bundle(extension, { storage, home: host.home }, extras as Extra[]);
const progress = { step() {}, line() {}, signal: new AbortController().signal };
bundle.install(host, installer === "uv" ? findUv(host) : undefined, progress).then(
  async () => console.log(await bundle.server()),
  (error) => {
    console.log(String(error));
    process.exitCode = 1;
  },
);
