import { Api } from "./api/api.ts";
import { ServerTree } from "./api/server-tree.ts";
import type { Backend, WholeTree } from "./backend.ts";
import { getOrCreate } from "./collections.ts";
import { demoBackend } from "./demo/demo-backend.ts";
import { FileBackend } from "./file/file-backend.ts";
import { Reader } from "./read/reader.ts";
import type { Settings } from "./settings.ts";
import { SeenRecords } from "./write/seen-records.ts";
import { Writer } from "./write/writer.ts";

/** The state that the tools of one tree share. Creating it sends no request, and reads no file. */
export class Tree {
  readonly settings: Settings;
  /** Only the tools that write use this directly. They are not offered for a file. */
  readonly api: Api;
  readonly writer: Writer;
  readonly seen = new SeenRecords();
  readonly #backend: Backend;
  /** A tree that has not changed keeps its reader, and with that what the privacy rule has decided. */
  readonly #readers = new WeakMap<WholeTree, Reader>();

  constructor(settings: Settings) {
    this.settings = settings;
    this.api = new Api(settings);
    this.writer = new Writer(this.api, this.seen);
    if (settings.demo) this.#backend = demoBackend(settings);
    else if (settings.file) this.#backend = new FileBackend(settings);
    else this.#backend = { open: () => new ServerTree(this.api) };
  }

  /** Returns a reader of what the model may see, for one call. */
  reader(): Reader {
    const whole = this.#backend.open();
    // What the model has seen matters only to a later write.
    const onShow = this.settings.readOnly ? undefined : this.seen.noteRead.bind(this.seen);
    return getOrCreate(this.#readers, whole, () => new Reader(whole, { onShow }).shown);
  }
}
