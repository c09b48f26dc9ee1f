import { isRecord, preview } from "../../core/json.ts";
import { digitsOf, isContainer } from "../../core/numerals.ts";
import { never, type Node } from "../bundle.ts";
import type { Checker, Issue } from "../checker.ts";
import { KeyIndex } from "../key-index.ts";
import { getOrCreate, sameJson, toPointer, typeOf, type Path } from "../values.ts";
import {
  alternatives,
  constantsIn,
  mismatchIssue,
  missingKeyIssue,
  schemasForItem,
  takes,
  unknownKeyIssue,
  type Alternative,
} from "./alternatives.ts";
import { INEXACT, mayBeSeveral, mayWrap, readings, type RepairKind } from "./readings.ts";

/** One change that `repair` made. It holds no argument's value, so it is safe to log. */
export interface Repair {
  /** A JSON Pointer into the repaired value. */
  readonly path: string;
  readonly kind: RepairKind;
}

/** A value after the repairs that were clear. */
export interface Attempt {
  /** The repaired value. If there are no changes, it is the same object that was given. */
  readonly value: unknown;
  readonly changes: readonly Repair[];
  /** Why a likely repair was not made, as a sentence for the model. */
  readonly hints: readonly Issue[];
  /** The first thing that is still wrong. */
  readonly fault?: Issue | undefined;
}

/**
 * What a call with the repaired value can do, which decides the repairs that are safe. A `destructive` one gets only
 * those that lose nothing. A `write` also has a null dropped or one value wrapped, where that is plainly what was meant.
 */
export type Effect = "read" | "write" | "destructive";

export interface RepairContext {
  readonly checker: Checker;
  readonly effect: Effect;
  /** Whether to look for misspelt keys even in valid values, and to read a large number in text as a `Numeral`. */
  readonly isProposal: boolean;
}

export const unrepaired = (value: unknown): Attempt => ({ value, changes: [], hints: [] });

const change = (path: Path, kind: RepairKind): Repair => ({ path: toPointer(path), kind });

/** Repairs a whole value against the checker's schema. Throws when the checker's budget of steps runs out. */
export function repairRoot({ checker, effect, isProposal }: RepairContext, root: unknown): Attempt {
  const fits = (nodes: readonly Node[], value: unknown): boolean => nodes.every((node) => checker.fits(node, value));

  /** Repairs a value that has to fit all of `nodes`. What is not repaired is shared with `value`, never changed. */
  function repairValue(nodes: readonly Node[], value: unknown, path: Path, wrap = true): Attempt {
    const first = repairOnce(nodes, value, path, wrap);
    if (!first.fault || first.changes.length === 0 || !first.conditional) return first;
    // A repair can change which conditions hold, and with them what the other keys have to be.
    const second = repairOnce(nodes, first.value, path, wrap);
    return { ...second, changes: [...first.changes, ...second.changes] };
  }

  function repairOnce(
    nodes: readonly Node[],
    value: unknown,
    path: Path,
    wrap: boolean,
  ): Attempt & { conditional?: boolean } {
    const untouched = unrepaired(value);
    const valid = fits(nodes, value);
    if (nodes.length === 0 || (valid && !(isProposal && isContainer(value)))) return untouched;
    const all = alternatives(checker, nodes, value);
    if (valid) {
      // The alternatives share their outer nodes, and each of those would otherwise check every member again.
      const verdicts = new Map(nodes.map((node) => [node, true]));
      const holds = (node: Node): boolean => getOrCreate(verdicts, node, () => checker.fits(node, value));
      const attempts = all.filter((option) => option.every(holds)).map((option) => descend(option, value, path));
      return agreedAttempt(attempts) ?? untouched;
    }

    const hints: Issue[] = [];
    const { options, fault: wrongTag } = byTag(all, value, path);
    const attempts = options
      .filter((option) => isContainer(value) && takes(option, typeOf(value)))
      .map((option) => descend(option, value, path));
    const isTaken = (type: string): boolean => options.some((option) => takes(option, type));
    const expected = { takes: isTaken, constants: constantsIn(options.flat()), numerals: isProposal };
    for (const reading of readings(value, expected)) {
      if ("hint" in reading) hints.push({ path, message: reading.hint });
      else if (digitsOf(reading.value) !== undefined && !fits(nodes, reading.value))
        hints.push({ path, message: INEXACT });
      else if (reading.kind !== "text-to-json")
        attempts.push({ ...untouched, value: reading.value, changes: [change(path, reading.kind)] });
      else attempts.push(withChange(change(path, reading.kind), repairValue(nodes, reading.value, path, false)));
    }
    let good = attempts.filter((attempt) => !attempt.fault && fits(nodes, attempt.value));
    // Wrapping comes last, and only where the value's own type has no place.
    if (good.length === 0 && wrap && mayWrap(value) && !all.some((option) => takes(option, typeOf(value)))) {
      const wrapped = options
        .filter((option) => takes(option, "array"))
        .map((option) => wrapInArray(option, value, path));
      good = wrapped.filter((attempt) => !attempt.fault && fits(nodes, attempt.value));
      for (const { message } of wrapped.flatMap((attempt) => attempt.hints)) hints.push({ path, message });
      const objection = good.length > 0 ? objectionToWrapping(good[0]!.value as unknown[]) : undefined;
      if (objection !== undefined) {
        good = [];
        hints.unshift({ path, message: objection });
      }
    }
    const clear = agreedAttempt(good);
    if (clear) return clear;
    if (good.length > 0)
      return { ...untouched, fault: { path, message: "does not fit, and can be read in more than one way" } };

    // With one candidate left, its partial repairs stand, so that the error is about what is really wrong.
    const containers = attempts.filter((attempt) => isContainer(attempt.value));
    const sole =
      typeof value === "string" ? agreedAttempt(containers) : containers.length === 1 ? containers[0] : undefined;
    const partial = sole ?? { ...untouched, hints: hints.slice(0, 1) };
    return {
      ...partial,
      fault: partial.fault ?? wrongTag ?? mismatchIssue(checker, nodes, all, partial.value, path),
      conditional: all.some((option) => option.some((node) => node.if ?? node.dependentSchemas)),
    };
  }

  /** Why a list that was made of one value may not be used, and what to send instead. */
  function objectionToWrapping(list: readonly unknown[]): string | undefined {
    if (effect === "read") return undefined;
    if (mayBeSeveral(list[0])) return 'Send a list with one entry for each item, such as ["a", "b"].';
    return effect === "destructive" ? `Send a list, such as ${preview(list)}.` : undefined;
  }

  /** Whether an optional property's null or blank, which its schema forbids, may be taken for leaving the property out. */
  function mayDrop(nodes: readonly Node[], value: null | ""): boolean {
    if (effect === "destructive") return false;
    if (effect === "read" || value === null) return true;
    return !alternatives(checker, nodes, value).some((option) => option.some((node) => Boolean(node["minLength"])));
  }

  /** Narrows a union of objects by a key that every member fixes, so that only the intended member is tried. */
  function byTag(
    all: readonly Alternative[],
    value: unknown,
    path: Path,
  ): { options: readonly Alternative[]; fault?: Issue } {
    if (!isRecord(value) || !isContainer(value)) return { options: all };
    const others = all.filter((option) => !takes(option, "object"));
    if (all.length - others.length < 2) return { options: all };
    let objects = all
      .filter((option) => takes(option, "object"))
      .map((option) => ({ option, keys: new KeyIndex(option) }));
    for (const [key, given] of Object.entries(value)) {
      if (objects.length < 2) break;
      if (given === null || given === "" || !objects.every(({ keys }) => keys.isProperty(key))) continue;
      const tags = objects.map(({ keys }) => keys.schemasFor(key));
      const choices = tags.flatMap((tag) => alternatives(checker, tag, given));
      if (choices.some((choice) => constantsIn(choice).length === 0)) continue;
      const exact = objects.filter((_, i) => fits(tags[i]!, given));
      objects = exact.length > 0 ? exact : objects.filter((_, i) => !repairValue(tags[i]!, given, path).fault);
      if (objects.length === 0)
        return { options: others, fault: mismatchIssue(checker, [], choices, given, [...path, key]) };
    }
    return { options: [...objects.map(({ option }) => option), ...others] };
  }

  function wrapInArray(option: Alternative, value: unknown, path: Path): Attempt {
    const item = repairValue(schemasForItem(option, 0), value, [...path, 0], false);
    return withChange(change(path, "wrapped-in-array"), { ...item, value: [item.value] });
  }

  function descend(option: Alternative, value: unknown, path: Path): Attempt {
    if (isRecord(value)) return repairObject(option, value, path);
    if (!Array.isArray(value)) return unrepaired(value);
    const items = value.map((item, i) => repairValue(schemasForItem(option, i), item, [...path, i]));
    return combineParts(items, value, () => items.map((item) => item.value));
  }

  function repairObject(option: Alternative, value: Record<string, unknown>, path: Path): Attempt {
    const keys = new KeyIndex(option);
    const renamed = keys.renames(value);
    let unknownKey: Issue | undefined;
    const entries = new Map<string, unknown>();
    const hints: Issue[] = [];
    const parts = Object.entries(value).map(([given, part]): Attempt => {
      const key = renamed.get(given) ?? given;
      const place = [...path, key];
      const nodes = keys.schemasFor(key);
      let attempt = unrepaired(part);
      const optional = keys.isProperty(key) && !keys.required.has(key);
      if ((part === null || part === "") && optional && !fits(nodes, part)) {
        const kind = part === null ? "dropped-null" : "dropped-empty";
        if (mayDrop(nodes, part)) return { ...attempt, changes: [change(place, kind)] };
        hints.push({ path: place, message: "Send a value, or leave the key out if you mean to give none." });
      }
      if (nodes.includes(never)) {
        // Only the first fault is reported, so its message is built once.
        unknownKey ??= unknownKeyIssue(keys.declared, key, path);
        attempt = { ...attempt, fault: unknownKey };
      } else if (part !== undefined) {
        // To a validator, a key that holds undefined is absent.
        attempt = repairValue(nodes, part, place);
      }
      entries.set(key, attempt.value);
      return key === given ? attempt : withChange(change(place, "renamed-key"), attempt);
    });
    const gathered = combineParts(parts, value, () => Object.fromEntries(entries));
    const result = { ...gathered, hints: [...hints, ...gathered.hints] };
    const missing = [...keys.required].find((key) => entries.get(key) === undefined);
    if (missing === undefined) return result;
    const wanted = alternatives(checker, keys.schemasFor(missing), undefined);
    return { ...result, fault: missingKeyIssue(wanted, [...path, missing]) };
  }

  return repairValue([checker.root], root, []);
}

/** The attempt that all of them agree on, if they do. */
function agreedAttempt(attempts: readonly Attempt[]): Attempt | undefined {
  return attempts.every((attempt) => sameJson(attempt.value, attempts[0]!.value)) ? attempts[0] : undefined;
}

function withChange(first: Repair, attempt: Attempt): Attempt {
  return { ...attempt, changes: [first, ...attempt.changes] };
}

/** One attempt for a container, from those for its parts. It is rebuilt only if one of them changed. */
function combineParts(parts: readonly Attempt[], value: unknown, rebuild: () => unknown): Attempt {
  const changes = parts.flatMap((part) => part.changes);
  return {
    value: changes.length > 0 ? rebuild() : value,
    changes,
    hints: parts.flatMap((part) => part.hints),
    fault: parts.find((part) => part.fault)?.fault,
  };
}
