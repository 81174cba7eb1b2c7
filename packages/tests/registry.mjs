// node registry.mjs FOLDER serves the npm packages in FOLDER on loopback, and prints its pid and
// its address. With it, a package manager picks the platform's package as it would for a user.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

const folder = process.argv[2];
const documents = new Map();
const server = createServer((request, response) => {
  const document = documents.get(request.url);
  response.writeHead(document ? 200 : 404).end(document ?? "{}");
});

server.listen(0, "127.0.0.1", () => {
  const origin = `http://127.0.0.1:${server.address().port}`;
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".tgz"))) {
    const path = join(folder, file);
    const manifest = JSON.parse(execFileSync("tar", ["-xzOf", path, "package/package.json"]));
    const { name, version } = manifest;
    const bytes = readFileSync(path);
    const shasum = createHash("sha1").update(bytes).digest("hex");
    const versions = { [version]: { ...manifest, dist: { tarball: `${origin}/${file}`, shasum } } };
    documents.set(`/${file}`, bytes);
    documents.set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
  }
  console.log(process.pid, origin);
});
