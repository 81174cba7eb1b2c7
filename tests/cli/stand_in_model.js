// Answers every request for a completion with one word, in the protocol that was asked for.
// Usage: node stand_in_model.js PORT LOG COMMAND. Before each answer it runs COMMAND in a shell,
// which is while the agent's session is certain to be open. Requests are appended to LOG.
//
// If there is a file `task` in its folder, it first has the agent run that with its shell tool, once.
// If there is a file `delegate` too, Claude Code first hands that to a subagent with a worktree of its own.
const { execSync } = require("child_process");
const { appendFileSync, existsSync, readFileSync, unlinkSync } = require("fs");
const [port, log, command] = process.argv.slice(2);

const text = "Done.";
const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
const chunk = (delta, finish_reason) => ({ id: "c", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] });
const response = (item) => [
  { type: "response.created", response: { id: "r" } },
  { type: "response.output_item.done", item },
  { type: "response.completed", response: { id: "r", usage } },
];
const message = (content_block, delta, stop_reason) => [
  { type: "message_start", message: { id: `m${Date.now()}`, type: "message", role: "assistant", model: "m", content: [], usage } },
  { type: "content_block_start", index: 0, content_block },
  { type: "content_block_delta", index: 0, delta },
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason }, usage },
  { type: "message_stop" },
];
const candidate = (part) => [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];

// For each protocol: its agent's shell tool, the answer in words, and the answer that calls that tool.
const protocols = {
  "/responses": {
    tool: "exec_command",
    say: () => response({ type: "message", role: "assistant", id: "m", content: [{ type: "output_text", text }] }),
    call: (name, id, cmd) => response({ type: "function_call", name, call_id: id, arguments: JSON.stringify({ cmd, login: false, yield_time_ms: 30000 }) }),
  },
  "/messages": {
    tool: "Bash",
    delegate: (id) => {
      const input = { description: "Work", prompt: "Hello", isolation: "worktree", run_in_background: false };
      return message({ type: "tool_use", id, name: "Agent", input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(input) }, "tool_use");
    },
    say: () => message({ type: "text", text: "" }, { type: "text_delta", text }, "end_turn"),
    call: (name, id, command) =>
      message({ type: "tool_use", id, name, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify({ command, timeout: 600000 }) }, "tool_use"),
  },
  "/chat/completions": {
    tool: "bash",
    say: () => [chunk({ role: "assistant", content: text }, null), chunk({}, "stop")],
    call: (name, id, command) => {
      const call = { name, arguments: JSON.stringify({ command, description: "Work", initial_wait: 600 }) };
      return [chunk({ role: "assistant", tool_calls: [{ index: 0, id, type: "function", function: call }] }, null), chunk({}, "tool_calls")];
    },
  },
  ":streamGenerateContent": {
    tool: "run_shell_command",
    say: () => candidate({ text }),
    call: (name, id, command) => candidate({ functionCall: { name, id, args: { command } } }),
  },
};

function answer({ tool, say, call, delegate }, asked) {
  if (existsSync("delegate") && asked.includes('"name":"Agent"')) {
    unlinkSync("delegate");
    return delegate(`call_${Date.now()}`);
  }
  if (!existsSync("task") || !asked.includes(`"name":"${tool}"`)) return say();
  const task = readFileSync("task", "utf8");
  unlinkSync("task");
  return call(tool, `call_${Date.now()}`, task);
}

require("http").createServer((request, reply) => {
  const body = [];
  request.on("data", (part) => body.push(part)).on("end", () => {
    const path = request.url.split("?")[0];
    const protocol = Object.entries(protocols).find(([end]) => path.endsWith(end))?.[1];
    if (!protocol || request.method !== "POST") return reply.writeHead(404).end("{}");
    const asked = Buffer.concat(body).toString();
    appendFileSync(log, asked + "\n");
    execSync(command);
    reply.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of answer(protocol, asked)) {
      reply.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    reply.end();
  });
}).listen(port, "127.0.0.1", () => console.log("ready"));
