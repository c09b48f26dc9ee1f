// A load generator on bare sockets. Node's own HTTP client costs more per request than the fastest servers do.
import { connect } from "node:net";

const MODERN = "2026-07-28";
const META = "io.modelcontextprotocol/";

/**
 * Makes clients that call `add`, or list `tools` tools, each with one request in flight, and that check every answer.
 * The function that it gives runs them for a while, and gives the time of each request and of all, in milliseconds.
 */
export async function prepareLoad(url, { version, method, tools, connections, key }) {
  // Each has a session of its own, where the revision has sessions.
  const clients = await Promise.all(Array.from({ length: connections }, () => requestMaker(url, version, method, key)));
  const wanted = method === "tools/call" ? (id) => `"text":"${id + 1}"` : () => `"name":"add_${tools - 1}"`;
  return async (seconds) => {
    const [start, times] = [performance.now(), []];
    const job = { wanted, times, deadline: start + seconds * 1000 };
    await Promise.all(clients.map((request) => drive(url, request, job)));
    return { times, elapsed: performance.now() - start };
  };
}

async function requestMaker(url, version, method, key) {
  const isCall = method === "tools/call";
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": version,
    ...(key && { authorization: `Bearer ${key}` }),
  };
  const clientInfo = { name: "bench", version: "1.0.0" };
  let meta = "";
  if (version === MODERN) {
    Object.assign(headers, { "mcp-method": method, ...(isCall && { "mcp-name": "add" }) });
    const fields = {
      [`${META}protocolVersion`]: version,
      [`${META}clientCapabilities`]: {},
      [`${META}clientInfo`]: clientInfo,
    };
    meta = `${isCall ? "," : ""}"_meta":${JSON.stringify(fields)}`;
  } else {
    const post = (message) =>
      fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", ...message }) });
    const response = await post({
      id: 0,
      method: "initialize",
      params: { protocolVersion: version, capabilities: {}, clientInfo },
    });
    await response.text();
    if (response.headers.has("mcp-session-id")) headers["mcp-session-id"] = response.headers.get("mcp-session-id");
    await post({ method: "notifications/initialized" });
  }
  const lines = Object.entries({ host: url.host, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  const head = `POST ${url.pathname} HTTP/1.1\r\n${lines.join("")}content-length: `;
  return (id) => {
    const call = isCall ? `"name":"add","arguments":{"a":${id},"b":1}` : "";
    const body = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${call}${meta}}}`;
    return `${head}${body.length}\r\n\r\n${body}`;
  };
}

let lastId = 0;

function drive(url, request, { wanted, times, deadline }) {
  return new Promise((resolve, reject) => {
    let [id, sentAt, response, length] = [0, 0, "", undefined];
    const send = () => {
      id = ++lastId;
      [sentAt, response, length] = [performance.now(), "", undefined];
      socket.write(request(id));
    };
    const socket = connect({ host: url.hostname, port: url.port, noDelay: true }, send);
    socket.setEncoding("latin1").on("error", reject);
    socket.setTimeout(10_000, () => socket.destroy(new Error("The server stopped answering.")));
    socket.on("data", (text) => {
      length ??= lengthOf(response + text);
      response += text;
      const isComplete = length === Infinity ? response.endsWith("\r\n0\r\n\r\n") : response.length >= length;
      if (!isComplete) return;
      if (!response.includes(wanted(id)))
        return socket.destroy(new Error(`A wrong answer:\n${response.slice(0, 2000)}`));
      const now = performance.now();
      times.push(now - sentAt);
      if (now < deadline) return send();
      socket.destroy();
      resolve();
    });
  });
}

/** With its head; `Infinity` if it comes in chunks, and nothing while the head is incomplete. */
function lengthOf(response) {
  const bodyStart = response.indexOf("\r\n\r\n") + 4;
  if (bodyStart < 4) return undefined;
  return bodyStart + Number(/content-length: (\d+)/i.exec(response.slice(0, bodyStart))?.[1] ?? Infinity);
}
