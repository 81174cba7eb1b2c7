import { execSync } from "node:child_process";
import { relative } from "node:path";
import { Gleaner } from "gleaner-cli";

const tree = process.argv[2];
const gleaner = new Gleaner();

async function collect() {
  // Without olderThan, a tree's outputs wait for three days.
  const receipt = await gleaner.apply(tree, { olderThan: "0", only: ["output"] });
  for (const item of receipt.items) {
    console.log(`${relative(tree, item.path)}: ${item.outcome ?? "kept"} (${item.reason})`);
  }
}

// While the session runs, nothing in its tree can go.
const id = await gleaner.session({ tree, check: "npm test" }, async (session) => {
  execSync("npm ci", { cwd: tree }); // Your agent works here.
  await collect();
  return session.id;
});

// It has ended, so what a rebuild brings back can go.
await collect();

// Resuming rebuilds that, and throws unless the check passes.
await gleaner.resume(id, ({ outputs, check }) => {
  for (const output of outputs) console.log(`${relative(tree, output.path)}: ${output.outcome}`);
  console.log(`${check.command}: ${check.passed ? "passed" : "failed"}`);
});
