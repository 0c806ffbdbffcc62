// Keeps runs and inputs in VS Code's own storage for the workspace, so that they outlast the window.

import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs/promises";
import path from "node:path";

import { completed, type RunRecord } from "./record";
import type { Json } from "./replies";

const VERSION = 1;
const MOST_FILES = { ended: 20, unfinished: 100, inputs: 200 };

type Shelf = keyof typeof MOST_FILES;

export class Archive {
  private turns: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: string,
    private readonly onFault: (error: unknown) => void,
  ) {}

  async run(runId: string): Promise<RunRecord | undefined> {
    const read = (shelf: Shelf) => this.read<RunRecord>(this.file(shelf, runId));
    const stored = (await read("ended")) ?? (await read("unfinished"));
    return stored && completed(stored);
  }

  /** The runs that were working when their window went away. */
  async cutOff(): Promise<RunRecord[]> {
    const folder = path.join(this.folder, "unfinished");
    const names = (await fs.readdir(folder).catch(() => [])).filter((name) => name.endsWith(".json"));
    const found = [];
    for (const name of names) {
      const stored = await this.read<RunRecord>(path.join(folder, name));
      if (stored?.state === "running" || stored?.state === "cancelling") found.push(completed(stored));
    }
    return found;
  }

  /** On a shelf of their own, so that no number of new runs pushes a paused one out. */
  keepRun(record: RunRecord): Promise<void> {
    const { runId } = record.subject;
    const [shelf, other]: [Shelf, Shelf] =
      record.state === "ended" || record.state === "gone" ? ["ended", "unfinished"] : ["unfinished", "ended"];
    void this.write(shelf, runId, record.mayKeepInputs ? record : { ...record, inputs: undefined });
    return this.inTurn(() => fs.rm(this.file(other, runId), { force: true }));
  }

  inputs(uri: string, entry: string): Promise<Json | undefined> {
    return this.read(this.file("inputs", `${uri} ${entry}`));
  }

  keepInputs(uri: string, entry: string, inputs: Json): Promise<void> {
    return this.write("inputs", `${uri} ${entry}`, inputs);
  }

  private file(shelf: Shelf, key: string): string {
    return path.join(this.folder, shelf, `${createHash("sha256").update(key).digest("hex")}.json`);
  }

  /** A file that is damaged, or of another version, counts as absent. */
  private async read<Value>(file: string): Promise<Value | undefined> {
    await this.turns;
    try {
      const text = await fs.readFile(file, "utf8");
      const stored = JSON.parse(text) as { version: number; value: Value };
      return stored.version === VERSION ? stored.value : undefined;
    } catch {
      return undefined;
    }
  }

  private write(shelf: Shelf, key: string, value: unknown): Promise<void> {
    const [file, text] = [this.file(shelf, key), JSON.stringify({ version: VERSION, value })];
    return this.inTurn(async () => {
      const draft = `${file}.${randomUUID()}`;
      // Inputs and contexts are customers' data.
      await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
      await fs.writeFile(draft, text, { mode: 0o600 });
      await fs.rename(draft, file);
      await prune(path.dirname(file), MOST_FILES[shelf]);
    });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    return (this.turns = this.turns.then(work).catch(this.onFault));
  }
}

async function prune(folder: string, most: number): Promise<void> {
  const files = (await fs.readdir(folder)).map((name) => path.join(folder, name));
  if (files.length <= most) return;
  const dated = await Promise.all(files.map(async (file) => ({ file, time: (await fs.stat(file)).mtimeMs })));
  dated.sort((one, other) => other.time - one.time);
  await Promise.all(dated.slice(most).map(({ file }) => fs.rm(file, { force: true })));
}
