import { prompt, z } from "toolwright";

export default prompt({
  description: "Sum up what the notes say about a topic",
  args: { topic: z.string(), length: z.enum(["short", "full"]).default("short") },
  execute: ({ topic, length }) => `Search my notes for "${topic}", and give me a ${length} summary of what they say.`,
});
