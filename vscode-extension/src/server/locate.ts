// Finds programs on the disk. It knows nothing of VS Code.

import { accessSync, constants, realpathSync, statSync } from "node:fs";
import path from "node:path";

export interface HostEnvironment {
  /** The workspace's folders. */
  folders: string[];
  isTrusted: boolean;
  home: string;
  variables: NodeJS.ProcessEnv;
}

export interface ServerLocation {
  program: string;
  /** Where it came from, in words. */
  origin: string;
}

/** The value of `touba.serverPath` that asks for the extension's own server. */
export const BUNDLED = "bundled";

const SERVER = "touba-lsp";
const IS_WINDOWS = process.platform === "win32";
const ENVIRONMENT_FOLDERS = [".venv", "venv", "env", ".conda"];

/** How `stat` fails on an app execution alias of Windows, which can be started but not opened. */
const ALIAS_ERRORS = ["EACCES", "EINVAL", "UNKNOWN"];

export function programIn(environment: string, name: string): string {
  return path.join(environment, IS_WINDOWS ? "Scripts" : "bin", programFile(name));
}

function programFile(name: string): string {
  return IS_WINDOWS && !/\.exe$/i.test(name) ? `${name}.exe` : name;
}

/** Resolves `touba.serverPath`. Undefined if it is empty or untrusted. Throws if it names no program. */
export function serverFromSetting(setting: string, host: HostEnvironment): ServerLocation | undefined {
  const written = setting.trim();
  if (!written) return undefined;
  const folder = host.folders[0] ?? host.home;
  const expanded = written
    .replace(/^~(?=[/\\])/, () => host.home)
    .replaceAll("${workspaceFolder}", () => folder);
  const isName = path.basename(expanded) === expanded;
  const program = isName ? onPath(expanded, host)[0] : programFile(path.resolve(folder, expanded));
  if (program && !mayStart(program, host)) return undefined;
  if (program && isProgram(program)) return { program, origin: "the setting touba.serverPath" };
  throw new Error(
    `The setting touba.serverPath names ${program ?? written}, which is ${isName ? "not on the PATH" : "not an executable file"}.`,
  );
}

/** Searches the workspace's environments, then the one that `chosenPython` gives, then the PATH. */
export async function serverFromEnvironment(
  host: HostEnvironment,
  chosenPython: () => Promise<string | undefined>,
): Promise<ServerLocation | undefined> {
  const among = (programs: string[], origin: string) => {
    const program = programs.find((one) => isProgram(one) && mayStart(one, host));
    return program === undefined ? undefined : { program, origin };
  };
  const inside = (environments: string[]) => environments.map((one) => programIn(one, SERVER));
  const besideChosen = async () => {
    const python = host.isTrusted ? await chosenPython() : undefined;
    const environments = python ? [python, path.dirname(python), path.dirname(path.dirname(python))] : [];
    return among(inside(environments), "the selected Python environment");
  };
  const own = host.folders.flatMap((folder) => ENVIRONMENT_FOLDERS.map((name) => path.join(folder, name)));
  return (
    among(inside(own), "the workspace's environment") ??
    (await besideChosen()) ??
    among(onPath(SERVER, host), "the PATH")
  );
}

/** Every program of that name, in the order of the PATH. */
export function onPath(name: string, host: HostEnvironment): string[] {
  return inFolders(name, searchPath(host), host);
}

/** Finds uv on the PATH, or where its installers put it, since an editor's PATH often lacks those folders. */
export function findUv(host: HostEnvironment): string | undefined {
  const { UV_INSTALL_DIR, XDG_BIN_HOME, LOCALAPPDATA = "" } = host.variables;
  const ofUser = [".local/bin", ".cargo/bin"].map((folder) => path.join(host.home, folder));
  const ofPackageManagers = IS_WINDOWS
    ? [path.join(LOCALAPPDATA, "Microsoft/WinGet/Links"), path.join(host.home, "scoop/shims")]
    : ["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin"];
  const usual = [UV_INSTALL_DIR ?? "", XDG_BIN_HOME ?? "", ...ofUser, ...ofPackageManagers];
  return inFolders("uv", [...searchPath(host), ...usual.filter((one) => path.isAbsolute(one))], host)[0];
}

function inFolders(name: string, folders: string[], host: HostEnvironment): string[] {
  return folders
    .map((folder) => path.join(folder, programFile(name)))
    .filter((program) => isProgram(program) && mayStart(program, host));
}

/** The environment of a child process. Without trust the PATH is filtered, since scripts use it too. */
export function childEnv(host: HostEnvironment): NodeJS.ProcessEnv {
  if (host.isTrusted) return host.variables;
  const others = Object.entries(host.variables).filter(([name]) => !/^(PYTHON)?PATH$/i.test(name));
  return { ...Object.fromEntries(others), PATH: searchPath(host).join(path.delimiter) };
}

function searchPath(host: HostEnvironment): string[] {
  const entries = (host.variables.PATH ?? "").split(path.delimiter);
  const folders = IS_WINDOWS ? entries.map((entry) => entry.replaceAll('"', "")) : entries;
  return folders.filter((folder) => path.isAbsolute(folder) && mayStart(folder, host));
}

/** Whether a path may be run. Without trust, none inside the workspace may, even through a symlink. */
function mayStart(place: string, { folders, isTrusted }: HostEnvironment): boolean {
  const isInside = (inner: string, folder: string) => {
    const way = path.relative(folder, inner);
    return !path.isAbsolute(way) && way.split(path.sep)[0] !== "..";
  };
  return (
    isTrusted || !folders.some((folder) => isInside(place, folder) || isInside(real(place), real(folder)))
  );
}

function real(place: string): string {
  try {
    // Only the native one gives the true case of each name, which matters on macOS.
    return realpathSync.native(place);
  } catch {
    return place;
  }
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
  } catch {
    return false;
  }
  try {
    return statSync(file).isFile();
  } catch (error) {
    return ALIAS_ERRORS.includes((error as NodeJS.ErrnoException).code ?? "");
  }
}
