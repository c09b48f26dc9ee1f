import { isDeepStrictEqual } from "node:util";
import { Api } from "./api/api.ts";
import { handleOf, type Data } from "./data.ts";
import type { Kind } from "./model/kinds.ts";
import { keyOf } from "./model/links.ts";
import { Reader } from "./read/reader.ts";
import type { Settings } from "./settings.ts";
import { Writer } from "./write/writer.ts";

const MOST_SHOWN = 500;

/** What the tools of one tree share. Making it sends nothing. */
export class Tree {
  readonly settings: Settings;
  readonly api: Api;
  readonly writer: Writer;
  /** Records as they were last shown in full, unless they have been written from here since. */
  readonly #shown = new Map<string, Data>();

  constructor(settings: Settings) {
    this.settings = settings;
    this.api = new Api(settings);
    this.writer = new Writer(this.api, settings.dateOrder, (changes) => {
      for (const { kind, handle } of changes) this.#shown.delete(keyOf({ kind: kind.name, handle }));
    });
  }

  /** For one call. */
  reader(): Reader {
    return new Reader(this.api);
  }

  noteShown(kind: Kind, record: Data): void {
    const key = keyOf({ kind: kind.name, handle: handleOf(record) });
    this.#shown.delete(key);
    this.#shown.set(key, record);
    if (this.#shown.size > MOST_SHOWN) this.#shown.delete(this.#shown.keys().next().value!);
  }

  /** Whether a key of a record is no longer what the model was shown, so that a new value may rest on an old one. */
  hasChangedUnseen(kind: Kind, record: Data, key: string): boolean {
    const shown = this.#shown.get(keyOf({ kind: kind.name, handle: handleOf(record) }));
    return shown !== undefined && !isDeepStrictEqual(shown[key], record[key]);
  }
}
