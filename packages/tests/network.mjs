// unshare --mount --net node network.mjs PROGRAM
//
// A static program cannot load the system's resolver or its TLS library. This shows that it still
// finds a forge through /etc/resolv.conf, and trusts it only if /etc/ssl/certs vouches for it.

import assert from "node:assert/strict";
import { execFile, execSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { homedir } from "node:os";
import { promisify } from "node:util";

const program = process.argv[2];
const shell = (script) => execSync(`set -e; ${script}`, { stdio: "pipe", encoding: "utf8" });
assert.equal(shell("ip -brief link show up"), "", "this is not a new network namespace");

process.chdir(homedir());
shell(`
  ip link set lo up
  echo nameserver 127.0.0.1 >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
  for name in forge stranger; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
      -addext subjectAltName=DNS:forge.test -addext basicConstraints=CA:false \
      -keyout $name.key -out $name.pem
  done
  mkdir certs; mount --bind certs /etc/ssl/certs

  git init -qb main shop; cd shop
  git config user.name Test; git config user.email test@example.invalid
  git commit -qm Start --allow-empty
  git remote add origin https://forge.test/team/shop.git
  git update-ref refs/remotes/origin/main main
  git switch -qc claude/fix; echo fix >fix; git add fix; git commit -qm Fix; git switch -q main
`);
writeFileSync(
  "config.toml",
  '[forge."forge.test"]\nkind = "github"\napi = "https://forge.test/api"',
);

// Answers a question for an IPv4 address with 127.0.0.1, and any other with no address.
const names = createSocket("udp4", (question, asker) => {
  const isForIPv4 = question.readUInt16BE(question.length - 4) === 1;
  const record = Buffer.from(isForIPv4 ? "c00c000100010000003c00047f000001" : "", "hex");
  const answer = Buffer.concat([question, record]);
  answer.writeUInt16BE(0x8180, 2);
  answer.writeUInt16BE(Number(isForIPv4), 6);
  names.send(answer, asker.port, asker.address);
});
const requests = [];
const identity = { key: readFileSync("forge.key"), cert: readFileSync("forge.pem") };
const forge = createServer(identity, (request, response) => {
  requests.push(request.url);
  response.end(request.url.includes("pulls") ? "[]" : '{"default_branch": "main"}');
});
await once(names.bind(53, "127.0.0.1").unref(), "listening");
await once(forge.listen(443, "127.0.0.1").unref(), "listening");

async function scanTrusting(authority) {
  shell(`cp ${authority}.pem certs/ca-certificates.crt; rm -rf .local .cache`);
  const words = ["scan", "--config=config.toml", "--older-than=0", "shop"];
  return (await promisify(execFile)(program, words)).stderr;
}

assert.match(await scanTrusting("stranger"), /certificate is not trusted/);
assert.deepEqual(requests, []);
assert.equal(await scanTrusting("forge"), "");
assert.match(requests[0], /^\/api\/repos\/team\/shop/);
console.log("names and certificates: work");
