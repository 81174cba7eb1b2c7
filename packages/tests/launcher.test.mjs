// The `gleaner` command that npm installs behaves as the program itself does.

import assert from "node:assert/strict";
import { execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

const LAUNCHER = "node_modules/.bin/gleaner";
const run = (words, input) => spawnSync(LAUNCHER, words, { input, encoding: "utf8" });
const sessions = () => JSON.parse(run(["session", "list", "--json"]).stdout).sessions;

test("arguments, stdio and the exit status pass through", () => {
  const script = 'cat; printf %s "$0" >&2; exit 7';
  const ran = run(["session", "run", "--", "sh", "-c", script, "two  * words"], "input");
  assert.deepEqual([ran.stdout, ran.stderr, ran.status], ["input", "two  * words", 7]);
});

test("a signal reaches the program", async () => {
  const script = 'trap "exit 9" TERM; echo ready; while sleep 0.1; do :; done';
  const child = spawn(LAUNCHER, ["session", "run", "--", "sh", "-c", script]);
  await once(child.stdout, "data");
  child.kill("SIGTERM");
  assert.deepEqual(await once(child, "exit"), [9, null]);
});

for (const command of [LAUNCHER, "npx gleaner"]) {
  test(`leases that are taken through ${command} are the caller's`, () => {
    const known = sessions().length;
    const cwd = mkdtempSync(join(tmpdir(), "tree-"));
    execSync(`exec ${command} session start`);
    execSync(`${command} hook start`, { input: JSON.stringify({ session_id: command, cwd }) });
    const taken = sessions().slice(known);
    assert.deepEqual(
      taken.map(({ pid, state }) => `${pid} ${state}`),
      Array(2).fill(`${process.pid} running`),
    );
  });
}

test("without the platform's package it says what to install", () => {
  const alone = join(mkdtempSync(join(tmpdir(), "alone-")), "gleaner");
  cpSync("node_modules/gleaner-cli/bin/gleaner", alone);
  const { status, stderr } = spawnSync(alone, ["--version"], { encoding: "utf8" });
  assert.equal(status, 1);
  assert.match(stderr, /gleaner-cli-linux-\w+ is not installed/);
});
