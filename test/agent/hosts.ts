// Each host takes a model through one turn of calls, with the real framework or SDK, and reports what the model was sent.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { expect } from "vitest";
import { answered, asText, fakeApi, generate, runner, scriptedAgent } from "./support.ts";

export interface Turn {
  /** The schema of each declared tool, by its name. */
  declared: Record<string, any>;
  /** For each call: its text, the base64 of its media, and whether it is marked as failed. */
  results: { text: string; media: string[]; isError: boolean }[];
  /** All that was sent to the model, as JSON. */
  sent: string;
}

const base64Of = (url) => url.split(";base64,")[1];
const byName = (tools, field) => Object.fromEntries(tools.map((tool) => [tool.name, tool[field]]));

function fromParts(parts, mediaOf, isError?: boolean) {
  const list = typeof parts === "string" ? [{ text: parts }] : [parts].flat();
  const texts = list.filter((part) => "text" in part).map((part) => part.text);
  const text = texts.join("\n");
  const media = list.filter((part) => !("text" in part)).map(mediaOf);
  return { text, media, isError: isError ?? text.startsWith("Error:") };
}

/** The frameworks' hosts approve each request. The others leave consent to the toolset's `ask`. */
export const hosts: Record<string, (toolset, calls: any[], options?) => Promise<Turn>> = {
  async "the AI SDK"(toolset, calls, options) {
    const first = await generate(toolset.aiSdk(options), [calls]);
    const { outputs, model } = first.requests.length
      ? await generate(toolset.aiSdk(options), [], { messages: answered(first) })
      : first;
    return {
      declared: byName(first.model.doGenerateCalls[0]!.tools, "inputSchema"),
      results: outputs.map(({ type, value }) => fromParts(value, (part) => part.data.data, type === "error-text")),
      sent: JSON.stringify(model.doGenerateCalls),
    };
  },

  async "the OpenAI Agents SDK"(toolset, calls, options) {
    const { agent, model, outputs } = scriptedAgent(toolset.openaiAgents(options), calls);
    const { state, interruptions } = await runner.run(agent, "Go");
    for (const item of interruptions) state.approve(item);
    if (interruptions.length > 0) await runner.run(agent, state);
    return {
      declared: byName(model.firstCall!.request.tools, "parameters"),
      results: outputs().map((output) => fromParts(output, (part) => base64Of(part.image ?? part.file))),
      sent: JSON.stringify(model.lastCall!.request),
    };
  },

  async "OpenAI Responses"(toolset, calls, options) {
    const output = calls.map(([name, input], index) => ({
      type: "function_call",
      call_id: `call-${index}`,
      name,
      arguments: asText(input),
    }));
    const api = await fakeApi({ output: [{ type: "reasoning", summary: [] }, ...output] }, { output: [] });
    const { responses } = new OpenAI({ baseURL: api.url, apiKey: "test", maxRetries: 0 });
    const { tools, answer } = toolset.openaiResponses(options);
    const response = await responses.create({ model: "fake", tools, input: "Go" });
    await responses.create({ model: "fake", tools, input: await answer(response.output) });
    const { input } = api.bodies[1];
    checkIds(input, "call_id", calls);
    return {
      declared: byName(api.bodies[0].tools, "parameters"),
      results: input.map((item) => fromParts(item.output, (part) => base64Of(part.image_url ?? part.file_data))),
      sent: JSON.stringify(api.bodies),
    };
  },

  async "OpenAI Chat"(toolset, calls, options) {
    const tool_calls = calls.map(([name, input], index) => ({
      type: "function",
      id: `call-${index}`,
      function: { name, arguments: asText(input) },
    }));
    const api = await fakeApi({ choices: [{ message: { role: "assistant", tool_calls } }] }, { choices: [] });
    const { completions } = new OpenAI({ baseURL: api.url, apiKey: "test", maxRetries: 0 }).chat;
    const { tools, answer } = toolset.openaiChat(options);
    const { choices } = await completions.create({ model: "fake", tools, messages: [{ role: "user", content: "Go" }] });
    await completions.create({ model: "fake", tools, messages: await answer(choices[0]!.message.tool_calls) });
    const answers = api.bodies[1].messages.slice(0, calls.length);
    checkIds(answers, "tool_call_id", calls);
    const pictures = new Map<string, string[]>();
    let owner = "";
    for (const part of api.bodies[1].messages[calls.length]?.content ?? []) {
      if (part.type === "text") owner = /call-\d+/.exec(part.text)![0];
      else pictures.set(owner, [...(pictures.get(owner) ?? []), base64Of(part.image_url.url)]);
    }
    const functions = api.bodies[0].tools.map((tool) => tool.function);
    return {
      declared: byName(functions, "parameters"),
      results: answers.map(({ content, tool_call_id }) => ({
        ...fromParts(content, String),
        media: pictures.get(tool_call_id) ?? [],
      })),
      sent: JSON.stringify(api.bodies),
    };
  },

  async Anthropic(toolset, calls, options) {
    const uses = calls.map(([name, input], index) => ({ type: "tool_use", id: `call-${index}`, name, input }));
    const api = await fakeApi({ content: [{ type: "text", text: "One moment." }, ...uses] }, { content: [] });
    const { messages } = new Anthropic({ baseURL: api.url, apiKey: "test", maxRetries: 0 });
    const { tools, answer } = toolset.anthropic(options);
    const request = { model: "fake", max_tokens: 100, tools };
    const { content } = await messages.create({ ...request, messages: [{ role: "user", content: "Go" }] });
    await messages.create({ ...request, messages: [{ role: "user", content: await answer(content) }] });
    const blocks = api.bodies[1].messages[0].content;
    checkIds(blocks, "tool_use_id", calls);
    return {
      declared: byName(api.bodies[0].tools, "input_schema"),
      results: blocks.map((block) => fromParts(block.content, (part) => part.source.data, block.is_error)),
      sent: JSON.stringify(api.bodies),
    };
  },

  async Gemini(toolset, calls, options) {
    const parts = calls.map(([name, args], index) => ({ functionCall: { id: `call-${index}`, name, args } }));
    const api = await fakeApi({ candidates: [{ content: { role: "model", parts } }] }, { candidates: [] });
    const { models } = new GoogleGenAI({ apiKey: "test", vertexai: false, httpOptions: { baseUrl: api.url } });
    const { tools, answer } = toolset.gemini(options);
    const request = { model: "fake", config: { tools } };
    const { functionCalls } = await models.generateContent({ ...request, contents: "Go" });
    await models.generateContent({ ...request, contents: [{ role: "user", parts: await answer(functionCalls) }] });
    const responses = api.bodies[1].contents[0].parts.map((part) => part.functionResponse);
    checkIds(responses, "id", calls);
    return {
      declared: byName(api.bodies[0].tools[0].functionDeclarations, "parametersJsonSchema"),
      results: responses.map(({ response, parts: media = [] }) => ({
        text: response.output ?? response.error,
        media: media.map((part) => part.inlineData.data),
        isError: "error" in response,
      })),
      sent: JSON.stringify(api.bodies),
    };
  },
};

/** Each API refuses a request in which a call has no answer. */
function checkIds(answers, field, calls) {
  expect(answers.map((answer) => answer[field])).toEqual(calls.map((_, index) => `call-${index}`));
}
