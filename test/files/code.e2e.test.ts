import { expect, test } from "vitest";
import { clientOf } from "../support/client.ts";
import { tools } from "./support.ts";

test.each([
  ["returns it", "return tools.make({})"],
  ["leaves it out", 'await tools.make({}); return "done"'],
  ["fails afterwards", 'await tools.make({}); throw new Error("no")'],
])("the user gets a file once from a script that %s", async (_, code) => {
  const { content, text } = await (await clientOf({ tools, code: true })).call("run_code", { code });
  expect(content.filter(({ type }) => type === "resource_link")).toMatchObject([{ name: "data.bin", size: 5 }]);
  expect(text.match(/is saved at/g)).toHaveLength(1);
});
