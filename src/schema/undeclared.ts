import { isRecord } from "../core/json.ts";
import { closest } from "../core/spelling.ts";
import { valueAt, type Path } from "./path.ts";
import type { Shape } from "./shapes.ts";
import { isContainer } from "./values.ts";

/** A key that its object's schema neither declares nor invites, or that only some members of a union do. */
export interface UndeclaredKey {
  readonly path: Path;
  /** False if the key may be declared, depending on how the validator reads the object. */
  readonly isCertain: boolean;
  /** The shapes that the key's object may have. */
  readonly shapes: readonly Shape[];
  /** The absent key that it is a near miss of. */
  readonly meant: string | undefined;
}

const NONE: readonly never[] = Object.freeze([]);

/** Zod and Valibot leave this key out, even of an object that invites any key. */
const PROTO = "__proto__";

/** Of one object's undeclared keys, only so many are checked for spelling: each is compared with every absent name. */
const MAX_GUESSES = 20;

/** Finds the undeclared keys at any depth of `value`, which lies at `at` in a call's arguments. */
export function findUndeclared(shapes: readonly Shape[], value: unknown, at: Path): readonly UndeclaredKey[] {
  if (!isContainer(value)) return NONE;
  const found: UndeclaredKey[] = [];
  search(shapes, value, [...at], found);
  return found;
}

/** `path` is changed on the way down, and is as it was on return. */
function search(candidates: readonly Shape[], value: object, path: (string | number)[], found: UndeclaredKey[]): void {
  const shapes = likelyShapes(candidates, value);
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) searchPart(shapes, index, value[index], path, found);
    return;
  }
  let describe: Describe | undefined;
  for (const key in value) {
    const part = (value as Record<string, unknown>)[key];
    if (part === undefined) continue;
    const taking = shapes.length === 1 && shapes[0]!.takes(key) ? shapes : shapes.filter((shape) => shape.takes(key));
    if (taking.length < shapes.length) {
      describe ??= describer(shapes, value, [...path]);
      found.push(describe(key));
    }
    if (key === PROTO && taking.length === shapes.length)
      found.push({ path: [...path, key], isCertain: false, shapes, meant: undefined });
    if (taking.length > 0) searchPart(taking, key, part, path, found);
  }
}

type Describe = (key: string) => UndeclaredKey;

/** Makes a function that describes the keys of one object that not all of its shapes take. */
function describer(shapes: readonly Shape[], value: object, path: Path): Describe {
  const isTaken = (key: string): boolean => shapes.some((shape) => shape.takes(key));
  const taken = Object.keys(value).filter(isTaken);
  const mixesMembers = !shapes.some((shape) => taken.every((key) => shape.takes(key)));
  // Some generators write a free-form object with an empty `properties`. Zod writes that for one that it empties.
  const mayBeFree = path.length > 0 && shapes.some(({ names, others }) => names.size === 0 && others === "unsaid");
  const guess = guesser(value, namesOf(shapes));
  return (key) => {
    const isCertain = !mayBeFree && (!isTaken(key) || (mixesMembers && !shapes[0]!.takes(key)));
    return { path: [...path, key], isCertain, shapes, meant: isCertain && !isTaken(key) ? guess(key) : undefined };
  };
}

function searchPart(
  shapes: readonly Shape[],
  step: string | number,
  part: unknown,
  path: (string | number)[],
  found: UndeclaredKey[],
): void {
  if (!isContainer(part)) return;
  const candidates =
    shapes.length === 1 ? shapes[0]!.at(step) : [...new Set(shapes.flatMap((shape) => shape.at(step)))];
  path.push(step);
  search(candidates, part, path, found);
  path.pop();
}

/** The members of a union that a validator may take `value` for. If it fits none, the validator will say so. */
function likelyShapes(shapes: readonly Shape[], value: object): readonly Shape[] {
  if (shapes.length === 1) return shapes;
  const ofType = shapes.filter((shape) => shape.allows(value));
  if (ofType.length < 2 || !isRecord(value)) return ofType;
  const fitting = ofType.filter((shape) => shape.fits(value));
  return fitting.length > 0 ? fitting : ofType;
}

export function namesOf(shapes: readonly Shape[]): ReadonlySet<string> {
  return shapes.length === 1 ? shapes[0]!.names : new Set(shapes.flatMap(({ names }) => [...names]));
}

/** Whether the validator left a key out of `output`, which it made of the value at `at`. Some hand such keys on. */
export function wasStripped({ path, shapes }: UndeclaredKey, output: unknown, at: Path): boolean {
  const key = String(path.at(-1));
  const parent = valueAt(output, path.slice(at.length, -1));
  if (isRecord(parent) && Object.hasOwn(parent, key)) return false;
  if (key === PROTO || !shapes[0]!.takes(key)) return true;
  // A validator tries a union's members in order. If a transform hides its choice, it is taken to be the first.
  return isRecord(parent) && shapes.some((shape) => !shape.takes(key) && isOutputOf(shape, parent));
}

function isOutputOf(shape: Shape, output: object): boolean {
  return Object.keys(output).every((key) => shape.takes(key));
}

type Guess = (key: string) => string | undefined;

/** Makes a function that gives the name, among those that `value` lacks, of which a key is a near miss. */
export function guesser(value: object, names: ReadonlySet<string>): Guess {
  const absent = [...names].filter((name) => !Object.hasOwn(value, name));
  let guesses = 0;
  return (key) => (guesses++ < MAX_GUESSES ? closest(key, absent) : undefined);
}
