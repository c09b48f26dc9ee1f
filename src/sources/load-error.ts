import { existsSync, readFileSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Problem } from "../core/source.ts";
import { displayPath, isInProject } from "./paths.ts";

const MISSING_MODULE = /^Cannot find (?:module|package) '(.+?)'(?:\nRequire stack:\n- (.+))?/;

interface FilePosition {
  readonly file: string;
  readonly line: number | string;
}

export class LocatedError extends SetupError {
  readonly problem: Problem;

  constructor(origin: string, message: string) {
    super(`${origin}: ${message}`);
    this.problem = { origin, message };
  }
}

/** A mistake that the loader found in a module, with a position that the stack would not show. */
export class ModuleError extends Error {
  readonly place: FilePosition;

  constructor(message: string, place: FilePosition) {
    super(message);
    this.place = place;
  }
}

/** The failure of an import in a project whose tsconfig could not be read, and whose path aliases were therefore not used. */
export class NoAliasesError extends Error {
  readonly advice: string;

  constructor(error: unknown, tsconfig: string, tsconfigError: unknown) {
    super(messageOf(error), { cause: error });
    const [, base] = /^File '(.+)' not found/.exec(messageOf(tsconfigError)) ?? [];
    const reason = base
      ? `it extends "${base}", which is missing. ${fixFor(base)}`
      : `it cannot be read: ${messageOf(tsconfigError)}`;
    this.advice = `The path aliases of ${displayPath(tsconfig)} do not apply, because ${reason}`;
  }
}

/** Whether `error` says that a package is missing, which may also be a path alias that was not used. */
export function isMissingPackage(error: unknown): boolean {
  const [, name] = MISSING_MODULE.exec(messageOf(error)) ?? [];
  return name !== undefined && !isPath(name) && !/^(bun|node):/.test(name);
}

/** Returns what `find` returns. If that throws a `LocatedError`, adds it to `problems` and returns an empty list. */
export function orProblem<Found>(problems: Problem[], find: () => Found[]): Found[] {
  try {
    return find();
  } catch (error) {
    if (!(error instanceof LocatedError)) throw error;
    problems.push(error.problem);
    return [];
  }
}

/** Describes in one line where and why `file` failed to load. The position may be in a module that it imports. */
export function toProblem(error: unknown, file: string, root: string): Problem {
  const text = stripVTControlCharacters(messageOf(error));
  const { place, message } = syntaxError(text) ?? missingModule(error, text, file) ?? thrownError(error, text, root);
  const origin = place ? `${displayPath(resolve(place.file))}:${place.line}` : displayPath(file);
  const importer = place && resolve(place.file) !== file ? ` (imported by ${displayPath(file)})` : "";
  return { origin, message: `${message.replace(/\s*\n\s*/g, " ").trim()}${importer}`, affects: displayPath(file) };
}

interface Diagnosis {
  message: string;
  place?: FilePosition;
}

function syntaxError(text: string): Diagnosis | undefined {
  const [, message, file, line] = /^\w+: ([^]*?)\s*\n (.+):(\d+):\d+$/.exec(text) ?? [];
  return file ? { message: `Syntax error: ${message}`, place: { file, line: line! } } : undefined;
}

function missingModule(error: unknown, text: string, file: string): Diagnosis | undefined {
  const [, name, importer = file] = MISSING_MODULE.exec(text) ?? [];
  if (name === undefined) return undefined;
  const lines = existsSync(importer) ? readFileSync(importer, "utf8").split("\n") : [];
  const line = lines.findIndex((source) => source.includes(`"${name}"`) || source.includes(`'${name}'`)) + 1;
  const advice = error instanceof NoAliasesError ? error.advice : fixFor(name);
  return { message: `Cannot find "${name}". ${advice}`, ...(line > 0 && { place: { file: importer, line } }) };
}

function fixFor(missing: string): string {
  if (missing.startsWith("bun:")) return "Only Bun has it. Run Toolwright under Bun.";
  return isPath(missing) ? "Check the path." : "Is it installed? Try npm install.";
}

function isPath(name: string): boolean {
  return name.startsWith(".") || isAbsolute(name);
}

function thrownError(error: unknown, message: string, root: string): Diagnosis {
  if (error instanceof ModuleError) return { message, place: error.place };
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  for (const [, file, line] of stack.matchAll(/^\s+at (?:async )?(?:[^(\n/]* \()?(.+):(\d+):\d+\)?$/gm)) {
    if (isAbsolute(file!) && isInProject(root, file!)) return { message, place: { file: file!, line: line! } };
  }
  return { message };
}
