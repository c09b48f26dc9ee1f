// The floor: it streams an upload to the disk, copies that, and streams the copy back. It parses and checks nothing.
import { createReadStream, createWriteStream } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const [upload, copy] = ["upload", "copy"].map((name) => join(process.env.FOLDER, name));

async function serve(request, response) {
  if (request.url.endsWith("peak")) return response.end(String(process.resourceUsage().maxRSS));
  if (request.method === "GET") return pipeline(createReadStream(copy), response);
  await pipeline(request, createWriteStream(upload));
  await pipeline(createReadStream(upload), createWriteStream(copy));
  response.end();
}

const server = createServer((request, response) => void serve(request, response));
server.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}/mcp`));
