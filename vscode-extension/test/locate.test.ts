import assert from "node:assert/strict";
import fs, { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test, type TestContext } from "node:test";

import {
  childEnv,
  findUv,
  type HostEnvironment,
  onPath,
  serverFromEnvironment,
  serverFromSetting,
} from "../src/server/locate";

const IS_WINDOWS = process.platform === "win32";
const [BIN, EXE] = IS_WINDOWS ? ["Scripts", ".exe"] : ["bin", ""];

/** A machine with a server at each of these places, a workspace in `work` and a home in `home`. */
function machine(context: TestContext, folders: string[], { isTrusted = true, searched = ["usr"] } = {}) {
  const root = mkdtempSync(path.join(tmpdir(), "my machine é"));
  context.after(() => rmSync(root, { recursive: true }));
  const at = (place: string) => path.join(root, place.replace(/\bbin\b/, BIN));
  for (const folder of folders) {
    mkdirSync(at(folder), { recursive: true });
    writeFileSync(at(`${folder}/touba-lsp${EXE}`), "", { mode: 0o755 });
  }
  const variables = { PATH: [".", ...searched.map(at)].join(path.delimiter), PYTHONPATH: "." };
  const around: HostEnvironment = { folders: [at("work")], isTrusted, home: at("home"), variables };
  const folderOf = (found?: { program: string }) =>
    found && path.relative(root, path.dirname(found.program)).replaceAll(path.sep, "/").replace(BIN, "bin");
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
  assert.equal(named(` ~/${BIN}/touba-lsp `), "home/bin");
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
  symlinkSync(at("work/.venv/bin"), at("link"), "junction");
  symlinkSync(at("poetry"), at("work/venv"), "junction");
  assert.equal(await found("poetry"), "workshop");
  for (const setting of [`.venv/${BIN}/touba-lsp`, at("link/touba-lsp"), `venv/${BIN}/touba-lsp`]) {
    assert.equal(named(setting), undefined);
  }
  assert.equal(named(at("poetry/bin/touba-lsp")), "poetry/bin");
  assert.deepEqual(childEnv(around), { PATH: at("workshop") });
});

test("an app execution alias is a program, though stat fails on it", (context) => {
  const { at, around } = machine(context, ["usr"]);
  const stat = context.mock.method(fs, "statSync", () => {
    throw Object.assign(new Error("permission denied"), { code: "EACCES" });
  });
  const found = [onPath("touba-lsp", around), onPath("absent", around)];
  stat.mock.restore();
  assert.deepEqual(found, [[at(`usr/touba-lsp${EXE}`)], []]);
  assert.equal(stat.mock.callCount(), 1);
});

test("uv is found on the PATH, then where its installer puts it, and never in an untrusted workspace", (context) => {
  const { at, around } = machine(context, ["usr", "work"], { isTrusted: false, searched: ["work", "usr"] });
  const usual = path.join(around.home, ".local/bin");
  mkdirSync(usual, { recursive: true });
  for (const folder of [at("work"), usual, at("usr")]) {
    const uv = path.join(folder, `uv${EXE}`);
    writeFileSync(uv, "", { mode: 0o755 });
    assert.equal(findUv(around) === uv, folder !== at("work"));
  }
});
