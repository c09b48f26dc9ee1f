import type { GuestDeps } from "./host.ts";

type Print = (...values: unknown[]) => void;

/** `console` writes to the same log as `ctx.log`. */
export function consoleLibrary({ host }: GuestDeps): { console: Record<string, Print>; show(value: unknown): string } {
  const readable = (_key: string, value: unknown): unknown => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" || value instanceof Error || value instanceof RegExp ? String(value) : value;
  };

  const show = (value: unknown): string => {
    if (value instanceof Error) return value.toString();
    if (Object(value) !== value) return String(value);
    if (typeof value === "function") return `[Function ${value.name}]`;
    try {
      return JSON.stringify(value, readable);
    } catch {
      return Object.prototype.toString.call(value);
    }
  };

  const format = ([first, ...rest]: unknown[]): string => {
    const fill = (mark: string): string => (rest.length > 0 ? show(rest.shift()) : mark);
    const head = typeof first === "string" ? first.replace(/%[sdifjoO]/g, fill) : show(first);
    return [head, ...rest.map(show)].join(" ");
  };

  const at =
    (level: string): Print =>
    (...values) =>
      host("log", level, values.length > 0 ? format(values) : "");

  const console: Record<string, Print> = {
    debug: at("debug"),
    trace: at("debug"),
    warn: at("warn"),
    error: at("error"),
    assert: (holds, ...values) => (holds ? undefined : at("error")("Assertion failed:", ...values)),
  };
  for (const name of ["log", "info", "dir", "table", "group", "groupCollapsed"]) console[name] = at("info");
  for (const name of ["groupEnd", "time", "timeLog", "timeEnd", "count", "countReset", "clear"])
    console[name] = () => {};
  return { console, show };
}
