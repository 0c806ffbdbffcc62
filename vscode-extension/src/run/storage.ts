// Keeps runs and inputs in VS Code's own storage for the workspace, so that they outlast the window.

import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs/promises";
import path from "node:path";

import { migrateRecord, type RunRecord } from "./record";
import type { Json } from "./serverProtocol";

const VERSION = 1;
const MAX_FILES = { ended: 20, unfinished: 100, inputs: 200 };

type Category = keyof typeof MAX_FILES;

export class RunStorage {
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: string,
    private readonly onError: (error: unknown) => void,
  ) {}

  async run(runId: string): Promise<RunRecord | undefined> {
    const read = (category: Category) => this.read<RunRecord>(this.file(category, runId));
    const stored = (await read("ended")) ?? (await read("unfinished"));
    return stored && migrateRecord(stored);
  }

  /** Returns the runs that were in progress when their window closed. */
  async interruptedRuns(): Promise<RunRecord[]> {
    const folder = path.join(this.folder, "unfinished");
    const names = (await fs.readdir(folder).catch(() => [])).filter((name) => name.endsWith(".json"));
    const found = [];
    for (const name of names) {
      const stored = await this.read<RunRecord>(path.join(folder, name));
      if (stored?.state === "running" || stored?.state === "cancelling") found.push(migrateRecord(stored));
    }
    return found;
  }

  /** Stores a run. Unfinished runs have their own folder, so that ended ones never evict a paused one. */
  saveRun(record: RunRecord): Promise<void> {
    const { runId } = record.subject;
    const [category, other]: [Category, Category] =
      record.state === "ended" || record.state === "gone" ? ["ended", "unfinished"] : ["unfinished", "ended"];
    void this.write(category, runId, record.mayKeepInputs ? record : { ...record, inputs: undefined });
    return this.enqueue(() => fs.rm(this.file(other, runId), { force: true }));
  }

  inputs(uri: string, entry: string): Promise<Json | undefined> {
    return this.read(this.file("inputs", `${uri} ${entry}`));
  }

  saveInputs(uri: string, entry: string, inputs: Json): Promise<void> {
    return this.write("inputs", `${uri} ${entry}`, inputs);
  }

  private file(category: Category, key: string): string {
    return path.join(this.folder, category, `${createHash("sha256").update(key).digest("hex")}.json`);
  }

  /** Reads a stored value. A damaged file, or one of another version, counts as absent. */
  private async read<Value>(file: string): Promise<Value | undefined> {
    await this.queue;
    try {
      const text = await fs.readFile(file, "utf8");
      const stored = JSON.parse(text) as { version: number; value: Value };
      return stored.version === VERSION ? stored.value : undefined;
    } catch {
      return undefined;
    }
  }

  private write(category: Category, key: string, value: unknown): Promise<void> {
    const [file, text] = [this.file(category, key), JSON.stringify({ version: VERSION, value })];
    return this.enqueue(async () => {
      const draft = `${file}.${randomUUID()}`;
      // Inputs and contexts are customers' data.
      await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
      await fs.writeFile(draft, text, { mode: 0o600 });
      await fs.rename(draft, file);
      await prune(path.dirname(file), MAX_FILES[category]);
    });
  }

  private enqueue(work: () => Promise<void>): Promise<void> {
    return (this.queue = this.queue.then(work).catch(this.onError));
  }
}

async function prune(folder: string, limit: number): Promise<void> {
  const files = (await fs.readdir(folder)).map((name) => path.join(folder, name));
  if (files.length <= limit) return;
  const dated = await Promise.all(files.map(async (file) => ({ file, time: (await fs.stat(file)).mtimeMs })));
  dated.sort((one, other) => other.time - one.time);
  await Promise.all(dated.slice(limit).map(({ file }) => fs.rm(file, { force: true })));
}
