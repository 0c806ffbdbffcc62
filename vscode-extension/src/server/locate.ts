// Finds programs on the disk. It knows nothing of VS Code.

import { accessSync, constants, realpathSync, statSync } from "node:fs";
import path from "node:path";

export interface Surroundings {
  /** The workspace's folders. */
  folders: string[];
  isTrusted: boolean;
  home: string;
  variables: NodeJS.ProcessEnv;
}

export interface Located {
  program: string;
  /** Where it came from, in words. */
  origin: string;
}

/** The value of `touba.serverPath` that asks for the extension's own server. */
export const BUNDLED = "bundled";

const SERVER = "touba-lsp";
const IS_WINDOWS = process.platform === "win32";
const ENVIRONMENT_FOLDERS = [".venv", "venv", "env", ".conda"];

export function programIn(environment: string, name: string): string {
  return IS_WINDOWS ? path.join(environment, "Scripts", `${name}.exe`) : path.join(environment, "bin", name);
}

/** Undefined if the setting is empty, or may not be followed. It throws if it leads to no program. */
export function serverFromSetting(setting: string, around: Surroundings): Located | undefined {
  const written = setting.trim();
  if (!written) return undefined;
  const folder = around.folders[0] ?? around.home;
  const expanded = written
    .replace(/^~(?=[/\\])/, () => around.home)
    .replaceAll("${workspaceFolder}", () => folder);
  const isName = path.basename(expanded) === expanded;
  const program = isName ? onPath(expanded, around)[0] : path.resolve(folder, expanded);
  if (program && !mayStart(program, around)) return undefined;
  if (program && isProgram(program)) return { program, origin: "the setting touba.serverPath" };
  throw new Error(
    `The setting touba.serverPath names ${program ?? written}, which is ${isName ? "not on the PATH" : "no program"}.`,
  );
}

/** `chosenPython` gives the interpreter or environment that the user has selected for the workspace. */
export async function serverFromEnvironment(
  around: Surroundings,
  chosenPython: () => Promise<string | undefined>,
): Promise<Located | undefined> {
  const among = (programs: string[], origin: string) => {
    const program = programs.find((one) => isProgram(one) && mayStart(one, around));
    return program === undefined ? undefined : { program, origin };
  };
  const inside = (environments: string[]) => environments.map((one) => programIn(one, SERVER));
  const besideChosen = async () => {
    const python = around.isTrusted ? await chosenPython() : undefined;
    const environments = python ? [python, path.dirname(python), path.dirname(path.dirname(python))] : [];
    return among(inside(environments), "the selected Python environment");
  };
  const own = around.folders.flatMap((folder) => ENVIRONMENT_FOLDERS.map((name) => path.join(folder, name)));
  return (
    among(inside(own), "the workspace's environment") ??
    (await besideChosen()) ??
    among(onPath(SERVER, around), "the PATH")
  );
}

/** Every program of that name, in the order of the PATH. */
export function onPath(name: string, around: Surroundings): string[] {
  const file = IS_WINDOWS && !name.endsWith(".exe") ? `${name}.exe` : name;
  return searchPath(around)
    .map((folder) => path.join(folder, file))
    .filter((program) => isProgram(program) && mayStart(program, around));
}

/** For a program that we start. A script finds its interpreter through the PATH too. */
export function variablesFor(around: Surroundings): NodeJS.ProcessEnv {
  if (around.isTrusted) return around.variables;
  const others = Object.entries(around.variables).filter(([name]) => !/^(PYTHON)?PATH$/i.test(name));
  return { ...Object.fromEntries(others), PATH: searchPath(around).join(path.delimiter) };
}

function searchPath(around: Surroundings): string[] {
  const folders = (around.variables.PATH ?? "").split(path.delimiter);
  return folders.filter((folder) => path.isAbsolute(folder) && mayStart(folder, around));
}

/** Without trust, nothing is taken from the workspace, whether by its own path or through a link. */
function mayStart(place: string, { folders, isTrusted }: Surroundings): boolean {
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
    return realpathSync(place);
  } catch {
    return place;
  }
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
