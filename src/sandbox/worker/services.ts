import { shorten } from "../../core/text.ts";
import type { HostCalls } from "../guest/host.ts";
import { callLimits, limitMessages } from "../limits.ts";
import type { FetchReply, WorkerMessage, SandboxSetup, CallUsage } from "../protocol.ts";
import { isHidden, isInScope, type Secrets } from "../secrets.ts";
import type { Substitution } from "./substitution.ts";

/** What a worker knows and can do, for any of its calls. */
export interface WorkerContext extends Omit<SandboxSetup, "secrets"> {
  readonly secrets: Secrets;
  readonly substitution: Substitution;
  post(note: WorkerMessage): void;
}

type Services = Pick<HostCalls, "fetch" | "secret" | "standInRead" | "log">;

/** The calls that reach beyond the worker. Each is counted in `usage`, and `stop` ends a script that asks too much. */
export function servicesFor(worker: WorkerContext, usage: CallUsage, stop: (reason: string) => never): Services {
  const { secrets, limits } = worker;
  const shown = (text: unknown): string => shorten(secrets.mask(String(text)), callLimits.messageText);
  const services: Services = {
    fetch(id, ...texts) {
      const [url = "", options = "{}"] = texts.map(String);
      if (++usage.fetches > callLimits.fetches) stop(`The action made more than ${callLimits.fetches} requests`);
      const request = worker.substitution.apply(url, options);
      // The host holds on to a request until it is sent.
      usage.fetchText += request.url.length + request.options.length;
      if (usage.fetchText > limits.memoryLimit) stop(limitMessages.sent(limits));
      worker.post({ kind: "fetch", id: Number(id), request, shownUrl: shown(url) });
    },

    secret(name, url) {
      const secret = secrets.find(name);
      // Else all that the author sees is a 401.
      if (!worker.declaredSecrets.includes(name)) services.log("warn", `The manifest declares no secret "${name}".`);
      else if (!url) services.log("warn", `getSecret("${name}") gives nothing without the URL that it is for.`);
      if (!secret) return undefined;
      if (++usage.secretReads > callLimits.secretReads)
        stop(`The action asked for secrets more than ${callLimits.secretReads} times`);
      const isAllowed = isInScope(secret, String(url));
      worker.post({ kind: "secret", name, url: shown(url), isAllowed });
      if (!isAllowed) return undefined;
      return isHidden(secret) ? { text: secret.standIn, isStandIn: true } : { text: secret.value, isStandIn: false };
    },

    standInRead(name) {
      worker.post({ kind: "stand-in-read", name: String(name) });
    },

    log(level, message) {
      const isFull = (): boolean => usage.logs > callLimits.logs || usage.logText > callLimits.logText;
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

/** A reply as the script gets it: its head as JSON, and its text, both with stand-ins for the values of secrets. */
export function concealReply({ head, text, origin }: FetchReply, secrets: Secrets): { head: string; text?: string } {
  if (secrets.hidden.length === 0) return { head: JSON.stringify(head), text };
  const conceal = (part: string): string => secrets.conceal(part, origin);
  const body = text === undefined ? undefined : conceal(text);
  const headers = Object.entries(head.headers ?? {})
    // The length of the real body would give away that of the value.
    .filter(([name]) => body === text || name !== "content-length")
    .map((header) => header.map(conceal));
  const concealed = {
    ...head,
    statusText: conceal(head.statusText),
    headers: head.headers && (Object.fromEntries(headers) as object),
    error: head.error && conceal(head.error),
  };
  return { head: JSON.stringify(concealed), text: body };
}
