// The built package fetches a client's metadata document through the network guard. The client's site is the test's own.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { CALLBACK, OAuthClient } from "./support/client.ts";
import { addReplica, startFront } from "./support/deployment.ts";
import { startProvider } from "./support/provider.ts";

/** Makes the guard take this machine for a public one, which is the only way to have a public site in a test. */
const AS_PUBLIC = `import ipaddr from "${pathToFileURL(createRequire(import.meta.url).resolve("ipaddr.js"))}";
  const { range } = ipaddr.IPv4.prototype;
  ipaddr.IPv4.prototype.range = function () { return String(this) === "127.0.0.1" ? "unicast" : range.call(this); };`;

async function start(isPublic) {
  const folder = folderWith({ "as-public.mjs": AS_PUBLIC });
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key", "-out", "cert"];
  const names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", ["req", "-x509", ...key, ...names], { cwd: folder, stdio: "pipe" });

  const seen = { connections: 0, paths: [] };
  const tls = { key: readFileSync(join(folder, "key")), cert: readFileSync(join(folder, "cert")) };
  const site = createServer(tls, ({ url, headers }, response) => {
    seen.paths.push(url);
    if (url === "/moved.json") return void response.writeHead(302, { location: "/client.json" }).end();
    const client_id = `https://${headers.host}${url === "/copy.json" ? "/client.json" : url}`;
    const client_name = url === "/large.json" ? "x".repeat(200_000) : "Assistant";
    response.writeHead(200, { "content-type": "application/json", "cache-control": "max-age=60" });
    response.end(JSON.stringify({ client_id, client_name, redirect_uris: [CALLBACK] }));
  });
  site.on("connection", () => seen.connections++).listen(0, "127.0.0.1");
  await once(site, "listening");
  onTestFinished(() => site.close().closeAllConnections());

  const [front, provider] = [await startFront(), await startProvider()];
  const preload = isPublic && { NODE_OPTIONS: `--import=${pathToFileURL(join(folder, "as-public.mjs"))}` };
  const server = await addReplica(front, provider.issuer, {
    env: { NODE_EXTRA_CA_CERTS: join(folder, "cert"), ...preload },
  });
  const clientAt = (host, path) =>
    Object.assign(new OAuthClient(front.url, provider.origin), {
      id: `https://${host}:${(site.address() as any).port}${path}`,
    });
  return { seen, server, clientAt };
}

test("a client at a public address signs in by its document, which is fetched once", async () => {
  const { seen, server, clientAt } = await start(true);
  const client = clientAt("127.0.0.1", "/client.json");
  expect((await client.call(await client.refresh(await client.signIn()))).user.name).toBe("Ada");
  for (const path of ["/moved.json", "/copy.json", "/large.json"])
    expect((await clientAt("127.0.0.1", path).ask()).text).toContain("could not be verified");
  expect(seen.paths).toEqual(["/client.json", "/moved.json", "/copy.json", "/large.json"]);
  expect(server.stdout + server.stderr).not.toContain("CIMD");
});

test("a private address gets no connection, whether it is written out or named", async () => {
  const { seen, clientAt } = await start(false);
  for (const host of ["127.0.0.1", "localhost"]) {
    const client = clientAt(host, "/client.json");
    expect(await client.ask()).toMatchObject({ status: 400, text: expect.stringContaining("could not be verified") });
    expect((await client.refresh({ refresh_token: "a:b:c" })).error).toBe("invalid_client");
  }
  expect(seen.connections).toBe(0);
});
