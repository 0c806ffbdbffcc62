import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test, type TestContext } from "node:test";

import {
  childEnv,
  type HostEnvironment,
  serverFromEnvironment,
  serverFromSetting,
} from "../src/server/locate";

/** A machine with a server at each of these places, a workspace in `work` and a home in `home`. */
function machine(context: TestContext, folders: string[], { isTrusted = true, searched = ["usr"] } = {}) {
  const root = mkdtempSync(path.join(tmpdir(), "my machine é"));
  context.after(() => rmSync(root, { recursive: true }));
  const at = (place: string) => path.join(root, place);
  for (const folder of folders) {
    mkdirSync(at(folder), { recursive: true });
    writeFileSync(at(`${folder}/touba-lsp`), "", { mode: 0o755 });
  }
  const variables = { PATH: [".", ...searched.map(at)].join(path.delimiter), PYTHONPATH: "." };
  const around: HostEnvironment = { folders: [at("work")], isTrusted, home: at("home"), variables };
  const folderOf = (found?: { program: string }) => found && path.relative(root, path.dirname(found.program));
  return {
    at,
    around,
    named: (setting: string) => folderOf(serverFromSetting(setting, around)),
    found: async (python?: string) =>
      folderOf(await serverFromEnvironment(around, () => Promise.resolve(python && at(python)))),
  };
}

test("the workspace's environment comes first, then the selected one, then the PATH", async (context) => {
  assert.equal(
    await machine(context, ["work/.venv/bin", "poetry/bin", "usr"]).found("poetry"),
    "work/.venv/bin",
  );
  const others = machine(context, ["poetry/bin", "usr"]);
  assert.equal(await others.found("poetry/bin/python"), "poetry/bin");
  assert.equal(await others.found("poetry"), "poetry/bin");
  assert.equal(await others.found("bare/bin/python"), "usr");
  assert.equal(await machine(context, []).found(), undefined);
});

test("a setting may be a name, or a path from the home or the workspace", (context) => {
  const { named, at } = machine(context, ["usr", "home/bin", "work/tools"]);
  assert.equal(named("touba-lsp"), "usr");
  assert.equal(named(" ~/bin/touba-lsp "), "home/bin");
  assert.equal(named("tools/touba-lsp"), "work/tools");
  assert.equal(named("${workspaceFolder}/tools/touba-lsp"), "work/tools");
  assert.equal(named(at("usr/touba-lsp")), "usr");
  assert.equal(named(""), undefined);
});

test("a setting that leads nowhere is an error, not a reason to start another server", (context) => {
  const { named, at } = machine(context, ["usr"]);
  writeFileSync(at("usr/plain"), "");
  assert.throws(() => named("tooba"), /tooba, which is not on the PATH/);
  for (const place of ["usr", "usr/plain", "gone"])
    assert.throws(() => named(at(place)), /which is not an executable file/);
});

test("without trust nothing comes from the workspace, by any way", async (context) => {
  const { named, found, at, around } = machine(context, ["work/.venv/bin", "poetry/bin", "workshop"], {
    isTrusted: false,
    searched: ["work/.venv/bin", "link", "workshop"],
  });
  symlinkSync(at("work/.venv/bin"), at("link"));
  symlinkSync(at("poetry"), at("work/venv"));
  assert.equal(await found("poetry"), "workshop");
  for (const setting of [".venv/bin/touba-lsp", at("link/touba-lsp"), "venv/bin/touba-lsp"]) {
    assert.equal(named(setting), undefined);
  }
  assert.equal(named(at("poetry/bin/touba-lsp")), "poetry/bin");
  assert.deepEqual(childEnv(around), { PATH: at("workshop") });
});
