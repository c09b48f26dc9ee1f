import { tool, z } from "toolwright";

export const sampling = tool({
  name: "test_sampling",
  description: "Put a prompt to the client's model",
  args: { prompt: z.string() },
  execute: async ({ prompt }, { sample }) => `The model says: ${(await sample({ prompt, maxTokens: 100 })).text}`,
});

export const capital = tool({
  name: "test_input_required_result_sampling",
  description: "Ask the client's model a question",
  execute: async (_, { sample }) => (await sample("Name a capital city.")).text,
});

export const needsSampling = tool({
  name: "test_missing_capability",
  description: "Work only for a client that offers sampling",
  execute: async (_, { sample }) => (await sample("Say anything.")).text,
});

export const roots = tool({
  name: "test_input_required_result_list_roots",
  description: "List the client's roots",
  execute: async (_, { roots }) => ({ roots: await roots() }),
});
