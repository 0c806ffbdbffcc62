// Gathers the extension into one folder, ready to package. scripts/build.mjs adds the parts from Python.
// The arguments are that folder and, if this is a copy of the sources, the extension's folder in the checkout.

import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";

import { build, type BuildOptions } from "esbuild";

const out = path.resolve(process.argv[2] ?? "dist");
const original = path.resolve(process.argv[3] ?? import.meta.dirname);
process.chdir(import.meta.dirname);

const COPIED = {
  "package.json": "package.json",
  "README.md": "README.md",
  "language-configuration.json": "language-configuration.json",
  media: "media",
  LICENSE: "../LICENSE",
  // These three are also what `touba init --sample` writes.
  sample: "../examples/complaints",
  "sample/AGENTS.md": "../touba_core/runner/templates/agents.md.txt",
  "gitignore.txt": "../touba_core/runner/templates/gitignore.txt",
  "grammars/touba.tmLanguage.json": "../grammars/textmate/touba.tmLanguage.json",
  "grammars/touba-markdown.tmLanguage.json": "../grammars/textmate/touba-markdown.tmLanguage.json",
};

async function bundle(options: BuildOptions): Promise<string[]> {
  const built = await build({
    absWorkingDir: process.cwd(),
    bundle: true,
    minify: true,
    metafile: true,
    logLevel: "warning",
    ...options,
  });
  return Object.keys(built.metafile?.inputs ?? {});
}

/** The licences of the bundled libraries ask for their notices to travel with them. */
function notices(inputs: string[]): string {
  const folders = inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []);
  const texts = [...new Set(folders)].sort().flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^licen[sc]e/i.test(name))
      .map(
        (name) =>
          `# ${folder.replace(/^.*node_modules\//, "")}\n\n${readFileSync(`${folder}/${name}`, "utf8")}`,
      ),
  );
  return texts.join("\n\n");
}

/** Whoever has run the example has left its state there. */
function isShipped(file: string): boolean {
  return !/^(\.|__pycache__$)/.test(path.basename(file));
}

const pages = readdirSync("webviews").filter((name) => existsSync(`webviews/${name}/main.tsx`));
const inputs = await Promise.all([
  bundle({
    entryPoints: ["src/extension.ts"],
    outdir: out,
    platform: "node",
    target: "node20",
    external: ["vscode"],
    mainFields: ["module", "main"],
    keepNames: true,
  }),
  bundle({
    entryPoints: Object.fromEntries(pages.map((name) => [name, `webviews/${name}/main.tsx`])),
    outdir: `${out}/webviews`,
    target: "chrome122",
    loader: { ".ttf": "file" },
  }),
]);
writeFileSync(`${out}/ThirdPartyNotices.txt`, notices(inputs.flat()));
writeFileSync(`${out}/.vscodeignore`, "");
for (const [target, source] of Object.entries(COPIED)) {
  cpSync(path.join(original, source), `${out}/${target}`, { recursive: true, filter: isShipped });
}
