import { tool } from "toolwright";

export default tool({
  description: "Use an account",
  execute: async (_, ctx) => (await ctx.account("docs")) && "Read.",
});
