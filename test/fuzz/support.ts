import { createContext, Script } from "node:vm";
import fc from "fast-check";
import { expect } from "vitest";
import { SetupError } from "../../src/core/errors.ts";
import { targets } from "../../src/core/target.ts";
import { lint, lower, repair } from "../../src/schema.ts";

/** For a long run with another seed: `RUNS=20 SEED=7 npx vitest run test/fuzz --test-timeout 0`. */
export function runs(base) {
  return { seed: Number(process.env.SEED ?? 1), numRuns: base * Number(process.env.RUNS ?? 1), endOnFailure: true };
}

/** What takes longer has hung. Each input here takes milliseconds in linear time, and minutes in quadratic. */
export const HANG = 30_000;

/** Finds the errors in a server's log, with their stacks. */
export const ERRORS = /^error: .*(\n  .*)*/gm;

const [script, context] = [new Script("work()"), createContext()];

/** Runs `work`, and throws if it hangs. A test's own time-out cannot stop code that never yields. */
export function promptly(work) {
  return script.runInContext(Object.assign(context, { work }), { timeout: HANG });
}

/** Text made of `pieces`, any of which may be repeated to `length` characters, as backtracking needs. */
export function stretched(pieces, length = 200_000) {
  const short = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 });
  const long = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 2 });
  return fc
    .tuple(short, long, short)
    .map(([head, unit, tail]) => head + unit.repeat(Math.floor(length / unit.length)) + tail);
}

export const nested = (depth, wrap: (inner) => any = (inner) => [inner], core: any = 1) =>
  Array.from({ length: depth }).reduce(wrap, core);

/** JSON values of each type, and those that JavaScript itself treats oddly. */
export const oddValues = [
  ...JSON.parse(String.raw`[null, true, false, 0, -1, 0.5, 1e308, 9007199254740993, [], [null], [[]], ["a", 1], {}]`),
  ...JSON.parse(String.raw`["", " ", "0", "\u0000", "\ud800", "a\r\nb", "é😀", "%", "__proto__", "constructor"]`),
  ...JSON.parse(`[{"toString": 1, "valueOf": 1}, [{"toString": 1}], {"__proto__": {"polluted": 1}}, {"length": 1e9}]`),
  "x".repeat(10_000),
  nested(40),
];

function placesIn(value, path = []) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[...path, key], ...placesIn(value[key], [...path, key])]);
}

/** Functions that give a copy of a JSON value in which up to three members are replaced, removed or added. */
export function mutations(values = fc.oneof(fc.constantFrom(...oddValues), fc.jsonValue({ maxDepth: 2 }))) {
  const edit = fc.record({
    place: fc.noBias(fc.nat(9999)),
    kind: fc.constantFrom("replace", "replace", "replace", "remove", "add"),
    key: fc.constantFrom("__proto__", "constructor", "toString", "", "other"),
    value: values,
  });
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => (original) => {
    const copy = JSON.parse(JSON.stringify(original));
    for (const { place, kind, key, value } of edits) {
      const places = placesIn(copy).filter((path) => path.length < 10);
      const path = places[place % places.length] ?? [key];
      const parent = path.slice(0, -1).reduce((inner, step) => inner[step], copy);
      const member = { value: JSON.parse(JSON.stringify(value)), enumerable: true, configurable: true };
      if (kind === "remove") delete parent[path.at(-1)];
      else Object.defineProperty(parent, kind === "add" ? key : path.at(-1), member);
    }
    return JSON.parse(JSON.stringify(copy));
  });
}

/** Runs everything that `toolwright/schema` does. It may refuse the schema, but only with a `SetupError`. */
export function tryAll(schema, value) {
  const attempt = (what, work) => {
    try {
      return promptly(work);
    } catch (error) {
      if (!(error instanceof SetupError)) throw new Error(`${what}: ${error}`, { cause: error });
    }
  };
  const findings = attempt("lint", () => lint([{ name: "it", description: "It", inputSchema: schema }]));
  expect(findings).toBeInstanceOf(Array);
  for (const target of targets) attempt(`lower for ${target}`, () => lower(schema, target).restore(value));
  const repaired = attempt("repair", () => repair(schema, value));
  return repaired?.outcome;
}
