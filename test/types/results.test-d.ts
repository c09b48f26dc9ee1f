import { image, result, tool, z } from "toolwright";

const output = { ids: z.array(z.int()), unit: z.enum(["m", "km"]) };

tool({ execute: () => result({ text: "Nothing", content: [image("AAAA", "image/png"), "more"], meta: { a: 1 } }) });
tool({ output, execute: () => result({ text: "2", data: { ids: [1, 2], unit: "m" } }) });
tool({
  output,
  args: { n: z.int() },
  execute: async ({ n }) => (n > 0 ? result({ data: { ids: [n], unit: "km" } }) : { ids: [], unit: "m" }),
});
// @ts-expect-error: the data has the wrong type
tool({ output, execute: () => result({ data: { ids: ["1"], unit: "m" } }) });
// @ts-expect-error: the data is missing
tool({ output, execute: () => result({ text: "2" }) });
// @ts-expect-error: there is no such part
result({ structuredContent: {} });

tool({
  output,
  execute: () => ({ content: [{ type: "text", text: "1" }], structuredContent: { ids: [1], unit: "m" } }),
});
tool({ output, execute: () => ({ content: [{ type: "text", text: "No luck" }], isError: true }) });
// @ts-expect-error: the data has the wrong type
tool({ output, execute: () => ({ content: [], structuredContent: { ids: 1, unit: "m" } }) });
// @ts-expect-error: the data is missing
tool({ output, execute: () => ({ content: [] }) });
