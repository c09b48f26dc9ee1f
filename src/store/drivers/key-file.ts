import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { randomId } from "../../core/crypto.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import type { StoreLocation } from "../database.ts";
import { makeFolderFor, userStateFolder } from "./location.ts";
import { parsePostgresUrl } from "./postgres-url.ts";

/**
 * Returns the keys that encrypt a store's values: those in TOOLWRIGHT_SECRET, and then that in the store's key file.
 * Without the variable, the file is made. A database on another machine has no file, since its replicas could not share one.
 */
export function readSecrets(location: StoreLocation, isInMemory: boolean): string {
  const given = process.env["TOOLWRIGHT_SECRET"]?.trim() ?? "";
  if (isInMemory) return given || randomId(32);
  const file = keyFileOf(location);
  if (file === undefined) return given;
  try {
    if (given === "" && !existsSync(file)) createKeyFile(file);
    return existsSync(file) ? `${given},${decodeText(readFileSync(file))}` : given;
  } catch (error) {
    throw new SetupError(`Cannot use the key file ${file}: ${messageOf(error)}. Set TOOLWRIGHT_SECRET instead.`);
  }
}

function keyFileOf({ address, isPostgres }: StoreLocation): string | undefined {
  if (!isPostgres) return `${address}.key`;
  const host = parsePostgresUrl(address).get("host") ?? process.env["PGHOST"] ?? "localhost";
  const isLocal = /^(localhost|127(\.\d+){3}|::1|\/[^,]*)$/.test(host);
  return isLocal ? join(userStateFolder(), "postgres.key") : undefined;
}

/** The file is linked into place, so that processes which start together all get the first one's whole key. */
function createKeyFile(file: string): void {
  const temporary = `${file}.${randomId(6)}.tmp`;
  makeFolderFor(file);
  try {
    writeFileSync(temporary, `${randomId(32)}\n`, { mode: 0o600, flush: true });
    linkSync(temporary, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(temporary, { force: true });
  }
}
