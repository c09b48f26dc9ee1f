import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { clientOf } from "../../support/client.ts";
import { folderWith } from "../../support/process.ts";

/** Starts an API that records each request. `answer` returns a status, headers and a body, and by default `{}` is sent. */
export async function mockApi(answer: any = () => undefined) {
  const requests: any[] = [];
  const handle = async (request, response) => {
    const bytes = await buffer(request);
    const seen = { method: request.method, target: request.url, headers: request.headers, bytes, text: String(bytes) };
    requests.push(seen);
    const [status, headers, body] = answer(seen, response) ?? [200, { "content-type": "application/json" }, "{}"];
    response.writeHead(status, headers).end(body);
  };
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, requests };
}

export const documentOf = (paths, rest = {}) => ({
  openapi: "3.1.1",
  info: { title: "t", version: "1" },
  paths,
  ...rest,
});

export const fileOf = (document) => join(folderWith({ "api.json": JSON.stringify(document) }), "api.json");

/** Serves a document whose server is a mock. `sent` calls the tool "run", and returns the request that arrived. */
export async function importApi(document, { answer, location, ...options }: any = {}) {
  const api = await mockApi(answer);
  const source = { openapi: fileOf(document), baseUrl: api.url, ...location };
  const client = await clientOf({ source, log: () => {}, ...options });
  const sent = async (args = {}, name = "run") => {
    const result = await client.call(name, args);
    if (result.isError) throw new Error(result.text);
    return api.requests.at(-1);
  };
  return { ...api, client, sent };
}

export async function partsOf({ bytes, headers }) {
  return [...(await new Response(bytes, { headers }).formData())] as [string, any][];
}
