// Answers every request for a completion with one word, in the protocol that was asked for.
// Usage: node stand_in_model.js PORT LOG COMMAND. Before each answer it runs COMMAND in a shell,
// which is while the agent's session is certain to be open. Requests are appended to LOG.
const { execSync } = require("child_process");
const { appendFileSync } = require("fs");
const [port, log, command] = process.argv.slice(2);

const text = "Done.";
const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
const gemini = { candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }] };
const chunk = (delta, finish_reason) => ({ id: "c", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] });
const streams = {
  "/responses": [
    { type: "response.created", response: { id: "r" } },
    { type: "response.output_item.done", item: { type: "message", role: "assistant", id: "m", content: [{ type: "output_text", text }] } },
    { type: "response.completed", response: { id: "r", usage } },
  ],
  "/messages": [
    { type: "message_start", message: { id: "m", type: "message", role: "assistant", model: "m", content: [], usage } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
    { type: "message_stop" },
  ],
  "/chat/completions": [chunk({ role: "assistant", content: text }, null), chunk({}, "stop")],
  ":streamGenerateContent": [gemini],
};

require("http").createServer((request, response) => {
  const body = [];
  request.on("data", (part) => body.push(part)).on("end", () => {
    const path = request.url.split("?")[0];
    const events = Object.entries(streams).find(([end]) => path.endsWith(end))?.[1];
    if (!events || request.method !== "POST") return response.writeHead(404).end("{}");
    appendFileSync(log, Buffer.concat(body) + "\n");
    execSync(command);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) {
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
}).listen(port, "127.0.0.1", () => console.log("ready"));
