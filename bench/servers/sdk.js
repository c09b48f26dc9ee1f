import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { add, description, isStdio, names, schema } from "./tools.js";

// Made once, outside the factory, which is the faster of the two ways.
const tools = names.map((name) => [name, { description, inputSchema: schema() }]);

function build() {
  const mcp = new McpServer({ name: "sdk", version: "1.0.0" });
  for (const [name, definition] of tools) mcp.registerTool(name, definition, add);
  return mcp;
}

if (isStdio) {
  (await import("@modelcontextprotocol/server/stdio")).serveStdio(build);
} else {
  const [{ createServer }, { toNodeHandler }] = await Promise.all([
    import("node:http"),
    import("@modelcontextprotocol/node"),
  ]);
  const serve = toNodeHandler(createMcpHandler(build));
  const server = createServer((request, response) => void serve(request, response));
  server.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}/mcp`));
}
