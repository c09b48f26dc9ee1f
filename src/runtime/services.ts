import type { AppConfig } from "../core/app.ts";
import type { Logger } from "../core/context.ts";

/** Each app's services: opened once, on first need, and shut down in reverse order. */
export class Services {
  readonly #opened = new Map<AppConfig, Promise<unknown>>();
  readonly #substitute: unknown;

  /** With a `substitute`, as in a test, no app's own services are opened or shut down. */
  constructor(substitute?: unknown) {
    this.#substitute = substitute;
  }

  /** A failure to open is not remembered, so the next call tries again. */
  of(app: AppConfig): unknown {
    if (this.#substitute !== undefined) return this.#substitute;
    let services = this.#opened.get(app);
    if (!services) {
      services = Promise.resolve().then(() => (app.config.services ? app.config.services() : {}));
      services.catch(() => this.#opened.delete(app));
      this.#opened.set(app, services);
    }
    return services;
  }

  async close(log: Logger): Promise<void> {
    const opened = [...this.#opened].toReversed();
    this.#opened.clear();
    for (const [app, services] of opened) {
      try {
        await services.then(app.config.shutdown, () => {});
      } catch (error) {
        log("error", "The app's shutdown failed", error);
      }
    }
  }
}
