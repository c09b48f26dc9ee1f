import { once } from "node:events";
import { createServer } from "node:http";
// Calls over HTTP with an OAuth token, beside plain ones, in alternating rounds on loopback.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { machine, MODERN, ours, rounded, ROUNDS, serve } from "./contestants.js";
import { prepareLoad } from "./load.js";

const [WARM_UP, SECONDS] = [3, 0.4];
const { publicKey, privateKey } = await generateKeyPair("RS256");
const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
const issuer = createServer((_, response) => response.end(keys)).listen(0, "127.0.0.1");
await once(issuer, "listening");
const JWKS_URI = `http://127.0.0.1:${issuer.address().port}/keys`;
const token = await new SignJWT({ iss: "https://login.example.com", aud: "https://mcp.example.com/mcp", sub: "bench" })
  .setExpirationTime("1h")
  .setProtectedHeader({ alg: "RS256" })
  .sign(privateKey);

const tokened = { ...ours, args: ours.args.with(-1, "tokened") };
const rows = [];
for (const [name, server, key, env] of [
  ["No authentication", ours, undefined, {}],
  ["A token", tokened, token, { JWKS_URI }],
  ["A token, with remember: 0", tokened, token, { JWKS_URI, VERIFY_EACH: "1" }],
]) {
  const { url } = await serve(server, { TOOLS: 1, ...env });
  const load = await prepareLoad(url, { version: MODERN, key, method: "tools/call", tools: 1, connections: 16 });
  await load(WARM_UP);
  rows.push({ name, load, calls: 0, elapsed: 0 });
}
for (let round = 0; round < 4 * ROUNDS; round++) {
  for (const row of round % 2 ? rows.toReversed() : rows) {
    const { times, elapsed } = await row.load(SECONDS);
    row.calls += times.length;
    row.elapsed += elapsed;
  }
}

const rateOf = ({ calls, elapsed }) => (1000 * calls) / elapsed;
const columns = (row) => ({ "per second": Math.round(rateOf(row)), "× plain": rounded(rateOf(row) / rateOf(rows[0])) });
console.log(machine);
console.table(Object.fromEntries(rows.map((row) => [row.name, columns(row)])));
process.exit();
