import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { Bundle } from "../src/server/bundle";

test("an earlier release's finished install is consent to install again, and is not started", async (context) => {
  const home = mkdtempSync(path.join(tmpdir(), "home é"));
  context.after(() => rmSync(home, { recursive: true }));
  const storage = path.join(home, "storage");
  const earlier = path.join(storage, "server-v1-0123456789ab-models-AbCdEf");
  for (const folder of [earlier, path.join(home, "server")]) mkdirSync(folder, { recursive: true });
  writeFileSync(path.join(home, "server/touba_lsp.whl"), "");
  const bundle = new Bundle(home, { storage, home }, []);
  assert.equal(bundle.wasInstalledBefore, false);
  writeFileSync(path.join(earlier, "touba-ready"), "");
  assert.equal(bundle.wasInstalledBefore, true);
  assert.equal(await bundle.server(), undefined);
});
