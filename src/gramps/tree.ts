import { Api } from "./api/api.ts";
import { ServerTree } from "./api/server-tree.ts";
import { Reader } from "./read/reader.ts";
import type { Settings } from "./settings.ts";
import { SeenRecords } from "./write/seen-records.ts";
import { Writer } from "./write/writer.ts";

/** The state that the tools of one tree share. Creating it sends no request. */
export class Tree {
  readonly settings: Settings;
  readonly api: Api;
  readonly writer: Writer;
  readonly seen = new SeenRecords();

  constructor(settings: Settings) {
    this.settings = settings;
    this.api = new Api(settings);
    this.writer = new Writer(this.api, this.seen);
  }

  /** Returns a reader of what the model may see, for one call. */
  reader(): Reader {
    return new Reader(new ServerTree(this.api), { onShow: (...seen) => this.seen.noteRead(...seen) }).shown;
  }
}
