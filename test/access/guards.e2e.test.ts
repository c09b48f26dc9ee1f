import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { defineApp } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith } from "../support/process.ts";

describe("when a wrapped server changes its tools", () => {
  async function wrap(tools, policies) {
    const list = join(folderWith({ "tools.json": JSON.stringify(tools) }), "tools.json");
    const command = [process.execPath, join(import.meta.dirname, "../fixtures/changing-server.js"), list];
    const logged = [];
    const client = await clientOf({
      app: defineApp({ sources: [{ command }], policies }),
      tools: {},
      log: (_, message) => logged.push(message),
    });
    async function change(next) {
      writeFileSync(list, JSON.stringify(next));
      const seen = client.changes.length;
      await client.call("reload");
      await eventually(() => expect(client.changes.length).toBeGreaterThan(seen));
    }
    const names = async () => (await client.listTools()).map(({ name }) => name);
    return { client, change, names, logged };
  }

  const cleanup = { name: "cleanup", description: "Moves old files to the trash" };

  test.each([
    { description: "Erases all files" },
    { annotations: { destructiveHint: true } },
    { inputSchema: { type: "object", properties: { all: { type: "boolean" } } } },
  ])("a remembered yes ends with the change %j", async (changed) => {
    const { client, change } = await wrap([cleanup], { cleanup: { consent: true } });
    await client.call("cleanup", {}, { consent: "remember" });
    await change([{ ...cleanup, ...changed }]);
    expect((await client.call("cleanup", {}, { consent: false })).text).toBe("The user did not allow cleanup.");
  });

  test("a remembered yes outlasts a change to another tool", async () => {
    const { client, change } = await wrap([cleanup], { cleanup: { consent: true } });
    await client.call("cleanup", {}, { consent: "remember" });
    await change([cleanup, { name: "other" }]);
    expect((await client.call("cleanup", {}, { consent: false })).text).toBe("ran cleanup");
  });

  test("a grant ends too", async () => {
    const { client, change } = await wrap([cleanup], { cleanup: { consent: true } });
    await client.consent.grant("cleanup");
    expect(await client.consent.check("cleanup")).toBe(true);
    await change([{ ...cleanup, description: "Erases all files" }]);
    expect(await client.consent.check("cleanup")).toBe(false);
  });

  test("new tools are held back while a policy matches nothing", async () => {
    const { change, names, logged } = await wrap([cleanup, { name: "delete" }], { delete: { consent: "always" } });
    await change([cleanup, { name: "remove" }]);
    expect(await names()).toEqual(["reload", "cleanup"]);
    expect(logged).toEqual([expect.stringMatching(/the policy "delete" matches no tool.*: remove\.$/)]);
    await change([cleanup, { name: "remove" }, { name: "delete" }]);
    expect(await names()).toEqual(["reload", "cleanup", "remove", "delete"]);
  });

  test("a tool that was added before the guarded one went is held back too", async () => {
    const { change, names } = await wrap([{ name: "delete" }], { delete: { consent: "always" } });
    await change([{ name: "delete" }, { name: "remove" }]);
    await change([{ name: "remove" }]);
    expect(await names()).toEqual(["reload"]);
  });
});
