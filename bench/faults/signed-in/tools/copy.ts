import { file, tool } from "toolwright";

export default tool({
  description: "Take a file, and give it back",
  execute: async (_, ctx) => file(await ctx.upload("file", "Which file?"), { name: "copy.txt" }),
});
