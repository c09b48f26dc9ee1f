import type { Logger } from "../core/log.ts";
import { shorten } from "../core/text.ts";
import { render } from "../server/logger.ts";
import type { LogLine } from "./protocol.ts";

const MAX_LINES = 200;
const MAX_LINE_LENGTH = 4000;

/** The latest lines that one call or task has logged. */
export class LogBuffer {
  readonly lines: LogLine[] = [];

  /** Returns a logger that writes to this buffer, and then to `next`. */
  tee(next: Logger): Logger {
    return (level, message, data) => {
      const text = data === undefined ? message : `${message}${data instanceof Error ? "\n" : " "}${render(data)}`;
      this.lines.push({ at: Date.now(), level, text: shorten(text, MAX_LINE_LENGTH) });
      if (this.lines.length > MAX_LINES) this.lines.shift();
      next(level, message, data);
    };
  }
}
