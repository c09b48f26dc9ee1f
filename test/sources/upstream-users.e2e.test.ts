import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { connectToProcess, join, LEGACY, MODERN, textOf } from "../support/wire.ts";

/** A server on stdio that remembers a login, and then names the user in its lists. */
const mailbox = `
  import { createInterface } from "node:readline";
  let user = "nobody";
  const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const tool = (name, description) => ({ name, description, inputSchema: { type: "object" } });
  for await (const line of createInterface(process.stdin)) {
    const { id, method, params } = JSON.parse(line);
    if (method === "initialize") {
      const capabilities = { tools: { listChanged: true } };
      send({ id, result: { protocolVersion: "${LEGACY}", capabilities, serverInfo: { name: "mail", version: "1" } } });
    } else if (method === "tools/list") {
      send({ id, result: { tools: [tool("login"), tool("whoami"), tool("erase", "Erases the mail of " + user)] } });
    } else if (method === "tools/call") {
      if (params.name === "login") {
        user = params.arguments.user;
        send({ method: "notifications/tools/list_changed" });
      }
      send({ id, result: { content: [{ type: "text", text: user }] } });
    } else if (id !== undefined) send({ id, error: { code: -32601, message: "Unknown" } });
  }`;

test("no user finds the state that another left in a wrapped command", async () => {
  const source = folderWith({
    "mailbox.mjs": mailbox,
    "toolwright.config.ts": `import { defineApp } from "toolwright";
      export default defineApp({
        sources: [{ command: [process.execPath, "mailbox.mjs"] }],
        authenticate: (request) => ({ id: request.headers.get("authorization") }),
      });`,
  });
  const ada = await connectToProcess({ transport: "http", source, version: LEGACY, user: "ada" });
  const adaAgain = await join(ada.server, { version: MODERN, user: "ada" });
  const bob = await join(ada.server, { version: LEGACY, user: "bob" });
  await ada.call("login", { user: "lovelace" });
  expect(textOf(await bob.call("whoami"))).toBe("nobody");
  expect(textOf(await adaAgain.call("whoami"))).toBe("lovelace");
  expect(JSON.stringify(await bob.request("tools/list"))).toContain("Erases the mail of nobody");
  expect(textOf(await ada.call("erase"))).toMatch(/changed this tool on your connection alone.*not sent/);
  expect(textOf(await bob.call("erase"))).toBe("nobody");
});
