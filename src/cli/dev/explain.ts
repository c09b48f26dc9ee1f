import { resolve } from "node:path";
import type { LoadProblem } from "../../console/protocol.ts";
import type { Problem } from "../../core/source.ts";
import { headOf } from "../../core/text.ts";
import { readTextFile } from "../../sources/text-file.ts";

const CONTEXT = 2;
const WIDTH = 160;

/** Each mistake once, however many files import it, with the lines around it. */
export function explainProblems(
  problems: readonly Problem[],
  cwd: string,
  keptFor: (problem: Problem) => LoadProblem["kept"] = () => undefined,
): LoadProblem[] {
  const byPlace = new Map<string, LoadProblem>();
  for (const problem of problems) {
    const { origin, message } = problem;
    const key = `${origin} ${message.replace(/ \(imported by .+\)$/, "")}`;
    if (!byPlace.has(key)) byPlace.set(key, { origin, message, kept: keptFor(problem), lines: linesAt(origin, cwd) });
  }
  return [...byPlace.values()];
}

/** An origin is a file, with a line if that is known. */
export function placeOf(origin: string): { file: string; line: number | undefined } {
  const [, file = origin, line] = /^(.+):(\d+)$/.exec(origin) ?? [];
  return { file, line: line === undefined ? undefined : Number(line) };
}

function linesAt(origin: string, cwd: string): LoadProblem["lines"] {
  const { file, line } = placeOf(origin);
  if (line === undefined) return [];
  try {
    return readTextFile(resolve(cwd, file))
      .split(/\r?\n/)
      .map((text, index) => ({ number: index + 1, text: headOf(text, WIDTH), isAt: index + 1 === line }))
      .filter(({ number }) => Math.abs(number - line) <= CONTEXT);
  } catch {
    // A manifest on the web, or a file that has gone again.
    return [];
  }
}
