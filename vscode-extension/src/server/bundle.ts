// The wheel that the extension carries, and the environments it is installed in. It knows nothing of VS Code.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm, utimes, writeFile } from "node:fs/promises";
import path from "node:path";

import { Installer, type InstallProgress } from "./installer";
import { type HostEnvironment, programIn } from "./locate";

/** A marker file, written last so that a half-built environment is never used. */
const READY = "touba-ready";
const PREFIX = "v2-";
/** The names of earlier releases' environments, which lie in the extension's storage on every system. */
const EARLIER_PREFIX = "server-v1-";
/** How long an old environment is kept unused, since another window may still be running it. */
const UNUSED_MS = 14 * 24 * 3600 * 1000;

/** The optional libraries. They are large, so each is installed only once a project needs it. */
export const EXTRAS = ["models", "mcp"] as const;
export type Extra = (typeof EXTRAS)[number];

export interface Folders {
  /** The folder that VS Code gives the extension. */
  storage: string;
  home: string;
}

/**
 * The folder of the environments. On Windows the extension's storage will not do: it is so deep that some
 * libraries' paths pass 260 characters, and the Microsoft Store's Python redirects what it writes in AppData.
 */
export function environmentsFolder({ storage, home }: Folders, platform = process.platform): string {
  return platform === "win32" ? path.win32.join(home, ".touba-lsp") : storage;
}

/** An environment's name, less the random characters that end it. */
export function environmentName(digest: string, extras: readonly Extra[]): string {
  return [PREFIX + digest.slice(0, 8), ...extras, ""].join("-");
}

export class Bundle {
  private readonly wheel: string;
  private readonly digest: string;
  private readonly folder: string;

  constructor(
    extensionFolder: string,
    private readonly folders: Folders,
    readonly extras: Extra[],
  ) {
    const server = path.join(extensionFolder, "server");
    this.wheel = path.join(server, readdirSync(server).find((name) => name.endsWith(".whl")) ?? "");
    this.digest = createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
    this.folder = environmentsFolder(folders);
  }

  /** Whether the user has installed this or any other release before. */
  get wasInstalledBefore(): boolean {
    return this.ofAllReleases().some(isReady);
  }

  async server(): Promise<string | undefined> {
    // The newest comes first, so that installing again replaces a broken one.
    const environment = entries(this.folder, environmentName(this.digest, []))
      .filter(isReady)
      .sort((one, other) => lastUsed(other) - lastUsed(one))
      // An environment breaks when the Python that made it is removed.
      .find((one) => existsSync(programIn(one, "python")) && this.hasExtras(one));
    if (environment) await utimes(environment, new Date(), new Date());
    return environment && programIn(environment, "touba-lsp");
  }

  /** Whether a bundled server's program is in an environment that has all the extras. */
  isInstalledAs(program: string): boolean {
    return this.hasExtras(path.dirname(path.dirname(program)));
  }

  /** Installs with `uv` if one is given, and with pip if not or if that fails. */
  async install(host: HostEnvironment, uv: string | undefined, progress: InstallProgress): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    const installer = new Installer(this.wheel, this.extras, this.folder, host, progress);
    const withPip = async (problemOfUv?: Error) => {
      const python = await installer.findPython().catch((problem: Error) => {
        throw problemOfUv ?? problem;
      });
      await this.create((environment) => installer.withPip(python, environment));
    };
    if (uv === undefined) await withPip();
    else {
      await this.create((environment) => installer.withUv(uv, environment)).catch((problem: Error) => {
        progress.signal.throwIfAborted();
        progress.line("uv has failed, so pip is tried.");
        return withPip(problem);
      });
    }
    for (const other of this.ofAllReleases()) {
      // Windows refuses to remove a program that is running. The next install tries again.
      if (Date.now() - lastUsed(other) > UNUSED_MS) await remove(other).catch(() => undefined);
    }
  }

  private async create(fill: (environment: string) => Promise<void>): Promise<void> {
    // An environment cannot be moved, and two windows may install at once.
    const environment = await mkdtemp(path.join(this.folder, environmentName(this.digest, this.extras)));
    try {
      await fill(environment);
      await writeFile(path.join(environment, READY), "");
    } catch (error) {
      await remove(environment).catch(() => undefined);
      throw error;
    }
  }

  private ofAllReleases(): string[] {
    return [...entries(this.folder, PREFIX), ...entries(this.folders.storage, EARLIER_PREFIX)];
  }

  private hasExtras(environment: string): boolean {
    return this.extras.every((extra) => path.basename(environment).includes(`-${extra}-`));
  }
}

function entries(folder: string, prefix: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => name.startsWith(prefix)).map((name) => path.join(folder, name));
}

function isReady(environment: string): boolean {
  return existsSync(path.join(environment, READY));
}

function lastUsed(environment: string): number {
  // Another window may have just removed it.
  return statSync(environment, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function remove(folder: string): Promise<void> {
  // A process that was just told to stop may still write there.
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}
