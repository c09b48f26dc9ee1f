import { createRequire } from "node:module";
import { Socket } from "node:net";

// The name "#sqlite" is known only inside Toolwright's own package.
const require = createRequire(new URL("../../package.json", import.meta.url));

/** The driver that Toolwright picks. Node 20 has none of its own, so stock OpenWorkflow is handed this one too. */
export const sqlite = require(process.versions.sqlite ? "node:sqlite" : "#sqlite");

/** Counts statements at the driver: on SQLite as they are run, and on PostgreSQL as writes to sockets. Gives the count so far. */
export function countStatements(store) {
  let count = 0;
  if (store.startsWith("postgres")) {
    Socket.prototype.write = new Proxy(Reflect.get(Socket.prototype, "write"), {
      apply: (...call) => (count++, Reflect.apply(...call)),
    });
    return () => count;
  }
  const counting = (statement) =>
    Object.fromEntries(
      ["all", "get", "run"].map((name) => [name, (...params) => (count++, statement[name](...params))]),
    );
  const Real = sqlite.DatabaseSync;
  const DatabaseSync = function (path) {
    const database = new Real(path);
    return {
      exec: (sql) => database.exec(sql),
      prepare: (sql) => counting(database.prepare(sql)),
      close: () => database.close(),
    };
  };
  if (process.versions.sqlite) Object.assign(sqlite, { DatabaseSync });
  else require.cache[require.resolve("#sqlite")].exports = { DatabaseSync };
  return () => count;
}
