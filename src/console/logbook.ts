import type { Logger } from "../core/log.ts";
import { shorten } from "../core/text.ts";
import { render } from "../server/logger.ts";
import type { LogLine } from "./protocol.ts";

const MAX_LINES = 200;
const MAX_TEXT = 4000;

/** The latest lines that one call or task has logged. */
export class Logbook {
  readonly lines: LogLine[] = [];

  /** A log that writes here, and then to `next`. */
  tee(next: Logger): Logger {
    return (level, message, data) => {
      const text = data === undefined ? message : `${message}${data instanceof Error ? "\n" : " "}${render(data)}`;
      if (this.lines.push({ at: Date.now(), level, text: shorten(text, MAX_TEXT) }) > MAX_LINES) this.lines.shift();
      next(level, message, data);
    };
  }
}
