// Turns a model's code into an action. The sandbox's channel for requests carries its tool calls: the host that answers
// them has no network, and reads a request's URL as a tool's name.
import type { ActionContext } from "../../core/action.ts";
import { digest } from "../../core/crypto.ts";
import type { Script } from "../../sandbox/protocol.ts";

const FILE = "script";

/** How a script ended: with the JSON of what it returned, or with what it threw. */
export interface ScriptOutcome {
  readonly json?: string;
  readonly error?: string;
  readonly stack?: string;
}

/** The code starts on the second line, so that the columns of its first are right too. */
export function toScript(code: string): Script {
  const start = "const body = (tools, ctx) => async function () {";
  const source = `${start}\n${code}\n};\nexport default (names, ctx) => (${runBody.toString()})(body, names, ctx);`;
  return { source, file: FILE, hash: digest(source) };
}

/** Returns ` (line N)` for the first place in a stack or message that lies in the model's own code. */
export function lineIn(text: string, code: string): string {
  const lines = [...text.matchAll(/\bscript:(\d+)/g)].map((match) => Number(match[1]) - 1);
  const count = code.split("\n").length;
  const line = lines.find((number) => number >= 1 && number <= count);
  return line === undefined ? "" : ` (line ${line})`;
}

/** Runs inside the sandbox. It travels as source text, so it may use only its parameters and the language's globals. */
async function runBody(
  body: (tools: object) => () => Promise<unknown>,
  names: string[],
  ctx: ActionContext,
): Promise<{ content: []; structuredContent: ScriptOutcome }> {
  const NUMERAL = "\ufdd0numeral";
  const { parse, stringify } = JSON;

  const toJson = (data: unknown, isArguments = false): string | undefined =>
    stringify(data, function (this: Record<string, unknown>, key, value: unknown) {
      if (typeof value === "bigint") return { [NUMERAL]: String(value) };
      if (value instanceof Error) return { name: value.name, message: value.message };
      if (value instanceof Promise) throw new TypeError("JSON cannot carry a promise. Add the missing await.");
      if (value instanceof Map || value instanceof Set)
        throw new TypeError("JSON cannot carry a Map or a Set. Spread it into a list.");
      // A date's `toJSON` has run by now, and has turned an invalid one into null.
      if (value === null && this[key] instanceof Date) throw new TypeError("JSON cannot carry an invalid date.");
      if (typeof value === "function") throw new TypeError("JSON cannot carry a function. Call it.");
      const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
      if (typeof value === "object" && !["Null", "Object", "Array"].includes(type))
        throw new TypeError(`JSON cannot carry a value of type ${type}.`);
      if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`JSON cannot carry ${value}.`);
      // An id that the language has rounded would name the wrong record. From 1e21 on, a number is written as a float.
      if (
        isArguments &&
        typeof value === "number" &&
        Math.abs(value) > Number.MAX_SAFE_INTEGER &&
        Math.abs(value) < 1e21
      )
        throw new TypeError(`${value} may have lost digits. Write it as a BigInt, with an n at its end.`);
      return value;
    });

  const fromJson = (json: string): unknown => {
    if (!json.includes(NUMERAL)) return parse(json);
    return parse(json, (_key, value: Record<string, unknown> | null) => {
      const digits = value?.[NUMERAL];
      if (typeof digits !== "string") return value;
      return /^-?\d+$/.test(digits) ? BigInt(digits) : Number(digits);
    });
  };

  const callerOf =
    (name: string) =>
    async (args: unknown = {}): Promise<unknown> => {
      // The error is made now, while the stack still has the line of the call.
      const failure = new Error();
      const { ok, text } = await ctx.fetch(name, { body: toJson(args, true) });
      if (ok) return fromJson(text!);
      failure.name = "ToolError";
      failure.message = text!;
      throw failure;
    };

  /** `tools.a_b` also reaches the tool `a-b`, unless that spelling fits several. */
  const resolve = (name: string): string => {
    const alike = names.includes(name) ? [] : names.filter((other) => other.replace(/[^\w$]/g, "_") === name);
    return alike.length === 1 ? alike[0]! : name;
  };

  // The host decides about each call, so any name gives a function. `then` would make the object look like a promise.
  const tools = new Proxy(Object.fromEntries(names.map((name) => [name, true])), {
    get: (known, name) =>
      typeof name === "string" && (name !== "then" || name in known) ? callerOf(resolve(name)) : undefined,
  });

  try {
    const returned = await body(tools)();
    if (typeof returned === "function")
      throw new TypeError("The code returned a function. Call it, and return its result.");
    return { content: [], structuredContent: { json: toJson(returned) } };
  } catch (thrown) {
    const error = thrown instanceof Error ? `${thrown.name}: ${thrown.message}` : (toJson(thrown) ?? "undefined");
    return { content: [], structuredContent: { error, stack: thrown instanceof Error ? thrown.stack : "" } };
  }
}
