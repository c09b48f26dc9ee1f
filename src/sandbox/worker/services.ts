import { getOwn, isRecord, nestsDeeperThan } from "../../core/json.ts";
import { headOf, shorten } from "../../core/text.ts";
import type { HostCalls } from "../guest/host.ts";
import { callLimits, limitMessages, MiB } from "../limits.ts";
import type { CallUsage, FetchReply, OnEvent, SandboxSetup, WorkerMessage } from "../protocol.ts";
import { isHidden, isInScope, type Secrets } from "../secrets.ts";
import type { Substitution } from "./substitution.ts";

export interface WorkerContext extends Omit<SandboxSetup, "secrets"> {
  readonly secrets: Secrets;
  readonly substitution: Substitution;
  post(message: WorkerMessage): void;
}

const LOG_FULL = {
  status: "warn",
  details: { message: "The action has logged too much. The rest of this call's log is dropped." },
};

type Services = Pick<HostCalls, "fetch" | "secret" | "standInRead" | "log">;

/** The calls that reach beyond the worker. Each is counted in `usage`, and `stop` ends a script that asks too much. */
export function servicesFor(worker: WorkerContext, usage: CallUsage, stop: (reason: string) => never): Services {
  const { secrets, limits } = worker;
  const shown = (text: unknown): string => shorten(secrets.mask(String(text)), callLimits.messageText);
  const report: OnEvent = (event) => worker.post({ kind: "event", event });
  const services: Services = {
    fetch(id, ...texts) {
      const [url = "", options = "{}"] = texts.map(String);
      usage.fetches++;
      if (usage.fetches > callLimits.fetches) stop(`The action made more than ${callLimits.fetches} requests`);
      const request = worker.substitution.apply(url, options);
      // The host holds on to a request until it is sent.
      usage.fetchText += request.url.length + request.options.length;
      if (usage.fetchText > limits.memoryLimit) stop(limitMessages.sent(limits));
      worker.post({ kind: "fetch", id: Number(id), request, shownUrl: shown(url) });
    },

    secret(name, url) {
      const secret = secrets.find(name);
      // Without these warnings, the author would see only a 401.
      if (!worker.declaredSecrets.includes(name)) services.log("warn", `The manifest declares no secret "${name}".`);
      else if (!url) services.log("warn", `getSecret("${name}") gives nothing without the URL that it is for.`);
      if (!secret) return undefined;
      usage.secretReads++;
      if (usage.secretReads > callLimits.secretReads)
        stop(`The action asked for secrets more than ${callLimits.secretReads} times`);
      const isAllowed = isInScope(secret, String(url));
      report({ event: "secret-access", secretName: name, url: shown(url), status: isAllowed ? "allowed" : "denied" });
      if (!isAllowed) return undefined;
      return { text: secret.standIn ?? secret.value, isStandIn: isHidden(secret) };
    },

    standInRead(name) {
      worker.post({ kind: "stand-in-read", name: String(name) });
    },

    log(level, message) {
      const isFull = (): boolean => usage.logs > callLimits.logs || usage.logText > callLimits.logText;
      if (isFull()) return;
      const entry = { status: shown(level), details: { message: shown(message) } };
      usage.logs++;
      usage.logText += entry.status.length + entry.details.message.length;
      report({ event: "action-log", ...(isFull() ? LOG_FULL : entry) });
    },
  };
  return services;
}

/** Returns a reply's head as JSON and its text, both with stand-ins in place of the values of secrets. */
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

const MAX_ITEMS = 100;
const MAX_DEPTH = 128;
const MAX_LENGTH = MiB;
const CUT_TEXT_LENGTH = 10_000;

/** Turns a script's result into JSON. It is masked before it is cut to size, so that no half of a secret is left. */
export function fitResult(result: unknown, isTrimmed: boolean, secrets: Secrets): string {
  if (!isRecord(result) || !Array.isArray(result["content"]))
    throw new TypeError(`The action must return { content: [...] }, not ${describeType(result)}.`);
  if (nestsDeeperThan(result, MAX_DEPTH)) throw new TypeError(`The result nests over ${MAX_DEPTH} levels deep.`);

  const { isError, structuredContent, _meta } = result;
  const items: unknown[] = result["content"];
  const content = items.slice(0, MAX_ITEMS).map((item) => masked(item, secrets, true));
  const extra = items.length - content.length;
  if (extra > 0) content.push({ type: "text", text: `[Truncated: ${extra} more items]` });

  // Data is never cut. The server refuses it if it is too large.
  const data = {
    structuredContent: masked(structuredContent ?? undefined, secrets),
    _meta: masked(_meta ?? undefined, secrets),
  };
  const json = JSON.stringify({ content, isError, ...data });
  const fits = !isTrimmed && (json.length <= MAX_LENGTH || JSON.stringify(content).length <= MAX_LENGTH);
  return fits ? json : JSON.stringify({ content: content.map(cut), isError, ...data });
}

/** Names the type of a result. The value is not shown, because cutting it could leave half of a secret. */
function describeType(result: unknown): string {
  if (result === null) return "nothing";
  if (Array.isArray(result)) return "a list";
  return isRecord(result) ? "an object without that list" : `a ${typeof result}`;
}

/** Masks secrets in a value. A content block's field names and binary data are skipped, as a mask would break them. */
function masked(value: unknown, secrets: Secrets, isBlock = false): unknown {
  if (typeof value === "string") return secrets.mask(value);
  if (typeof value === "number") return secrets.mask(`${value}`) === `${value}` ? value : secrets.mask(`${value}`);
  if (Array.isArray(value)) return value.map((item) => masked(item, secrets));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    if (!isBlock) return [secrets.mask(key), masked(item, secrets)];
    return [key, ["type", "data", "blob"].includes(key) ? item : masked(item, secrets, key === "resource")];
  });
  return Object.fromEntries(entries);
}

function cut(item: unknown): unknown {
  const text = getOwn(item, "text");
  if (typeof text !== "string" || text.length <= CUT_TEXT_LENGTH) return item;
  return { ...(item as object), text: `${headOf(text, CUT_TEXT_LENGTH)}\n...[truncated]` };
}
