// The installed npm client, on the real program. Each test has a home of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Gleaner, GleanerError } from "gleaner-cli";

const NOW = { olderThan: "0", only: ["output"] };
const ofKind = (kind) => (error) => error instanceof GleanerError && error.kind === kind;

function setup(settings = {}) {
  const home = mkdtempSync(join(tmpdir(), "home-"));
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: join(home, "tmp") };
  env.npm_config_offline = "true";
  env.GLEANER_KEEP_FREE = "off";
  env.npm_config_update_notifier = "false";
  mkdirSync(env.TMPDIR);
  const tree = execFileSync("./project", [home], { env, encoding: "utf8" }).trim();
  execFileSync("npm", ["ci"], { env, cwd: tree });
  const gleaner = new Gleaner({ env, cwd: home, quiet: true, ...settings });
  const sessions = () => gleaner.sessions();
  return { gleaner, home, tree, modules: join(tree, "node_modules"), sessions };
}

test("a lease is this process's, and ends when its work throws", async () => {
  const { gleaner, tree, sessions } = setup();
  const work = async ({ id }) => {
    await gleaner.add(id, { branch: ["one", "two"] });
    const { pid, state, branches } = await gleaner.heartbeat(id);
    assert.deepEqual([pid, state, branches], [process.pid, "running", ["task", "one", "two"]]);
    throw new RangeError();
  };
  await assert.rejects(gleaner.session({ tree, branch: "task" }, work), RangeError);
  assert.equal((await sessions())[0].state, "ended");
});

test("only a session that ends as finished shortens the wait", async () => {
  const { gleaner, tree } = setup();
  const due = async (finished) => {
    await gleaner.end((await gleaner.start({ tree })).id, { finished });
    return (await gleaner.scan(tree, { only: ["output"] })).items[0].due;
  };
  assert.ok((await due(false)) > (await due(true)));
});

test("apply keeps to its plan, and restore brings the output back", async () => {
  const { gleaner, tree, modules } = setup();
  const plan = await gleaner.scan([tree], NOW);
  await gleaner.apply(tree, { ...NOW, plan: { ...plan, items: [] } });
  assert.ok(existsSync(modules));
  await gleaner.apply(tree, { ...NOW, plan });
  assert.ok(!existsSync(modules));
  assert.equal((await gleaner.restore(tree)).outputs[0].outcome, "rebuilt");
  assert.ok(existsSync(join(modules, "price")));
});

test("a paused or aborted session stays resumable, and keeps its outputs", async () => {
  const { gleaner, tree, modules, sessions } = setup();
  const { id } = await gleaner.session({ tree }, (session) => gleaner.pause(session.id));
  await gleaner.apply(tree, NOW);
  assert.ok(existsSync(modules));
  const stop = new AbortController();
  const limited = gleaner.within({ signal: stop.signal });
  const work = () => {
    const running = limited.sessionRun(["sleep", "600"]);
    stop.abort();
    return running;
  };
  await assert.rejects(limited.resume(id, work), ofKind("interrupted"));
  const own = async () => (await sessions()).find((session) => session.id === id);
  assert.equal((await own()).state, "resumable");
  assert.equal((await gleaner.resume(id, own, { pid: process.ppid })).pid, process.ppid);
  assert.equal((await own()).state, "ended");
  const slow = gleaner.within({ timeoutMs: 300 }).sessionRun(["sleep", "600"]);
  await assert.rejects(slow, ofKind("interrupted"));
});

test("each command has a method", async () => {
  const { gleaner, tree, modules } = setup();
  assert.deepEqual((await gleaner.collect(null)).items, []);
  const script = 'echo "$GLEANER_CACHE_DIR"; exit 3';
  const done = await gleaner.cacheRun("cortex", ["sh", "-c", script], { root: tree });
  assert.deepEqual([done.status, done.stdout.includes("code-graphs")], [3, true]);
  await assert.rejects(gleaner.cacheRun("none", ["true"]), ofKind("not-found"));
  assert.deepEqual([await gleaner.pin(tree)], await gleaner.pins());
  assert.equal((await gleaner.why(modules)).items[0].reason, "pinned");
  await gleaner.unpin(tree);
  writeFileSync(join(tree, "notes.md"), "mine");
  assert.equal((await gleaner.remove(tree, { dryRun: true })).mode, "plan");
  const { run } = await gleaner.remove(tree);
  assert.equal((await gleaner.receipt(run)).run, (await gleaner.log()).runs[0].run);
  assert.ok((await gleaner.restore()).can_come_back.some(({ path }) => path === tree));
  assert.equal((await gleaner.undo()).run, run);
  await gleaner.remove(tree);
  const [{ name }] = (await gleaner.shelf()).entries;
  assert.equal((await gleaner.shelfDrop(name)).entries[0].name, name);
  assert.equal((await gleaner.compact(null, { dryRun: true })).action, "compact");
  assert.equal((await gleaner.setup({ dryRun: true, noWatch: true })).mode, "plan");
  assert.equal((await gleaner.settings()).schema, 1);
  assert.ok((await gleaner.schema("report")).properties.items);
});

test("only null means everywhere", async () => {
  const { gleaner, tree, modules } = setup();
  for (const where of [[], "", [""], undefined]) {
    await assert.rejects(gleaner.apply(where, NOW), ofKind("usage"));
  }
  await assert.rejects(gleaner.apply(tree, { ...NOW, only: [] }), ofKind("usage"));
  await assert.rejects(gleaner.apply("--checkouts", NOW), GleanerError);
  assert.ok(existsSync(modules));
  await gleaner.apply(null, NOW);
  assert.ok(!existsSync(modules));
});

test("a failure has the program's kind, and its result if there is one", async () => {
  const { gleaner, tree, sessions } = setup();
  await assert.rejects(gleaner.end("-none"), { kind: "not-found", result: undefined });
  await assert.rejects(gleaner.scan(tree, { olderThan: "soon" }), ofKind("usage"));
  await assert.rejects(new Gleaner({ program: "./absent" }).end("a"), ofKind("failed"));
  await assert.rejects(new Gleaner({ program: "true" }).end("a"), ofKind("failed"));

  const { id } = await gleaner.start({ tree, check: "echo noise; false" });
  await assert.rejects(gleaner.session({ id }, assert.fail), ofKind("conflict"));
  assert.equal((await gleaner.pause(id)).state, "resumable");
  const error = await gleaner.resume(id, assert.fail).catch((thrown) => thrown);
  assert.deepEqual([error.kind, error.result.check.passed], ["incomplete", false]);
  assert.equal((await sessions())[0].state, "running");
});

test("storeBoot collects a store that the harness describes", async () => {
  const { gleaner, home } = setup({ with: ["app.toml"] });
  const store = '[store.app]\nroot = "~/app"\nbucket.logs = { entries = "*.log", ttl = "9d" }';
  writeFileSync(join(home, "app.toml"), store);
  mkdirSync(join(home, "app"));
  const [old, fresh] = ["old.log", "new.log"].map((name) => join(home, "app", name));
  for (const path of [old, fresh]) writeFileSync(path, "text");
  utimesSync(old, 1e9, 1e9);

  await gleaner.storeBoot("app", { dryRun: true });
  assert.ok(existsSync(old));
  const { survivors } = await gleaner.storeBoot("app", { newest: 5, timeout: "1m" });
  assert.deepEqual([survivors.map(({ path }) => path), existsSync(old)], [[fresh], false]);
});
