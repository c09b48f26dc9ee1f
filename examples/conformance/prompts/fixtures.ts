import { embed, image, prompt, z } from "toolwright";
import { png } from "../media.ts";

export const simple = prompt({
  name: "test_simple_prompt",
  description: "A prompt with no arguments",
  execute: () => "Say hello.",
});

export const withArguments = prompt({
  name: "test_prompt_with_arguments",
  description: "A prompt with two arguments",
  args: { arg1: z.string().describe("The first"), arg2: z.string().describe("The second") },
  complete: { arg1: ["parrot", "parsley", "pear"] },
  execute: ({ arg1, arg2 }) => `Compare ${arg1} with ${arg2}.`,
});

export const withDocument = prompt({
  name: "test_prompt_with_embedded_resource",
  description: "A prompt with a document",
  args: { resourceUri: z.string() },
  execute: ({ resourceUri }) => [
    embed({ uri: resourceUri, mimeType: "text/plain", text: "A document." }),
    "Sum it up.",
  ],
});

export const withPicture = prompt({
  name: "test_prompt_with_image",
  description: "A prompt with a picture",
  execute: () => [image(png, "image/png"), "Describe it."],
});

export const asking = prompt({
  name: "test_input_required_result_prompt",
  description: "A prompt that asks the user first",
  async execute(_, { input }) {
    const { context } = await input("user_context", "What should it be about?", { context: z.string() });
    return `Write about ${context}.`;
  },
});
