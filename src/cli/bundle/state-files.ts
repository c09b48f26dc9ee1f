import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";

const COMPANION = /-(wal|shm|journal)$/;
const AUDIT_RECORD = /^\{"time":"[^"]+","event":"(call|refusal|consent)"/;

/** What a file is by its contents, whatever it is called: a store or an audit log of Toolwright's, or another database. */
export function stateKind(file: string): "own" | "database" | undefined {
  const main = file.replace(COMPANION, "");
  const start = startOf(main);
  if (AUDIT_RECORD.test(start)) return "own";
  if (!start.startsWith("SQLite format 3\0")) return undefined;
  // The tables of a young store are in its write-ahead log alone.
  const parts = [main, `${main}-wal`].filter(isFile);
  return parts.some(hasOwnTables) ? "own" : "database";
}

/** One that is too large to read is too large to pack. */
function hasOwnTables(file: string): boolean {
  return statSync(file).size < 2 ** 30 && readFileSync(file).includes("CREATE TABLE toolwright_");
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

function startOf(file: string): string {
  if (!isFile(file)) return "";
  const [descriptor, bytes] = [openSync(file, "r"), Buffer.alloc(100)];
  try {
    return bytes.toString("latin1", 0, readSync(descriptor, bytes));
  } finally {
    closeSync(descriptor);
  }
}
