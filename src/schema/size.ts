import { SetupError } from "../core/errors.ts";

const maxDepth = 200;
const maxValues = 200_000;

/**
 * How many JSON values `value` is made of; Infinity once that passes `limit` or they nest deeper than `depth`.
 * It stops there, so a value that contains itself, or shares its parts exponentially, is safe to measure.
 */
export function sizeOf(value: unknown, limit = maxValues, depth = maxDepth): number {
  if (typeof value !== "object" || value === null) return 1;
  if (depth === 0) return Infinity;
  let size = 1;
  for (const part of Array.isArray(value) ? value : Object.values(value)) {
    size += sizeOf(part, limit - size, depth - 1);
    if (size > limit) return Infinity;
  }
  return size;
}

export const tooLarge = `The schema nests more than ${maxDepth} levels of JSON, expands to more than ${maxValues} values, or contains itself.`;

/** Refuses a schema that could not be walked quickly. Whatever runs after this may recurse freely. */
export function assertSize(schema: unknown): void {
  if (sizeOf(schema) === Infinity) throw new SetupError(`${tooLarge} Simplify it, and write recursion with $ref.`);
}
