import { ZodJsonSchemaAdapter } from "@tmcp/adapter-zod";
import { HttpTransport } from "@tmcp/transport-http";
import { serve } from "srvx";
import { McpServer } from "tmcp";
import { z } from "zod";

const mcp = new McpServer(
  { name: "tmcp", version: "1.0.0" },
  { adapter: new ZodJsonSchemaAdapter(), capabilities: { tools: {} } },
);
const schema = z.object({ a: z.number(), b: z.number() });
mcp.tool({ name: "add", description: "Add two numbers", schema }, ({ a, b }) => ({
  content: [{ type: "text", text: `${a + b}` }],
}));

const transport = new HttpTransport(mcp, { path: "/mcp" });
const fetch = async (request) => (await transport.respond(request)) ?? new Response(null, { status: 404 });
const server = await serve({ fetch, port: 0, hostname: "127.0.0.1", silent: true }).ready();
console.error(`${server.url}mcp`);
