import type { Problem } from "../../core/source.ts";
import { complain } from "../terminal.ts";

/** Names each problem with its place, and says whether there was one. */
export function reportProblems(problems: readonly Problem[]): boolean {
  for (const { origin, message } of problems) complain(`${origin}: ${message}`);
  return problems.length > 0;
}
