import { generateText, isStepCount, type LanguageModel, type ModelMessage } from "ai";
import { createToolset } from "toolwright/agent";

/** The tools are loaded once, when the app starts. */
export const shop = await createToolset(import.meta.dirname);

/** Answers one request of a chat, and returns the messages to add to it. A refund stops at a request for approval. */
export async function reply(model: LanguageModel, customer: string, messages: ModelMessage[]): Promise<ModelMessage[]> {
  const toolset = shop.as({ id: customer });
  const { responseMessages } = await generateText({
    model,
    messages,
    tools: toolset.aiSdk(),
    toolApproval: toolset.aiSdkApproval(),
    stopWhen: isStepCount(10),
  });
  return responseMessages;
}
