import { fromOpenAPI } from "fastmcp/openapi";

const [spec, baseUrl] = process.argv.slice(2);
const server = await fromOpenAPI({ spec, baseUrl, maxTools: Infinity });
await server.start({ transportType: "stdio" });
