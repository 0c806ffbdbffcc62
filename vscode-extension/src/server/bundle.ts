// The server's wheel, which the extension carries, and the Python environments made from it.

import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm, utimes, writeFile } from "node:fs/promises";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { onPath, programIn, type Surroundings, variablesFor } from "./locate";

/** Written last, so that an environment that was left half made is never used. */
const READY = "touba-ready";
const PREFIX = "server-v1-";
const PYTHONS = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";
const PROBE_MS = 20_000;
/** Another window may still run an older server, so one goes only when it has long been unused. */
const UNUSED_MS = 14 * 24 * 3600 * 1000;

export interface Watcher {
  step(message: string): void;
  line(text: string): void;
  signal: AbortSignal;
}

export class Bundle {
  private readonly wheel: string;
  private readonly prefix: string;

  /** With `hasModels`, it takes in the libraries for language models, which are large. */
  constructor(
    extensionFolder: string,
    private readonly storage: string,
    private readonly hasModels: boolean,
  ) {
    const folder = path.join(extensionFolder, "server");
    this.wheel = path.join(folder, readdirSync(folder).find((name) => name.endsWith(".whl")) ?? "");
    const digest = createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
    this.prefix = `${PREFIX}${digest.slice(0, 12)}-${hasModels ? "models-" : ""}`;
  }

  /** Whether the user has installed this or any other release before. */
  get wasAgreedTo(): boolean {
    return this.finished(PREFIX).length > 0;
  }

  async server(): Promise<string | undefined> {
    // An environment breaks when the Python that made it is removed.
    const environment = this.finished(this.prefix).find((one) => existsSync(programIn(one, "python")));
    if (environment) await utimes(environment, new Date(), new Date());
    return environment && programIn(environment, "touba-lsp");
  }

  async install(around: Surroundings, watcher: Watcher): Promise<void> {
    await mkdir(this.storage, { recursive: true });
    watcher.step("Looking for Python…");
    const python = await this.python(around);
    // An environment cannot be moved, and two windows may install at once.
    const environment = await mkdtemp(path.join(this.storage, this.prefix));
    try {
      watcher.step("Creating an environment…");
      await this.run(python, ["-m", "venv", environment], around, watcher);
      watcher.step("Fetching its libraries…");
      const wanted = this.wheel + (this.hasModels ? "[models]" : "");
      const pip = ["-m", "pip", "install", "--no-input", "--disable-pip-version-check", wanted];
      await this.run(programIn(environment, "python"), pip, around, watcher);
      await writeFile(path.join(environment, READY), "");
    } catch (error) {
      await remove(environment);
      throw error;
    }
    for (const other of this.environments(PREFIX)) {
      if (Date.now() - lastUsed(other) > UNUSED_MS) await remove(other);
    }
  }

  private environments(prefix: string): string[] {
    const names = existsSync(this.storage) ? readdirSync(this.storage) : [];
    return names.filter((name) => name.startsWith(prefix)).map((name) => path.join(this.storage, name));
  }

  /** The newest first, so that installing again mends a broken one. */
  private finished(prefix: string): string[] {
    const ready = this.environments(prefix).filter((one) => existsSync(path.join(one, READY)));
    return ready.sort((one, other) => lastUsed(other) - lastUsed(one));
  }

  private async python(around: Surroundings): Promise<string> {
    const options = { cwd: this.storage, env: variablesFor(around), timeout: PROBE_MS };
    const passes = (program: string, code: string) =>
      promisify(execFile)(program, ["-I", "-c", code], options).then(Boolean, () => false);
    let complaint = "It needs Python 3.11 or later, and there is none on the PATH.";
    for (const program of PYTHONS.flatMap((name) => onPath(name, around))) {
      if (!(await passes(program, IS_NEW_ENOUGH))) continue;
      if (await passes(program, "import ensurepip, venv")) return program;
      complaint = `${program} cannot create environments. On Debian and Ubuntu, install python3-venv.`;
    }
    throw new Error(complaint);
  }

  private async run(python: string, args: string[], around: Surroundings, watcher: Watcher): Promise<void> {
    const options = { cwd: this.storage, env: variablesFor(around), signal: watcher.signal };
    const child = spawn(python, ["-I", ...args], options);
    let last = "";
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        watcher.line(line);
        last = line.trim() || last;
        const fetched = /^Collecting ([\w.-]+)/.exec(line);
        if (fetched) watcher.step(`Fetching ${fetched[1]}…`);
        if (line.startsWith("Installing collected")) watcher.step("Unpacking…");
      });
    }
    const [code] = (await once(child, "close")) as [number | null];
    if (code !== 0) throw new Error(`${args[1]} failed: ${last}`);
  }
}

function lastUsed(environment: string): number {
  return statSync(environment).mtimeMs;
}

function remove(folder: string): Promise<void> {
  // A process that was just told to stop may still write there.
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}
