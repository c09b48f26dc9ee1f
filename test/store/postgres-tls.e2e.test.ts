import { execFileSync } from "node:child_process";
import { appendFileSync, chmodSync, chownSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { StoreOutage } from "../../src/store/database.ts";
import { camelCasePool } from "../../src/store/drivers/postgres.ts";
import { eventually, folderWith, repository, run } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";

afterEach(() => void vi.unstubAllEnvs());

const IS_ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const isEncrypted = async (url) => (await storeAt(url).query<any>(IS_ENCRYPTED))[0].ssl;

describe.skipIf(!storeKinds.includes("postgres") || process.platform !== "linux")("with a server of its own", () => {
  let folder, port;
  const file = (name) => join(folder, name);
  const control = (action) =>
    execFileSync(join(repository, ".ci/postgres"), [action, folder], { encoding: "utf8", stdio: "pipe" });
  const at = (query = "", { user = "postgres", host = "127.0.0.1" } = {}) =>
    `postgres://${user}@${host}:${port}/postgres?${query}`;
  const sql = (statement) => storeAt(at("sslmode=disable")).query(statement);

  function certify(name, subject, ...more) {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-out", `${name}.crt`, "-subj", `/CN=${subject}`, ...more];
    execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
  }

  async function setTls(setting) {
    appendFileSync(file("data/postgresql.conf"), `ssl = ${setting}\n`);
    await sql("SELECT pg_reload_conf()");
    await eventually(async () => expect(await sql("SHOW ssl")).toEqual([{ ssl: setting }]));
  }

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), "toolwright-tls-"));
    port = new URL(control("start")).port;
    control("stop");
    const signed = ["-CA", "ca.crt", "-CAkey", "ca.key"];
    certify("ca", "Test CA");
    certify("other", "Other CA");
    certify("server", "db.test", ...signed, "-sha384", "-addext", "subjectAltName=IP:127.0.0.1,DNS:db.test");
    certify("client", "carl", ...signed);
    const { uid, gid } = statSync(folder);
    chownSync(file("server.key"), uid, gid);
    chmodSync(file("server.key"), 0o600);
    const files = { ssl_cert_file: "server.crt", ssl_key_file: "server.key", ssl_ca_file: "ca.crt" };
    const lines = Object.entries(files).map(([name, value]) => `${name} = '${file(value)}'\n`);
    appendFileSync(file("data/postgresql.conf"), `ssl = on\nfsync = off\n${lines.join("")}`);
    const rules = ["hostssl all sam all scram-sha-256", "hostssl all carl all cert", "host all postgres all trust"];
    writeFileSync(file("data/pg_hba.conf"), [...rules, "local all all trust", ""].join("\n"));
    control("start");
  }, 120_000);

  afterAll(() => {
    control("stop");
    rmSync(folder, { recursive: true, force: true });
  });

  test("TLS is used unless it is disabled, by the task engine's pool too", async () => {
    expect(await isEncrypted(at())).toBe(true);
    expect(await isEncrypted(at("sslmode=require"))).toBe(true);
    expect(await isEncrypted(at("sslmode=disable"))).toBe(false);
    const pool = camelCasePool(at());
    expect([...(await pool.unsafe(IS_ENCRYPTED).finally(() => pool.end()))]).toEqual([{ ssl: true }]);
  });

  test("PGSSLMODE and PGSSLROOTCERT are honoured, and the URL wins over them", async () => {
    vi.stubEnv("PGSSLMODE", "verify-full");
    await expect(isEncrypted(at())).rejects.toThrow("certificate");
    expect(await isEncrypted(at("sslmode=disable"))).toBe(false);
    vi.stubEnv("PGSSLROOTCERT", file("ca.crt"));
    expect(await isEncrypted(at())).toBe(true);
  });

  test("verify-full checks the host's name, and verify-ca only who signed", async () => {
    const as = (host, mode) => at(`hostaddr=127.0.0.1&sslrootcert=${file("ca.crt")}&sslmode=${mode}`, { host });
    expect(await isEncrypted(as("db.test", "verify-full"))).toBe(true);
    await expect(isEncrypted(as("other.test", "verify-full"))).rejects.toThrow("does not match");
    expect(await isEncrypted(as("other.test", "verify-ca"))).toBe(true);
  });

  test.each(["require", "verify-ca"])(
    "with %s, another authority's certificate is refused, as no outage",
    async (mode) => {
      const error = await isEncrypted(at(`sslmode=${mode}&sslrootcert=${file("other.crt")}`)).catch((cause) => cause);
      expect(error.message).toContain("certificate");
      expect(error).not.toBeInstanceOf(StoreOutage);
    },
  );

  test("a client certificate logs in", async () => {
    await sql("CREATE ROLE carl LOGIN SUPERUSER");
    await expect(isEncrypted(at("", { user: "carl" }))).rejects.toThrow("client certificate");
    const query = `sslcert=${file("client.crt")}&sslkey=${file("client.key")}`;
    expect(await isEncrypted(at(query, { user: "carl" }))).toBe(true);
  });

  test("channel_binding=require logs in with a password, and refuses a login that is not bound", async () => {
    await sql("CREATE ROLE sam LOGIN SUPERUSER PASSWORD 'p@ß'");
    const query = "sslmode=require&channel_binding=require";
    const user = `sam:${encodeURIComponent("p@ß")}`;
    expect(await isEncrypted(at(query, { user }))).toBe(true);
    expect(await isEncrypted(at("channel_binding=prefer", { user }))).toBe(true);
    await expect(isEncrypted(at(query, { user: "sam:wrong" }))).rejects.toThrow("password authentication failed");
    await expect(isEncrypted(at(query))).rejects.toThrow("channel_binding is required");
    await expect(isEncrypted(at("sslmode=disable&channel_binding=require"))).rejects.toThrow("has no TLS");
    // The server admits this user only over TLS, so each of the command's connections has it.
    const migrated = await run(["migrate", "--store", at(query, { user })], { cwd: folderWith() });
    expect(migrated).toMatchObject({ code: 0, stderr: "" });
  });

  test("a socket's folder can be the host, in a parameter or percent-encoded", async () => {
    expect(await isEncrypted(`postgres://postgres@/postgres?host=${folder}&port=${port}&sslmode=require`)).toBe(false);
    expect(await isEncrypted(at("", { host: encodeURIComponent(folder) }))).toBe(false);
  });

  test("the next host is tried when one is down, and none that answers is an outage", async () => {
    const down = encodeURIComponent(folderWith());
    expect(await isEncrypted(at("", { host: `${down}:1,127.0.0.1` }))).toBe(true);
    await expect(isEncrypted(at("", { host: down }))).rejects.toBeInstanceOf(StoreOutage);
  });

  test("pgbouncer=true prepares no statements, and other parameters are the server's settings", async () => {
    const store = storeAt(`${await emptyStore("postgres")}?pgbouncer=true&statement_timeout=9s`);
    expect(await store.query("SELECT name FROM pg_prepared_statements")).toEqual([]);
    expect(await store.query("SHOW statement_timeout")).toEqual([{ statement_timeout: "9s" }]);
  });

  test("a server without TLS is used in plain text only if TLS is not required", async () => {
    await setTls("off");
    expect(await isEncrypted(at())).toBe(false);
    vi.stubEnv("PGSSLMODE", "require");
    const pool = camelCasePool(at());
    // More failures than the pool has connections, to show that none is lost to it.
    const tries = await Promise.allSettled(Array.from({ length: 12 }, () => pool.unsafe("SELECT 1")));
    for (const { reason } of tries as any[]) expect(reason.message).toContain("the server does not offer it");
    await setTls("on");
    expect([...(await pool.unsafe(IS_ENCRYPTED).finally(() => pool.end()))]).toEqual([{ ssl: true }]);
  });
});
