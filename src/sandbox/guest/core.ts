import type { Action, ActionContext, ActionRequest, ActionResponse } from "../../core/action.ts";
import type { convertToJson } from "../../core/json.ts";
import type { Compare, Host } from "./host.ts";
import type { consoleLibrary, intlLibrary, standInLibrary, timerLibrary } from "./libraries.ts";
import type { urlLibrary } from "./url.ts";

export interface Libraries {
  console: typeof consoleLibrary;
  intl: typeof intlLibrary;
  standIns: typeof standInLibrary;
  timers: typeof timerLibrary;
  url: typeof urlLibrary;
}

type Loadable = Libraries & { convertToJson: typeof convertToJson };

type Returned = { content?: unknown; structuredContent?: unknown; _meta?: unknown } | undefined;

export interface Entries {
  /** Runs the action. `script` runs the script's top level, and returns its default export. */
  start(script: (ctx: ActionContext) => Promise<[unknown]>, manifest: string, input: string): void;
  reply(id: number, head: string, text: string | undefined): void;
  /** Runs the first timer that is due and returns -1. If none is due, returns when the next one is. */
  tick(now: number): number | undefined;
}

/** Sets up the globals and `ctx`. It runs for every call, so all else is loaded only when a script first uses it. */
export function core(
  call: (name: string, args: string) => string,
  load: <Name extends keyof Loadable>(name: Name) => Loadable[Name],
  compare: Compare,
): Entries {
  const { parse, stringify } = JSON;
  const globals = globalThis as Record<string, unknown>;
  const loaded: { [Name in keyof Libraries]?: ReturnType<Libraries[Name]> } = {};
  const awaited = new Map<number, (response: ActionResponse) => void>();
  let fetches = 0;

  const host: Host = (name, ...args) => {
    const { value, error } = parse(call(name, stringify(args))) as { value: never; error?: [string, string] };
    if (error) throw new (error[0] === "RangeError" ? RangeError : TypeError)(error[1]);
    return value;
  };

  const fail = (thrown: unknown): void => {
    const { message, stack } = Object(thrown) as Partial<Error>;
    host("fail", message || library("console").show(thrown), String(stack));
  };

  const library = <Name extends keyof Libraries>(name: Name): ReturnType<Libraries[Name]> =>
    (loaded[name] ??= load(name)({ host, fail, compare }) as never);

  const supply = (from: keyof Libraries, ...names: string[]): void => {
    for (const name of names) {
      const set = (value: unknown): unknown =>
        Object.defineProperty(globals, name, { value, writable: true, configurable: true })[name];
      const get = (): unknown => set((library(from) as Record<string, unknown>)[name]);
      Object.defineProperty(globals, name, { get, set, configurable: true });
    }
  };
  supply("console", "console");
  supply("intl", "Intl");
  supply("timers", "setTimeout", "setInterval", "clearTimeout", "clearInterval");
  supply("url", "URL", "URLSearchParams");

  // The engine has these, but they ignore the locale silently.
  const bridge = ({ prototype }: { prototype: object }, ...methods: string[]): void => {
    for (const method of methods) {
      const value = function (this: unknown, ...args: unknown[]): unknown {
        return library("intl").localize(method, this, args);
      };
      Object.defineProperty(prototype, method, { value, writable: true, configurable: true });
    }
  };
  bridge(String, "localeCompare", "toLocaleLowerCase", "toLocaleUpperCase");
  bridge(Date, "toLocaleString", "toLocaleDateString", "toLocaleTimeString");
  for (const type of [Number, BigInt, Array, Object.getPrototypeOf(Int8Array) as typeof Int8Array])
    bridge(type, "toLocaleString");

  const fetch = (url: string | URL, options?: ActionRequest): Promise<ActionResponse> =>
    new Promise((resolve) => {
      host("fetch", ++fetches, String(url), stringify(loaded.url?.withForm(options) ?? options ?? {}));
      awaited.set(fetches, resolve);
    });

  const getSecret = (name: string, url: string | URL): string | undefined => {
    const secret = host("secret", String(name), String(url ?? ""));
    if (secret?.isStandIn) library("standIns").watch(String(name), secret.text);
    return secret?.text;
  };

  /** An integer above 2^53 arrives as an object with its digits, and becomes a BigInt. */
  const parseInput = (input: string): unknown => {
    const NUMERAL = "\ufdd0numeral";
    if (!input.includes(NUMERAL)) return parse(input);
    return parse(input, (_key, value: Record<string, unknown> | null) => {
      const digits = value?.[NUMERAL];
      return typeof digits === "string" ? BigInt(digits) : value;
    });
  };

  /** `stringify` would turn NaN into null, and a Map into an empty object. */
  const withJsonData = (result: Returned): Returned => {
    const { structuredContent, _meta } = result ?? {};
    if (structuredContent === undefined && _meta === undefined) return result;
    const converted = load("convertToJson")({ structuredContent, _meta }, false);
    if (converted.fault === undefined) return { ...result, ...(converted.data as object) };
    throw new TypeError(`The action returned ${converted.fault}, which JSON cannot carry.`);
  };

  /** Text that the host is sure to cut need not be copied first. Enough is left for it to mask secrets at the cut. */
  const finish = (result: Returned): void => {
    const items = (Array.isArray(result?.content) ? result.content : []) as ({ text?: string } | undefined)[];
    const length = items.reduce((sum, item) => sum + (item?.text?.length ?? 0), 0);
    if (length < 4_000_000) return host("finish", result, false);
    const content = items.map((item) => (item?.text ? { ...item, text: item.text.slice(0, 40_000) } : item));
    host("finish", { ...result, content }, true);
  };

  return {
    start(script, manifest, input) {
      const ctx: ActionContext = {
        manifest: Object.freeze(parse(manifest) as ActionContext["manifest"]),
        fetch,
        getSecret,
        log(...given: unknown[]) {
          const [level, message] = given.length === 1 ? ["info", ...given] : given;
          host("log", String(level), typeof message === "string" ? message : library("console").show(message));
        },
      };
      const run = async (): Promise<void> => {
        const [action] = await script(ctx);
        if (typeof action !== "function") throw new TypeError("The script's default export must be a function.");
        finish(withJsonData(await (action as Action<unknown>)(parseInput(input), ctx)));
      };
      run().catch(fail);
    },

    reply(id, head, text) {
      const response = parse(head) as Record<string, unknown>;
      if (text !== undefined) response["text"] = text;
      response["json"] = (): unknown => {
        if (text === undefined) throw new Error(String(response["error"]));
        try {
          return parse(text);
        } catch (error) {
          if (error instanceof SyntaxError)
            error.message = `The reply (status ${String(response["status"])}) is not JSON: ${error.message}`;
          throw error;
        }
      };
      awaited.get(id)?.(response as ActionResponse);
      awaited.delete(id);
    },

    tick: (now) => loaded.timers?.tick(now),
  };
}
