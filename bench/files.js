// Uploads a file, has a tool return it, and downloads it, beside bare node:http streams to the disk. It measures each
// server's peak memory for files of several sizes, and exits 1 if ours grows with the size.
// STORE may be the URL of an empty PostgreSQL database. The default is SQLite.
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { machine, MODERN, rounded, serve } from "./contestants.js";

const SIZES_MB = [25, 100, 400];
/** How much more memory the largest file may take than the one before it, which is a quarter of its size. */
const MAX_GROWTH = 1.2;
const MEBIBYTE = randomBytes(2 ** 20);

const folder = mkdtempSync(join(tmpdir(), "toolwright-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

function* content(megabytes) {
  for (let count = 0; count < megabytes; count++) yield MEBIBYTE;
}

function* form(megabytes) {
  yield '--boundary\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n';
  yield* content(megabytes);
  yield "\r\n--boundary--\r\n";
}

async function post(url, body) {
  const posting = request(url, {
    method: "POST",
    headers: { "content-type": "multipart/form-data; boundary=boundary" },
  });
  const [[response]] = await Promise.all([once(posting, "response"), pipeline(body, posting)]);
  if (response.resume().statusCode !== 200) throw new Error(`The upload got the status ${response.statusCode}.`);
}

async function hashOf(chunks) {
  const hash = createHash("sha1");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

async function call(url, name) {
  const _meta = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
  const mirrored = { "mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": name };
  const response = await fetch(url, {
    method: "POST",
    headers: { accept: "application/json", "content-type": "application/json", ...mirrored },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, _meta } }),
  });
  return (await response.json()).result.content[0].text;
}

const linkIn = (text) => /http:\S+/.exec(text)[0];

const servers = {
  Toolwright: {
    args: (size) => {
      const store = process.env.STORE ?? join(folder, `${size}.db`);
      return ["../dist/cli/main.js", "serve", "files", "--port", "0", "--store", store];
    },
    async copy(url, size) {
      await post(linkIn(await call(url, "copy")), form(size));
      return linkIn(await call(url, "copy"));
    },
    peak: (url) => call(url, "peak"),
  },
  "node:http": {
    args: () => ["servers/files.js"],
    copy: (url, size) => post(url, content(size)).then(() => url),
    peak: async (url) => (await fetch(`${url}/peak`)).text(),
  },
};

async function measure({ args, copy, peak }, size, expected) {
  const { child, url } = await serve({ args: args(size) }, { FOLDER: folder });
  const idle = (await peak(url)) / 1024;
  const startedAt = performance.now();
  const download = await fetch(await copy(url, size));
  if ((await hashOf(download.body)) !== expected) throw new Error("The download differs from the upload.");
  const seconds = (performance.now() - startedAt) / 1000;
  const most = (await peak(url)) / 1024;
  child.kill("SIGKILL");
  return { idle, most, seconds };
}

const rows = [];
for (const size of SIZES_MB) {
  const expected = await hashOf(content(size));
  const ours = await measure(servers.Toolwright, size, expected);
  const floor = await measure(servers["node:http"], size, expected);
  rows.push({
    "file, MB": size,
    "idle, MiB": rounded(ours.idle, 0),
    "peak, MiB": rounded(ours.most, 0),
    "peak ÷ node:http's": rounded(ours.most / floor.most),
    seconds: rounded(ours.seconds, 1),
    "time ÷ node:http's": rounded(ours.seconds / floor.seconds, 1),
  });
}
console.log(machine);
console.table(rows);
if (rows.at(-1)["peak, MiB"] > MAX_GROWTH * rows.at(-2)["peak, MiB"]) process.exitCode = 1;
