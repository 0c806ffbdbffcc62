// Builds the VS Code extension, with the server's wheel inside, on any system.
//   node scripts/build.mjs [FILE]          writes the VSIX, by default to dist/touba-lsp.vsix
//   node scripts/build.mjs --all [FOLDER]  writes the source archive and the wheel too, by default to dist
//
// A developer's `.venv` and `node_modules` are used if they are up to date, and never changed. Otherwise the
// packages that the build needs go into a folder that is removed afterwards.

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const REPOSITORY = fileURLToPath(new URL("..", import.meta.url));
const EXTENSION = path.join(REPOSITORY, "vscode-extension");
const IS_WINDOWS = process.platform === "win32";
const VSIX = "touba-lsp.vsix";
const PYTHONS = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py"];
/** What builds the wheel, and what `touba schema` imports. Their versions come from pyproject.toml. */
const PYTHON_PACKAGES = ["hatchling", "click", "pydantic"];

/**
 * Runs a program, and shows its error output.
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
function run(program, args, options) {
  const done = spawnSync(program, args, {
    cwd: REPOSITORY,
    stdio: ["ignore", "pipe", "inherit"],
    ...options,
  });
  if (done.error) throw new Error(`${program} could not be started: ${done.error.message}`);
  if (done.status !== 0)
    throw new Error(`${done.stdout.toString()}This command failed: ${[program, ...args].join(" ")}`);
}

/** @type {(program: string, ...args: string[]) => boolean} */
const succeeds = (program, ...args) => spawnSync(program, args, { stdio: "ignore" }).status === 0;

/** @type {(python: string, modules: string) => boolean} */
const isNewEnoughWith = (python, modules) =>
  succeeds(python, "-c", `import sys, ${modules}; sys.exit(sys.version_info < (3, 11))`);

/** @type {(environment: string) => string} */
const pythonIn = (environment) => path.join(environment, IS_WINDOWS ? "Scripts/python.exe" : "bin/python");

/** @type {(...parts: string[]) => string | undefined} */
const textOf = (...parts) =>
  existsSync(path.join(...parts)) ? readFileSync(path.join(...parts), "utf8") : undefined;

/**
 * Gives a Python that has `PYTHON_PACKAGES`.
 * @param {string} scratch
 */
function preparePython(scratch) {
  const project = readFileSync(path.join(REPOSITORY, "pyproject.toml"), "utf8");
  const own = pythonIn(path.join(REPOSITORY, ".venv"));
  const isCurrent = textOf(REPOSITORY, ".venv/installed.toml") === project;
  if (isCurrent && isNewEnoughWith(own, PYTHON_PACKAGES.join(", "))) return own;

  const wanted = PYTHON_PACKAGES.map(
    (name) => new RegExp(`"(${name}[<>=][^"]*)"`).exec(project)?.[1] ?? name,
  );
  const environment = path.join(scratch, "python");
  const python = pythonIn(environment);
  // On macOS the first `python3` may be Apple's old one, and on Windows a stub for the Microsoft Store.
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter(Boolean);
  const base = PYTHONS.flatMap((name) => folders.map((folder) => path.resolve(folder, name)))
    .map((program) => (IS_WINDOWS ? `${program}.exe` : program))
    .find((program) => isNewEnoughWith(program, "ensurepip, venv"));
  if (base) {
    run(base, ["-m", "venv", environment]);
    run(python, [
      "-m",
      "pip",
      "install",
      "--quiet",
      "--disable-pip-version-check",
      "--no-compile",
      ...wanted,
    ]);
  } else if (succeeds("uv", "--version")) {
    run("uv", ["venv", "--quiet", "--no-project", "--python", ">=3.11", environment]);
    run("uv", ["pip", "install", "--quiet", "--python", python, ...wanted]);
  } else {
    throw new Error(
      "The build needs uv, or Python 3.11 or later with its venv module (python3-venv on Debian and Ubuntu). " +
        "Neither is on the PATH.",
    );
  }
  return python;
}

/**
 * The packages that a lock file of npm lists.
 * @param {string} file
 * @returns {Record<string, { version: string, dev?: boolean, optional?: boolean }>}
 */
function lockedPackages(file) {
  return JSON.parse(textOf(EXTENSION, file) ?? "{}").packages ?? {};
}

/**
 * Gives a folder with the extension's sources and its `dependencies`, which include the tools of the build.
 * @param {string} scratch
 */
function prepareSources(scratch) {
  const installed = lockedPackages("node_modules/.package-lock.json");
  const isCurrent = Object.entries(lockedPackages("package-lock.json")).every(
    ([place, { version, dev, optional }]) =>
      !place || dev || optional || installed[place]?.version === version,
  );
  if (isCurrent) return EXTENSION;

  const copy = path.join(scratch, "sources");
  for (const name of ["package.json", "package-lock.json", "tsconfig.json", "build.mts", "src", "webviews"])
    cpSync(path.join(EXTENSION, name), path.join(copy, name), { recursive: true });
  const args = ["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  // On Windows npm is a batch file, which only a shell can start. So no path is among its arguments.
  if (IS_WINDOWS) run(["npm.cmd", ...args].join(" "), [], { cwd: copy, shell: true });
  else run("npm", args, { cwd: copy });
  return copy;
}

/**
 * @param {string} vsix
 * @param {boolean} withArchives Whether the source archive and the wheel are written beside it.
 */
function build(vsix, withArchives) {
  const folder = path.dirname(vsix);
  mkdirSync(folder, { recursive: true });
  // Not in the system's temporary folder, where the Microsoft Store's Python may write to a private copy.
  const scratch = mkdtempSync(path.join(folder, ".build-"));
  try {
    const python = preparePython(scratch);
    const sources = prepareSources(scratch);
    const modules = path.join(sources, "node_modules");
    const stage = path.join(scratch, "stage");
    const tsx = path.join(modules, "tsx/dist/cli.mjs");
    run(process.execPath, [tsx, "build.mts", stage, EXTENSION], { cwd: sources });

    // The server judges these files, so the schemas only describe them, and no mistake stands twice.
    const touba = ["-c", "import sys; sys.path.insert(0, ''); from touba_core.cli.main import main; main()"];
    run(python, [...touba, "schema", "--describe-only", "--out-dir", path.join(stage, "schemas")]);
    const hatchling = ["-m", "hatchling", "build"];
    // It would print the path of this wheel, which is gone by the end.
    const env = { ...process.env, HATCH_QUIET: "1" };
    run(python, [...hatchling, "--target", "wheel", "--directory", path.join(stage, "server")], { env });
    if (withArchives) run(python, [...hatchling, "--directory", folder]);

    const vsce = [path.join(modules, "@vscode/vsce/vsce"), "package", "--no-dependencies"];
    run(process.execPath, [...vsce, "--allow-missing-repository", "--out", vsix], { cwd: stage });
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}

function main() {
  if (parseInt(process.versions.node) < 20)
    throw new Error(`The build needs Node.js 20 or later, and this is ${process.version}.`);
  const isAll = process.argv[2] === "--all";
  const [given, ...others] = process.argv.slice(isAll ? 3 : 2);
  if (others.length || given?.startsWith("-"))
    throw new Error("Usage: node scripts/build.mjs [FILE], or node scripts/build.mjs --all [FOLDER]");
  const place = given ? path.resolve(given) : path.join(REPOSITORY, "dist");
  const vsix = given && !isAll ? place : path.join(place, VSIX);
  // Ctrl+C then stops only the program that is running, and the build cleans up after it.
  process.on("SIGINT", () => undefined);
  build(vsix, isAll);
  console.log(vsix);
}

try {
  main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
