import { ZodJsonSchemaAdapter } from "@tmcp/adapter-zod";
import { McpServer } from "tmcp";
import { add, description, isStdio, names, schema } from "./tools.js";

const mcp = new McpServer(
  { name: "tmcp", version: "1.0.0" },
  { adapter: new ZodJsonSchemaAdapter(), capabilities: { tools: {} } },
);
for (const name of names) mcp.tool({ name, description, schema: schema() }, add);

if (isStdio) {
  const { StdioTransport } = await import("@tmcp/transport-stdio");
  new StdioTransport(mcp).listen();
} else {
  const [{ HttpTransport }, { serve }] = await Promise.all([import("@tmcp/transport-http"), import("srvx")]);
  const transport = new HttpTransport(mcp, { path: "/mcp" });
  const fetch = async (request) => (await transport.respond(request)) ?? new Response(null, { status: 404 });
  const server = await serve({ fetch, port: 0, hostname: "127.0.0.1", silent: true }).ready();
  console.error(`${server.url}mcp`);
}
