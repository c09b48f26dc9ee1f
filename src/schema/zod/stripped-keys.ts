// A zod object removes the keys that it does not declare, and reports nothing. The listed schema shows most such keys,
// but not which member of a union zod picks, nor an object at the end of a pipe. So those parts are watched as they run.
import { isRecord } from "../../core/json.ts";
import { isContainer } from "../../core/numerals.ts";
import { getOrCreate, type Path } from "../values.ts";

/** A key of the caller's that the schema has removed. */
export interface StrippedKey {
  readonly path: Path;
  /** The path of the JSON text that holds the key, if the author's transform has parsed one. */
  readonly textPath: Path | undefined;
  /** The object that has the key, and the keys that its schema declares. */
  readonly holder: object;
  readonly names: ReadonlySet<string>;
}

interface Payload {
  readonly value: unknown;
  readonly issues: readonly unknown[];
}

/** Zod's own state for one parse. */
interface ParseContext {
  [SCOPE]?: Scope;
}

/** The function by which zod runs one part of a schema. */
export type Run = (payload: Payload, context: ParseContext) => Payload | Promise<Payload>;

/** One run of an object's schema. */
export interface Visit {
  readonly input: Record<string, unknown>;
  /** An object with the keys that the schema declares. */
  readonly declared: object;
  readonly strips: boolean;
  /** What the outermost pipe around the object was given. */
  readonly source: unknown;
}

interface Scope {
  readonly root: ParseContext;
  readonly visits: Visit[];
  readonly source?: unknown;
  /** The members that the nearest union has tried, in the order in which zod prefers them. */
  readonly members?: { readonly visits: Visit[]; isValid: boolean }[];
}

const SCOPE = Symbol("scope");

/** Calls `onStart` with the list that a parse will add its visits to. */
export function watchRoot(run: Run, onStart: (visits: readonly Visit[]) => void): Run {
  return (payload, context) => {
    onStart(scopeOf(context).visits);
    return run(payload, context);
  };
}

/** Without a `shape`, the part is an intersection, which declares the keys that it keeps. */
export function watchObject(run: Run, shape: object | undefined, strips: boolean): Run {
  /** Zod gives an earlier output again if a recursive schema meets the same input, and then runs none of its parts. */
  const visitsByOutput = new WeakMap<object, readonly Visit[]>();
  return (payload, context) => {
    const input = payload.value;
    const { visits, source } = scopeOf(context);
    const start = visits.length;
    return after(run(payload, context), ({ value }) => {
      if (!isRecord(input) || !isRecord(value)) return;
      const own = visitsByOutput.get(value) ?? [{ input, declared: shape ?? value, strips, source }];
      for (const visit of own) visits.push(visit);
      visitsByOutput.set(value, visits.slice(start));
    });
  };
}

export function watchPipe(run: Run): Run {
  return (payload, context) => run(payload, within(context, { source: scopeOf(context).source ?? payload.value }));
}

/** Keeps only the visits of the first valid member, which is the one that zod picks. */
export function watchUnion(run: Run): Run {
  return (payload, context) => {
    const members: Scope["members"] = [];
    return after(run(payload, within(context, { members })), () => {
      for (const visit of members.find(({ isValid }) => isValid)?.visits ?? []) scopeOf(context).visits.push(visit);
    });
  };
}

export function watchMember(run: Run): Run {
  return (payload, context) => {
    const member = { visits: [], isValid: false };
    const result = run(payload, within(context, { visits: member.visits }));
    // Zod takes a member that is valid at once, and does not wait for the earlier ones.
    if (result instanceof Promise) scopeOf(context).members!.push(member);
    else scopeOf(context).members!.unshift(member);
    return after(result, ({ issues }) => {
      member.isValid = issues.length === 0;
    });
  };
}

/** A check such as `z.property()` runs its schema in a context of its own, whose visits do not count. */
function scopeOf(context: ParseContext): Scope {
  context[SCOPE] ??= { root: context, visits: [] };
  return context[SCOPE];
}

/**
 * Returns the context with another scope. A copy would not share what zod remembers in the context, and a recursive
 * union would then take exponential time.
 */
function within(context: ParseContext, changes: Partial<Scope>): ParseContext {
  const scope = { ...scopeOf(context), ...changes };
  return new Proxy(scope.root, { get: (root, key): unknown => (key === SCOPE ? scope : Reflect.get(root, key)) });
}

function after(result: ReturnType<Run>, observe: (payload: Payload) => void): ReturnType<Run> {
  if (result instanceof Promise) return result.then((payload) => after(payload, observe));
  observe(result);
  return result;
}

/** The keys that some visits have removed, each with the visit that did so. */
type Removed = Map<string, Visit>;

/**
 * Returns the keys of `given` that the visits have removed. A pipe works on copies, so there an object is known by its
 * outline, or else a key by its name, if a transform has changed the object. A key that a transform adds is not found.
 */
export function findStripped(given: unknown, visits: readonly Visit[]): StrippedKey[] {
  if (visits.every((visit) => removedBy(visit).length === 0)) return [];
  const piped = visits.filter(({ source }) => source !== undefined);
  const objects = objectsIn(given, new Set(piped.map(({ source }) => source)));
  const known = new Map<object, string>();
  const outline = (object: object): string => getOrCreate(known, object, () => outlineOf(object));
  const outlines = new Set(objects.map(({ holder }) => outline(holder)));
  const changed = piped.filter(({ input }) => !outlines.has(outline(input)));
  const byObject = groupRemoved(visits, ({ input }) => input);
  const byOutline = groupRemoved(piped, ({ input }) => outline(input));
  const bySource = groupRemoved(changed, ({ source }) => source);
  const namesByShape = new Map<object, ReadonlySet<string>>();

  return objects.flatMap(({ holder, path, textPath, source }) => {
    const removed =
      source === undefined ? byObject.get(holder) : (byOutline.get(outline(holder)) ?? bySource.get(source));
    const keys = Object.keys(holder).filter((key) => removed?.has(key));
    return keys.map((key) => {
      const { declared } = removed!.get(key)!;
      const names = getOrCreate(namesByShape, declared, () => new Set(Object.keys(declared)));
      return { path: [...path, key], textPath, holder, names };
    });
  });
}

/** The limit on a message's nesting does not reach into its texts. */
const MAX_DEPTH = 128;

/** An object of the caller's, with the input of the pipe that it is in, if any. */
type GivenObject = Omit<StrippedKey, "names"> & { readonly source: unknown };

/** Returns the objects at any depth of `given`, including those in JSON text that is one of the pipes' `sources`. */
function objectsIn(given: unknown, sources: ReadonlySet<unknown>): GivenObject[] {
  const objects: GivenObject[] = [];
  function search(value: unknown, path: Path, textPath?: Path, outer?: unknown): void {
    const source = outer ?? (sources.has(value) ? value : undefined);
    if (typeof value === "string" && source !== undefined && !textPath) search(parseText(value), path, path, source);
    if (!isContainer(value) || path.length > MAX_DEPTH) return;
    if (!Array.isArray(value)) objects.push({ holder: value, path, textPath, source });
    const parts = Array.isArray(value) ? value.entries() : Object.entries(value);
    for (const [step, part] of parts) search(part, [...path, step], textPath, source);
  }
  search(given, []);
  return objects;
}

/** Reads text as an author's transform would. Returns undefined if it is not JSON. */
function parseText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function removedBy({ input, declared, strips }: Visit): string[] {
  return strips ? Object.keys(input).filter((key) => input[key] !== undefined && !Object.hasOwn(declared, key)) : [];
}

/** A key counts as kept if any visit of its group declares it, such as an earlier step of the pipe. */
function groupRemoved(visits: readonly Visit[], groupOf: (visit: Visit) => unknown): Map<unknown, Removed> {
  const groups = new Map<unknown, Removed>();
  const grouped = visits.map((visit) => [visit, getOrCreate(groups, groupOf(visit), () => new Map())] as const);
  for (const [visit, removed] of grouped) for (const key of removedBy(visit)) removed.set(key, visit);
  for (const [{ declared }, removed] of grouped) for (const key in declared) removed.delete(key);
  return groups;
}

/** Returns an object's keys and scalar values as text. */
function outlineOf(object: object): string {
  return JSON.stringify(Object.entries(object).map(([key, part]) => [key, Object(part) === part || String(part)]));
}
