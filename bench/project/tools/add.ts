import { tool, z } from "toolwright";

const names = Array.from({ length: Number(process.env.TOOLS ?? 1) }, (_, index) =>
  index === 0 ? "add" : `add_${index}`,
);

module.exports = Object.fromEntries(
  names.map((name) => [
    name,
    tool({
      name,
      description: "Add two numbers",
      args: { a: z.number(), b: z.number() },
      execute: ({ a, b }) => `${a + b}`,
    }),
  ]),
);
