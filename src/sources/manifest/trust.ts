import { createHash } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, SetupError } from "../../core/errors.ts";
import { bomEncodingOf } from "../../core/text.ts";
import { writeFileAtomically } from "../atomic-write.ts";
import { withoutBom } from "../text-file.ts";
import { labelOf, type FileOrUrl } from "./file-or-url.ts";

/**
 * Trust on first use, for one manifest. A record's key is the manifest's whole URL or absolute path.
 * git-doc-mcp kept one under the argument as typed, so until there is a record of ours, those are looked for too.
 */
export class TrustRecord {
  readonly #home: string;
  readonly #target: FileOrUrl;
  /** The keys of our own records. */
  readonly #names: readonly string[];
  /** The keys that git-doc-mcp may have used for its records. */
  readonly #spellings: readonly string[];

  constructor(home: string, target: FileOrUrl, typed: string) {
    this.#home = home;
    this.#target = target;
    if (target instanceof URL) {
      this.#names = [target.href.replace(/#.*/s, "")];
      this.#spellings = [typed];
    } else {
      const near = relative(process.cwd(), target);
      // Both paths get a record, so that neither a new link to the file nor a link in its place is a first use.
      this.#names = [...new Set([target, realpathSync(target)])];
      this.#spellings = [typed, near, `.${sep}${near}`, pathToFileURL(target).href];
    }
  }

  /** Returns the hashes on record. The manifest has to match them all. */
  recorded(): string[] {
    const own = this.#readAll(this.#names);
    return own.length > 0 ? own : this.#readAll(this.#spellings).slice(0, 1);
  }

  /** Throws if the manifest has changed, and else records it. */
  check(text: string): void {
    const hash = hashOf(text);
    const previous = this.recorded().find((recorded) => recorded !== hash);
    if (previous === undefined) return this.accept(text);
    const own = this.#target instanceof URL ? "" : ' After an edit of your own, "toolwright rehash" accepts it too.';
    throw new SetupError(
      `The manifest ${labelOf(this.#target)} has changed since it was last used: it was ${previous}, and is now ${hash}.` +
        `${explainMismatch(text, previous)} If you expected that, pass --trust-changed.${own}`,
    );
  }

  accept(text: string): void {
    const hash = hashOf(text);
    for (const name of this.#names.filter((it) => this.#read(it) !== hash)) {
      try {
        writeFileAtomically(this.#fileOf(name), hash);
      } catch (error) {
        throw new SetupError(`Cannot record trust: ${messageOf(error)}. Pin it with --manifest-hash ${hash} instead.`);
      }
    }
  }

  #readAll(names: readonly string[]): string[] {
    return names.map((name) => this.#read(name)).filter((hash) => hash !== undefined);
  }

  #read(name: string): string | undefined {
    try {
      return readFileSync(this.#fileOf(name), "utf8").trim();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw new SetupError(`Cannot read the trust record ${this.#fileOf(name)}: ${messageOf(error)}`);
    }
  }

  #fileOf(name: string): string {
    return join(this.#home, "trust", hexDigest(name).slice(0, 16), "manifest.trust");
  }
}

/** Returns the folder for trust records, the audit log and the cache. It is git-doc-mcp's, so that its records count. */
export function manifestHome(): string {
  return join(homedir(), ".git-doc-mcp");
}

export const HASH = /^sha256:[\da-f]{64}$/i;

function hexDigest(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function hashOf(text: string): string {
  return `sha256:${hexDigest(text)}`;
}

/** Throws unless `text` has the hash. The message ends with `fix`, unless line endings or a BOM are the cause. */
export function checkHash(text: string, expected: string, label: string, fix = ""): void {
  const actual = hashOf(text);
  if (actual === expected) return;
  const advice = explainMismatch(text, expected) || fix;
  throw new SetupError(`Hash mismatch for ${label}: expected ${expected}, but it is ${actual}.${advice}`);
}

/** Returns a sentence to append if `text` misses the hash only by its line endings or a BOM, and else "". */
function explainMismatch(text: string, expected: string): string {
  const body = withoutBom(text);
  const bom = text.slice(0, text.length - body.length);
  const otherBom = bom ? "" : "\ufeff";
  const bomFault = bom
    ? "a byte-order mark (BOM) that it has gained"
    : "a byte-order mark (BOM) that was hashed with it (in a download, none counts)";
  if (hashOf(otherBom + body) === expected) return ` It differs only in ${bomFault}.`;

  for (const [name, ending] of Object.entries({ LF: "\n", CRLF: "\r\n" })) {
    const other = body.replace(/\r\n?|\n/g, ending);
    const mark = [bom, otherBom].find((start) => hashOf(start + other) === expected);
    if (mark === undefined) continue;
    const also = mark === bom ? "" : `, and in ${bomFault}`;
    return ` It differs only in its line endings, which were ${name} when it was hashed${also}. "* -text" in .gitattributes keeps git from changing them.`;
  }
  return "";
}

/** Returns the BOM that `bytes` start with, or an empty string. A local file is hashed together with its BOM. */
export function bomOf(bytes: Uint8Array): string {
  return bomEncodingOf(bytes) ? "\ufeff" : "";
}
