import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectOfficial } from "../support/official.ts";
import { repository } from "../support/process.ts";
import { serveInProcess, stubEnv } from "../support/server.ts";
import { hosts } from "./hosts.ts";
import { mockModel, PIXEL, toolsetOf } from "./support.ts";

const shop = { source: join(repository, "examples/shop"), limits: { taskWait: 1 } };
const answerTo = ({ form }) => ("confirm" in form.properties ? { confirm: true } : { address: "3 Test Lane" });

/** Each opens the example, and gives a function that takes a model through one turn. */
const ways: Record<string, () => Promise<(calls) => Promise<any>>> = {
  async MCP() {
    const { client, call } = await connectOfficial("2026", await serveInProcess("stdio", shop), {
      "elicitation/create": ({ params }) => ({ action: "accept", content: answerTo({ form: params.requestedSchema }) }),
    });
    const toResult = ({ content, isError = false }) => ({
      text: content.map((block) => block.text ?? "").join("\n"),
      media: content.filter(({ type }) => type === "image").map(({ data }) => data),
      isError,
    });
    return async (calls) => ({
      declared: Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool.inputSchema])),
      results: await Promise.all(calls.map(([name, args]) => call(name, args).then(toResult))),
    });
  },
};
for (const [name, host] of Object.entries(hosts)) {
  ways[name] = async () => {
    const toolset = await toolsetOf({ ...shop, ask: answerTo });
    return (calls) => host(toolset, calls);
  };
}

describe.each(Object.entries(ways))("examples/shop runs unchanged in %s", (_, open) => {
  test("with its data, repair, picture, question, consent and failure", async () => {
    const turn = await open();
    const { declared, results } = await turn([
      ["orders_list", { limit: "1" }],
      ["orders_photo", { id: 1 }],
      ["orders_redirect", { id: 1 }],
      ["orders_photo", { id: 3 }],
    ]);
    expect(
      Object.keys(declared)
        .filter((name) => name !== "read_resource")
        .toSorted(),
    ).toEqual([
      "close_account",
      "orders_list",
      "orders_photo",
      "orders_redirect",
      "orders_refund",
      "task_answer",
      "task_cancel",
      "task_status",
    ]);
    expect(declared.orders_refund).toMatchObject({ properties: { id: { type: "integer" } }, required: ["id"] });
    expect(JSON.parse(results[0].text)).toEqual({ orders: [{ id: 1, item: "Teapot", status: "paid" }] });
    expect(results[1].text).toContain("The parcel with the Teapot:");
    expect(results[1].media).toEqual([PIXEL]);
    expect(results[2].text).toBe("Order 1 goes to 3 Test Lane.");
    expect(results[3].text).toContain("You have no order 3.");
    expect(results.map(({ isError }) => isError)).toEqual([false, false, false, true]);

    expect((await turn([["orders_refund", { id: 2 }]])).results[0].text).toBe("Order 2 is refunded.");
    expect((await turn([["orders_list", {}]])).results[0].text).toContain('"item":"Kettle","status":"refunded"');
  });

  test("with a cool-off that really lasts a day", async () => {
    const turn = await open();
    const say = async (name, args) => (await turn([[name, args]])).results[0].text;
    const taskId = /as the task (\S+),/.exec(await say("close_account", {}))![1];
    await expect
      .poll(() => say("task_status", { taskId, wait: 0 }), { timeout: 20_000 })
      .toMatch(/another (1 d|2[34])/);
    expect(await say("task_cancel", { taskId })).toBe("The task is cancelled.");
  });
});

test("the example's own agent answers for the customer that it is given", async () => {
  stubEnv({ TOOLWRIGHT_STORE: ":memory:" });
  const { reply, shop: toolset } = await import("../../examples/shop/agent.ts");
  onTestFinished(() => toolset.close());
  const messages = await reply(mockModel([["orders_list", {}]]), "bob", [{ role: "user", content: "My orders?" }]);
  expect(JSON.stringify(messages)).toContain("Toaster");
  expect(JSON.stringify(messages)).not.toContain("Teapot");
});
