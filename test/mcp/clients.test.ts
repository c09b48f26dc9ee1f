import { describe, expect, test } from "vitest";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { accept, transports } from "../support/wire.ts";

const handlers = {
  "elicitation/create": ({ params }) =>
    accept({ "Which dish?": { dish: "soup" }, "Who are you?": { name: "Ada" } }[params.message] ?? { count: 3 }),
  "sampling/createMessage": () => ({ role: "assistant", model: "m", content: { type: "text", text: "Hello" } }),
  "roots/list": () => ({ roots: [{ uri: "file:///home" }] }),
};

describe.each(officialClients)("the official client %s", (kind) => {
  test.each(transports)("lists, calls, gets progress, answers and cancels over %s", async (transport) => {
    const { client, call } = await connectOfficial(kind, await serveInProcess(transport), handlers);
    const text = async (...args: [any, any?, any?]) => (await call(...args)).content[0].text;
    if (kind !== "1.32") expect(kind).toContain(client.getNegotiatedProtocolVersion());
    expect(client.getServerVersion()).toMatchObject({ name: "kitchen", version: "1.2.3" });
    expect(client.getInstructions()).toBe("Everything but the sink.");

    const { tools } = await client.listTools();
    expect(tools.find(({ name }) => name === "add")).toMatchObject({ annotations: { readOnlyHint: true } });
    expect(await text("add", { a: 2, b: 3 })).toBe("5");
    expect((await call("stock")).structuredContent).toEqual({ count: 3 });
    expect((await call("gallery")).content).toHaveLength(5);
    const { structuredContent: trees } = await call("forest");
    expect(kind.includes("2026") ? trees : trees.result).toMatchObject([{ children: [{ label: "acorn" }] }]);

    const progress = [];
    expect(await text("cook", { pause: 100 }, { onprogress: (update) => progress.push(update) })).toBe("cooked");
    expect(progress[0]).toMatchObject({ progress: 50, total: 100, message: "step 1" });

    expect(await text("order")).toBe("3 soup");
    expect(await text("events")).toBe("before,after");
    expect(await text("survey")).toBe("Hello Ada in file:///home");

    const controller = new AbortController();
    await expect(call("hang", {}, { signal: controller.signal, onprogress: () => controller.abort() })).rejects.toThrow(
      /abort/i,
    );
    await eventually(async () => expect(await text("events")).toBe("AbortError"));

    const { messages } = await client.getPrompt({ name: "menu", arguments: { season: "winter", guests: "4" } });
    expect(messages[0].content.text).toBe("A winter menu for 5 chairs");
    expect((await client.readResource({ uri: "recipe://soup" })).contents[0].text).toBe('{"serves":4}');
  });
});
