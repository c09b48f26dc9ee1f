import type { AppConfig, Env } from "../core/app-config.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";

/** Holds each app's services. They are opened once, when first needed, and shut down in reverse order. */
export class Services {
  readonly #opened = new Map<AppConfig, Promise<unknown>>();
  readonly #substitute: unknown;
  readonly #env: Env;
  readonly #lasting: Services | undefined;

  /**
   * With a `substitute`, as in a test, no app's own services are opened or shut down. With `lasting`, this holds the
   * services of one request: those that take `env`. The others are left to `lasting`.
   */
  constructor(substitute?: unknown, env: Env = {}, lasting?: Services) {
    this.#substitute = substitute;
    this.#env = env;
    this.#lasting = lasting;
  }

  /** Returns an app's services, and opens them if necessary. After a failure, the next call tries again. */
  of(app: AppConfig): unknown {
    if (this.#substitute !== undefined) return this.#substitute;
    if (this.#lasting && !takesEnv(app)) return this.#lasting.of(app);
    let services = this.#opened.get(app);
    if (!services) {
      services = Promise.resolve().then(() => (app.config.services ? app.config.services(this.#env) : {}));
      services.catch(() => {
        if (this.#opened.get(app) === services) this.#opened.delete(app);
      });
      this.#opened.set(app, services);
    }
    return services;
  }

  /** Opens the services of `apps` now, so that a failure is seen before anything is served. */
  async open(apps: Iterable<AppConfig>, signal?: AbortSignal): Promise<void> {
    try {
      for (const app of apps) if (!signal?.aborted) await this.of(app);
    } catch (error) {
      throw new SetupError(`The app's services failed to start: ${messageOf(error)}`, { cause: error });
    }
  }

  /** Shuts down the services of `apps`, or those of all apps. */
  async close(log: Logger, apps?: readonly AppConfig[]): Promise<void> {
    const opened = [...this.#opened].filter(([app]) => !apps || apps.includes(app)).toReversed();
    for (const [app] of opened) this.#opened.delete(app);
    for (const [app, services] of opened) {
      try {
        await services.then(app.config.shutdown, () => {});
      } catch (error) {
        log("error", "The app's shutdown failed", error);
      }
    }
  }
}

/** A function's `length` leaves out a rest parameter and one with a default, so its text is read too. */
function takesEnv({ config: { services } }: AppConfig): boolean {
  return services !== undefined && (services.length > 0 || !/^[^(]*\(\s*\)/.test(String(services)));
}
