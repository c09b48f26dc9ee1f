import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { Agent, Runner } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { generateText, isStepCount } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { onTestFinished } from "vitest";
import { createToolset } from "../../src/agent/index.ts";
import { tool, z } from "../../src/index.ts";
import { folderWith } from "../support/process.ts";

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A toolset for the user ada that is closed after the test. It also has its `logged` lines and `audited()` records. */
export async function toolsetOf(options) {
  const logged: string[] = [];
  const audit = join(folderWith(), "audit.jsonl");
  const log = (level, message, data) => logged.push(`${level} ${message} ${data?.message ?? ""}`);
  const toolset = await createToolset({ store: ":memory:", user: { id: "ada" }, log, audit, ...options });
  onTestFinished(() => toolset.close());
  const audited = () =>
    readFileSync(audit, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { ...toolset, logged, audited };
}

/** A tool that needs consent, with the list of what it has paid. */
export function payTool(fields = {}) {
  const paid: unknown[] = [];
  const pay = tool({
    args: { amount: z.number() },
    consent: true,
    execute({ amount }, { user }) {
      paid.push([user?.id, amount]);
      return `Paid ${amount}.`;
    },
    ...fields,
  });
  return { pay, paid };
}

export const asText = (input) => (typeof input === "string" ? input : JSON.stringify(input));

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** The AI SDK's mock model. Each turn is a list of `[name, input, id?]`, and an empty one ends the run with a text. */
export function mockModel(...turns) {
  const replies: any[] = [...turns, []].map((calls) => ({
    content: calls.length
      ? calls.map(([toolName, input, id], index) => ({
          type: "tool-call",
          toolCallId: id ?? `call-${index}`,
          toolName,
          input: asText(input),
        }))
      : [{ type: "text", text: "Done." }],
    finishReason: { unified: calls.length ? "tool-calls" : "stop" },
    usage,
    warnings: [],
  }));
  const doStream = replies.map(({ content, finishReason }) => ({
    stream: (ReadableStream as any).from([
      ...content.filter(({ type }) => type === "tool-call"),
      { type: "finish", finishReason, usage },
    ]),
  }));
  return new MockLanguageModelV4({ doGenerate: replies, doStream });
}

/** Runs the AI SDK. `outputs` are the tool results as the model last read them, and `messages` is the whole history. */
export async function generate(tools, turns, { messages = [{ role: "user", content: "Go" }], ...options }: any = {}) {
  const model = mockModel(...turns);
  const result = await generateText({ model, tools, messages, stopWhen: isStepCount(5), ...options });
  const results = model.doGenerateCalls.at(-1)!.prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
  return {
    model,
    outputs: results.map((part: any) => part.output),
    requests: result.content.filter(({ type }) => type === "tool-approval-request") as any[],
    // A history comes back from a browser as JSON.
    messages: JSON.parse(JSON.stringify([...messages, ...result.responseMessages])),
  };
}

/** Returns the history with the user's answer to each request for approval. */
export function answered({ messages, requests }, approved = true) {
  const content = requests.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved }));
  return [...messages, { role: "tool", content }];
}

export const runner = new Runner({ tracingDisabled: true });

/** An agent of the OpenAI Agents SDK, whose model takes the same turns as `mockModel`. */
export function scriptedAgent(tools, ...turns) {
  const steps = turns.map((calls) =>
    calls.map(([name, input, id], index) => functionCall(name, input, { callId: id ?? `call-${index}` })),
  );
  const model = new ScriptedModel([...steps, [assistantMessage("Done.")]]);
  const outputs = () =>
    (model.lastCall!.request.input as any[])
      .filter(({ type }) => type === "function_call_result")
      .map(({ output }) => output);
  return { agent: new Agent({ name: "test", model, tools }), model, outputs };
}

/** A vendor's API on a free port, which gives `replies` in turn and records the requests' bodies. */
export async function fakeApi(...replies) {
  const bodies: any[] = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(replies[bodies.push(body) - 1]));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, bodies };
}
