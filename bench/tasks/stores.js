// Empty stores: a SQLite file, and a database on the server that TEST_POSTGRES_URL names, if it names one.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import postgres from "postgres";

const server = process.env.TEST_POSTGRES_URL;
export const kinds = server ? ["SQLite", "PostgreSQL"] : ["SQLite"];

export async function withStore(kind, work) {
  if (kind === "SQLite") {
    const folder = mkdtempSync(join(tmpdir(), "toolwright-bench-"));
    return work(join(folder, "store.db")).finally(() => rmSync(folder, { recursive: true }));
  }
  const [admin, name] = [postgres(server, { max: 1 }), `bench_${crypto.randomUUID().replaceAll("-", "")}`];
  await admin.unsafe(`CREATE DATABASE ${name}`);
  try {
    return await work(Object.assign(new URL(server), { pathname: name }).href);
  } finally {
    await admin.unsafe(`DROP DATABASE ${name} WITH (FORCE)`);
    await admin.end();
  }
}
