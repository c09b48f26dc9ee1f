// Users who each sign in, call, approve a call, connect an account, and upload and download a file.
import { Pool } from "undici";
import { browserFor, signIn, startIssuer } from "../support/issuer.js";
import { check, Client, MODERN, textOf } from "./support/client.js";
import { KiB, repeat } from "./support/trial.js";

const [WARM_UP, USERS, AT_ONCE, CALLS] = [50, 100, 8, 20];

const linkIn = (reply) => /https:\S+/.exec(reply.result.content.map(({ text }) => text).join("\n"))[0];

export default async function signedInUsers(trial) {
  const issuer = await startIssuer();
  const server = await trial.serve({ project: "signed-in", env: { ISSUER: issuer.origin } });
  const pool = new Pool(server.url.origin);
  trial.afterwards(() => pool.destroy());
  const browserOf = (person) => browserFor(server.url, issuer.origin, person);
  // In the control, the stranger is one of the users.
  const stranger = {
    headers: { authorization: `Bearer ${await signIn(browserOf(trial.control ? "0" : "stranger"))}` },
  };
  const leaks = [];

  async function visit(person) {
    const browser = browserOf(person);
    const headers = { authorization: `Bearer ${await signIn(browser)}` };
    const client = Object.assign(new Client(server.url, MODERN, { pool }), { capabilities: {} });
    const call = (name) => client.call(name, {}, { headers });
    const expect = async (name, text) => {
      const reply = await call(name);
      check(textOf(reply) === text, reply);
    };
    for (let count = 0; count < CALLS; count++) await expect("whoami", person);

    await browser.submit(linkIn(await call("refund")), { verdict: "approve" });
    await expect("refund", "Refunded.");
    await browser.submit(linkIn(await call("read")), { action: "connect" });
    await expect("read", "Read.");

    const [content, body] = [person.padEnd(100 * KiB), new FormData()];
    body.append("file", new Blob([content]), "a.txt");
    await browser.send(linkIn(await call("copy")), { method: "POST", headers, body });
    const link = linkIn(await call("copy"));
    check((await (await browser.send(link, { headers })).text()) === content, link);
    const { status } = await fetch(new URL(new URL(link).pathname, server.url), { method: "HEAD", ...stranger });
    if (status !== 403) leaks.push({ person, status });
  }

  const faults = await repeat(WARM_UP, AT_ONCE, (n) => visit(`${n}`));
  const before = await server.memory();
  faults.push(...(await repeat(USERS, AT_ONCE, (n) => visit(`${WARM_UP + n}`))));
  trial.none(`Users who met a fault, of ${WARM_UP + USERS}`, faults);
  trial.none("Files that a stranger was not refused", leaks);
  trial.atMost("Heap for each user", ((await server.memory()).heap - before.heap) / USERS / KiB, 16, "KiB");
}
