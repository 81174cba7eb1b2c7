// Talks to `codex app-server` as its apps do, and prints the result as JSON.
// Usage: node codex_client.js list | start MODE TEXT | resume ID TEXT | fork ID TEXT
// All but `list` then say TEXT in that thread, wait for the answer, and print the thread's id.
const { spawn } = require("child_process");
const [action, subject, text] = process.argv.slice(2);

const server = spawn("codex", ["app-server"], { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map();
const next = (key) => new Promise((resolve) => waiting.set(key, resolve));
const send = (message) => server.stdin.write(JSON.stringify(message) + "\n");
require("readline").createInterface(server.stdout).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.error) throw new Error(line);
  waiting.get(message.method ?? message.id)?.(message.result ?? message.params);
});
let id = 0;
const call = (method, params) => (send({ id: ++id, method, params }), next(id));

(async () => {
  await call("initialize", { clientInfo: { name: "test", version: "1" }, capabilities: { experimentalApi: true } });
  send({ method: "initialized" });
  if (action === "list") {
    console.log(JSON.stringify((await call("thread/list", {})).data.map((thread) => thread.id).sort()));
  } else {
    const { thread } = await call(`thread/${action}`, action === "start" ? { historyMode: subject } : { threadId: subject });
    const completed = next("turn/completed");
    await call("turn/start", { threadId: thread.id, input: [{ type: "text", text }] });
    const { turn } = await completed;
    if (turn.status !== "completed") throw new Error(JSON.stringify(turn));
    console.log(JSON.stringify(thread.id));
  }
  server.stdin.end();
})();
