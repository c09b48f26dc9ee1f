import { DatabaseSync } from "@photostructure/sqlite";
import { onTestFinished } from "vitest";
import { createHandler } from "../../src/web/index.ts";

/** D1's interface on SQLite. The real one is in test/interop. */
export function d1() {
  const database = new DatabaseSync(":memory:");
  onTestFinished(() => database.close());
  const bind = (sql, params) => ({ sql, params, all: async () => ({ results: database.prepare(sql).all(...params) }) });
  return {
    prepare: (sql) => ({ bind: (...params) => bind(sql, params) }),
    batch: async (statements) => statements.map(({ sql, params }) => database.prepare(sql).run(...params)),
  };
}

/** Returns a `fetch` that sends each request to the next of two instances. */
export function instances(options) {
  const handlers = [0, 1].map(() => createHandler({ log() {}, ...options }));
  for (const handler of handlers) onTestFinished(handler.close);
  return alternate(handlers);
}

export function alternate(servers) {
  let requests = 0;
  return (url, init) => servers[requests++ % servers.length].fetch(new Request(url, init));
}
