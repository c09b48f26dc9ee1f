import { isRecord, type JsonSchema } from "../core/json.ts";
import { closest } from "../core/spelling.ts";
import { declaredKeys } from "./declared.ts";
import type { Path } from "./path.ts";
import { searcher, type BranchesOf } from "./places.ts";
import { constantsOf, propertiesOf, requiredOf, typesOf } from "./tree.ts";

/** A key that a validator may strip, since the schema that it goes by lists its properties and says nothing of others. */
export interface Stray {
  readonly path: Path;
  /** The absent key that it is a near miss of. */
  readonly meant?: string | undefined;
}

type Guess = (key: string) => string | undefined;

/** Of one object's undeclared keys, only so many are checked for spelling: each is compared with every absent name. */
const MAX_GUESSES = 20;

/** A member of a union of objects, which strips the keys that only other members declare. */
interface Member {
  readonly names: ReadonlySet<string>;
  readonly required: readonly unknown[];
  /** The properties that list their values. */
  readonly tags: readonly (readonly [key: string, values: readonly unknown[]])[];
}

/** Makes a function that finds a value's stray keys. Those that nothing declares count only from `depth` steps in. */
export function strayFinder(root: JsonSchema, depth: number): (value: unknown) => readonly Stray[] {
  return searcher<Stray>(root, (schemas, branchesOf) => {
    const { names, others } = declaredKeys(schemas);
    const isListed = others === "unsaid" && !schemas.some((schema) => hasFreeMember(schema, branchesOf));
    const { members, contested } = unionOf(schemas, branchesOf);
    if (!isListed && members.length === 0) return undefined;
    return (value, path, found) => {
      if (!isRecord(value)) return;
      const mayBeUndeclared = isListed && path.length >= depth;
      if (!mayBeUndeclared && members.length === 0) return;
      let guess: Guess | undefined;
      let likely: Member[] | undefined;
      for (const key in value) {
        if (value[key] === undefined) continue;
        if (contested.has(key)) {
          likely ??= likelyMembers(members, value);
          if (!isInEach(likely, key)) found.push({ path: [...path, key] });
        } else if (mayBeUndeclared && !names.has(key)) {
          guess ??= guesser(value, names);
          found.push({ path: [...path, key], meant: guess(key) });
        }
      }
    };
  });
}

/** Makes a function that gives the name, among those that `value` lacks, of which a key is a near miss. */
export function guesser(value: object, names: ReadonlySet<string>): Guess {
  const absent = [...names].filter((name) => !Object.hasOwn(value, name));
  let guesses = 0;
  return (key) => (guesses++ < MAX_GUESSES ? closest(key, absent) : undefined);
}

/** The members of the unions among `schemas` that strip keys, and the keys that any member declares. */
function unionOf(
  schemas: readonly JsonSchema[],
  branchesOf: BranchesOf,
): { members: Member[]; contested: Set<string> } {
  const members: Member[] = [];
  const contested = new Set<string>();
  for (const member of schemas.flatMap(membersOf)) {
    const all = branchesOf(member);
    // Its own members are among `schemas` too.
    if (all.some((part) => membersOf(part).length > 0)) continue;
    const { names, others } = declaredKeys(all);
    for (const name of names) contested.add(name);
    if (others !== "unsaid") continue;
    const tags = all
      .flatMap((part) => Object.entries(propertiesOf(part)))
      .flatMap(([key, field]) => (isRecord(field) && constantsOf(field) ? [[key, constantsOf(field)!] as const] : []));
    members.push({ names, required: all.flatMap(requiredOf), tags });
  }
  return { members: members.filter(({ names }) => names.size < contested.size), contested };
}

/** Those that a validator may take `value` for. */
function likelyMembers(members: readonly Member[], value: Record<string, unknown>): Member[] {
  return members.filter(
    ({ required, tags }) =>
      tags.every(([key, values]) => value[key] === undefined || values.includes(value[key])) &&
      required.every((key) => Object.hasOwn(value, String(key))),
  );
}

function isInEach(members: readonly Member[], key: string): boolean {
  return members.every(({ names }) => names.has(key));
}

function membersOf(schema: JsonSchema): unknown[] {
  return [schema["anyOf"] ?? [], schema["oneOf"] ?? []].flat();
}

/** Whether a union has a member that takes any object, for which no key is a stray. */
function hasFreeMember(schema: JsonSchema, branchesOf: BranchesOf): boolean {
  if ("properties" in schema) return false;
  return membersOf(schema).some((member) => {
    const all = branchesOf(member);
    const types = all.flatMap(typesOf);
    if (all.some((part) => "properties" in part || "required" in part || constantsOf(part))) return false;
    return types.length === 0 || types.includes("object");
  });
}
