// Makes the npm packages, with `npm pack`. The version and the description are Cargo's.
//
//   node pack.mjs OUT                   gleaner-cli: the launcher and the compiled client
//   node pack.mjs OUT TARGET PROGRAM    the package that carries one Rust target's program

import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const PLATFORMS = {
  "x86_64-unknown-linux-musl": { os: "linux", cpu: "x64" },
  "aarch64-unknown-linux-musl": { os: "linux", cpu: "arm64" },
  "aarch64-apple-darwin": { os: "darwin", cpu: "arm64" },
};

const here = import.meta.dirname;
const [out, target, program] = process.argv.slice(2);
const { devDependencies: _, ...client } = JSON.parse(readFileSync(join(here, "package.json")));
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], {
  cwd: here,
});
const { version, description, license, keywords } = JSON.parse(metadata).packages.find(
  (crate) => crate.name === "gleaner",
);
const nameFor = ({ os, cpu }) => `${client.name}-${os}-${cpu}`;

function stageClient(stage) {
  for (const name of ["bin", "dist"])
    cpSync(join(here, name), join(stage, name), { recursive: true });
  const carriers = Object.values(PLATFORMS).map((platform) => [nameFor(platform), version]);
  return { ...client, keywords, optionalDependencies: Object.fromEntries(carriers) };
}

function stageProgram(stage) {
  const platform = PLATFORMS[target];
  if (!platform) throw new Error(`${target} is not one of ${Object.keys(PLATFORMS).join(", ")}`);
  cpSync(program, join(stage, "gleaner"));
  chmodSync(join(stage, "gleaner"), 0o755);
  // Yarn would otherwise leave the program in a zip file.
  return { name: nameFor(platform), os: [platform.os], cpu: [platform.cpu], preferUnplugged: true };
}

const stage = mkdtempSync(join(tmpdir(), "gleaner-npm-"));
try {
  const own = target ? stageProgram(stage) : stageClient(stage);
  const manifest = { ...own, version, description, license };
  writeFileSync(join(stage, "package.json"), JSON.stringify(manifest, null, 2));
  for (const name of ["LICENSE-MIT", "LICENSE-APACHE"]) {
    cpSync(join(here, "../..", name), join(stage, name));
  }
  cpSync(join(here, "README.md"), join(stage, "README.md"));
  const words = ["pack", "--loglevel=warn", `--pack-destination=${resolve(out)}`];
  execFileSync("npm", words, { cwd: stage, stdio: "inherit" });
} finally {
  rmSync(stage, { recursive: true });
}
