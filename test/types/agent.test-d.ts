// The adapters import no framework or SDK, so their types are checked here against the real ones.
import type Anthropic from "@anthropic-ai/sdk";
import type { Content, GoogleGenAI } from "@google/genai";
import { Agent, type FunctionTool } from "@openai/agents";
import { generateText, streamText, tool as aiTool, ToolLoopAgent, type LanguageModel, type ToolSet } from "ai";
import type OpenAI from "openai";
import { z } from "toolwright";
import { createToolset, type AiSdkOutput } from "toolwright/agent";
import { expectTypeOf } from "vitest";

const toolset = await createToolset({
  source: ".",
  user: { id: 1, role: "admin" },
  ask: async (question, { signal }) => (signal.aborted ? "cancel" : question.kind === "consent" || { name: "Ada" }),
  onProgress: ({ tool, percent }) => console.log(tool, percent),
});

// @ts-expect-error A user needs an id.
toolset.as({ name: "Ada" });
// @ts-expect-error There is no such target.
toolset.aiSdk({ target: "mistral" });

export async function aiSdk(model: LanguageModel) {
  const tools = toolset.aiSdk() satisfies ToolSet;
  const { staticToolResults } = await generateText({ model, prompt: "", tools, toolApproval: toolset.aiSdkApproval() });
  expectTypeOf(staticToolResults[0]!.output).toEqualTypeOf<AiSdkOutput>();
  const own = aiTool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => city });
  streamText({ model, prompt: "", tools: { ...tools, own }, toolApproval: { ...toolset.aiSdkApproval() } });
  return new ToolLoopAgent({ model, tools, toolApproval: toolset.aiSdkApproval() });
}

export const agent = new Agent({ name: "Shop", tools: toolset.openaiAgents({ strict: true }) });
export const functionTools: FunctionTool[] = toolset.openaiAgents();

export async function responses(client: OpenAI) {
  const { tools, answer } = toolset.openaiResponses();
  const { id, output } = await client.responses.create({ model: "", tools, input: "" });
  await client.responses.create({ model: "", tools, previous_response_id: id, input: await answer(output) });
}

export async function chat(client: OpenAI, messages: OpenAI.ChatCompletionMessageParam[]) {
  const { tools, answer } = toolset.openaiChat();
  const { message } = (await client.chat.completions.create({ model: "", tools, messages })).choices[0]!;
  messages.push(message, ...(await answer(message.tool_calls)));
}

export async function anthropic(client: Anthropic, messages: Anthropic.MessageParam[]) {
  const { tools, answer } = toolset.anthropic();
  const { content } = await client.messages.create({ model: "", max_tokens: 1, tools, messages });
  messages.push({ role: "user", content: await answer(content) });
}

export async function gemini(client: GoogleGenAI, contents: Content[]) {
  const { tools, answer } = toolset.gemini();
  const { functionCalls } = await client.models.generateContent({ model: "", contents, config: { tools } });
  contents.push({ role: "user", parts: await answer(functionCalls) });
}
