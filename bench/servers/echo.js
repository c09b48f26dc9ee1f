// The ceiling: it parses the request and answers, and checks nothing.
import { createServer } from "node:http";

const server = createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const { id, params } = JSON.parse(Buffer.concat(chunks));
    const text = `${params.arguments.a + params.arguments.b}`;
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id,
      result: { resultType: "complete", content: [{ type: "text", text }] },
    });
    response.writeHead(200, { "content-type": "application/json", "content-length": body.length }).end(body);
  });
});
server.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}/mcp`));
