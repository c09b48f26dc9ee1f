import { Api } from "./api/api.ts";
import { Reader } from "./read/reader.ts";
import type { Settings } from "./settings.ts";
import { Shown } from "./write/shown.ts";
import { Writer } from "./write/writer.ts";

/** What the tools of one tree share. Making it sends nothing. */
export class Tree {
  readonly settings: Settings;
  readonly api: Api;
  readonly writer: Writer;
  readonly shown = new Shown();

  constructor(settings: Settings) {
    this.settings = settings;
    this.api = new Api(settings);
    this.writer = new Writer(this.api, settings.dateOrder, this.shown);
  }

  /** For one call. */
  reader(): Reader {
    return new Reader(this.api, { onShow: (...shown) => this.shown.noteRead(...shown) });
  }
}
