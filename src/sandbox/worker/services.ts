import { shorten } from "../../core/text.ts";
import type { HostCalls } from "../guest/host.ts";
import { allowance, exceeded } from "../limits.ts";
import type { Note, Setup, Usage } from "../protocol.ts";
import { mayGoTo, type Secrets } from "../secrets.ts";

/** What a worker knows and can do, for any of its calls. */
export interface WorkerContext extends Omit<Setup, "secrets"> {
  readonly secrets: Secrets;
  post(note: Note): void;
}

type Services = Pick<HostCalls, "fetch" | "secret" | "log">;

/** The calls that reach beyond the worker. Each is counted in `usage`, and `stop` ends a script that asks too much. */
export function servicesFor(worker: WorkerContext, usage: Usage, stop: (reason: string) => never): Services {
  const { secrets, limits } = worker;
  const shown = (text: unknown): string => shorten(secrets.mask(String(text)), allowance.noteText);
  const services: Services = {
    fetch(id, ...texts) {
      const [url = "", options = "{}"] = texts.map(String);
      if (++usage.fetches > allowance.fetches) stop(`The action made more than ${allowance.fetches} requests`);
      // The host holds on to a request until it is sent.
      if ((usage.fetchText += url.length + options.length) > limits.memoryLimit) stop(exceeded.sent(limits));
      worker.post({ kind: "fetch", id: Number(id), url, options });
    },

    secret(name, url) {
      const secret = secrets.find(name);
      // Else all that the author sees is a 401.
      if (!worker.declaredSecrets.includes(name)) services.log("warn", `The manifest declares no secret "${name}".`);
      else if (!url) services.log("warn", `getSecret("${name}") gives nothing without the URL that it is for.`);
      if (!secret) return undefined;
      if (++usage.secretReads > allowance.secretReads)
        stop(`The action asked for secrets more than ${allowance.secretReads} times`);
      const isAllowed = mayGoTo(secret, String(url));
      worker.post({ kind: "secret", name, url: shown(url), isAllowed });
      return isAllowed ? secret.value : undefined;
    },

    log(level, message) {
      const isFull = (): boolean => usage.logs > allowance.logs || usage.logText > allowance.logText;
      if (isFull()) return;
      const note = { kind: "log", level: shown(level), message: shown(message) } as const;
      usage.logs++;
      usage.logText += note.level.length + note.message.length;
      const last = "The action has logged too much. The rest of this call's log is dropped.";
      worker.post(isFull() ? { kind: "log", level: "warn", message: last } : note);
    },
  };
  return services;
}
