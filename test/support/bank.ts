import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { folderWith, repository, run } from "./process.ts";
import { emptyStore } from "./stores.ts";

export const bank = join(repository, "test/fixtures/bank");

/** A store for the bank fixture, and a ledger in which its tools note each thing that they do, from any process. */
export async function openBank(kind = "sqlite") {
  const [store, ledger] = [await emptyStore(kind), join(folderWith(), "ledger")];
  const env = { LEDGER: ledger, TOOLWRIGHT_STORE: store };
  return {
    options: { source: bank, store, env },
    done: () => (existsSync(ledger) ? readFileSync(ledger, "utf8").trim().split("\n") : []),
    cli: (...args) => run(args, { cwd: bank, env }),
  };
}
