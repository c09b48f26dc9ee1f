import { once } from "node:events";
import { createServer } from "node:net";
import { FastMCP } from "fastmcp";
import { add, description, isStdio, names, schema } from "./tools.js";

const quiet = Object.fromEntries(["debug", "log", "info", "warn", "error"].map((level) => [level, () => {}]));
const mcp = new FastMCP({ name: "fastmcp", version: "1.0.0", logger: quiet });
for (const name of names) mcp.addTool({ name, description, parameters: schema(), execute: async (args) => add(args) });

if (isStdio) {
  await mcp.start({ transportType: "stdio" });
} else {
  // It does not say which port it was given, so one is found first.
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  await mcp.start({ transportType: "httpStream", httpStream: { host: "127.0.0.1", port } });
  console.error(`http://127.0.0.1:${port}/mcp`);
}
