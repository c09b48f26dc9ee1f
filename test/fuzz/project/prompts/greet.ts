import { prompt, z } from "toolwright";

export default prompt({
  args: { name: z.string(), times: z.int().optional() },
  complete: { name: ["Ada", "Alan"] },
  execute: ({ name }) => `Greet ${name}`,
});
