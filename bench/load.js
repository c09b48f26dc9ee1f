// A load generator on bare sockets. Node's own HTTP client costs more per request than the fastest servers do.
import { connect } from "node:net";

const MODERN = "2026-07-28";
const META = "io.modelcontextprotocol/";

/** Calls `add` on several connections, each with one request in flight, and checks every sum. Gives calls a second. */
export async function callsPerSecond(url, { version, connections, seconds }) {
  const request = await requestMaker(url, version);
  const start = performance.now();
  const counts = await Promise.all(
    Array.from({ length: connections }, () => drive(url, request, start + seconds * 1000)),
  );
  return (counts.reduce((sum, count) => sum + count) * 1000) / (performance.now() - start);
}

async function requestMaker(url, version) {
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": version,
  };
  const clientInfo = { name: "bench", version: "1.0.0" };
  let meta = "";
  if (version === MODERN) {
    Object.assign(headers, { "mcp-method": "tools/call", "mcp-name": "add" });
    const fields = {
      [`${META}protocolVersion`]: version,
      [`${META}clientCapabilities`]: {},
      [`${META}clientInfo`]: clientInfo,
    };
    meta = `,"_meta":${JSON.stringify(fields)}`;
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
    const body = `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"add","arguments":{"a":${id},"b":1}${meta}}}`;
    return `${head}${body.length}\r\n\r\n${body}`;
  };
}

let lastId = 0;

function drive(url, request, deadline) {
  return new Promise((resolve, reject) => {
    let [count, id, response] = [0, 0, ""];
    const socket = connect({ host: url.hostname, port: url.port, noDelay: true }, () =>
      socket.write(request((id = ++lastId))),
    );
    socket.setEncoding("latin1").on("error", reject);
    socket.setTimeout(10_000, () => socket.destroy(new Error("The server stopped answering.")));
    socket.on("data", (text) => {
      if (!isComplete((response += text))) return;
      if (!response.includes(`"text":"${id + 1}"`)) return socket.destroy(new Error(`A wrong answer:\n${response}`));
      [count, response] = [count + 1, ""];
      if (performance.now() < deadline) return socket.write(request((id = ++lastId)));
      socket.destroy();
      resolve(count);
    });
  });
}

function isComplete(response) {
  const bodyStart = response.indexOf("\r\n\r\n") + 4;
  if (bodyStart < 4) return false;
  const length = /content-length: (\d+)/i.exec(response)?.[1];
  return length === undefined ? response.endsWith("\r\n0\r\n\r\n") : response.length >= bodyStart + Number(length);
}
