import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

// Made once, outside the factory, which is the faster of the two ways.
const inputSchema = z.object({ a: z.number(), b: z.number() });
const add = ({ a, b }) => ({ content: [{ type: "text", text: `${a + b}` }] });

const handler = createMcpHandler(() => {
  const mcp = new McpServer({ name: "sdk", version: "1.0.0" });
  mcp.registerTool("add", { description: "Add two numbers", inputSchema }, add);
  return mcp;
});
const serve = toNodeHandler(handler);
const server = createServer((request, response) => void serve(request, response));
server.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}/mcp`));
