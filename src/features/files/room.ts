// The limits on files, and what a caller is told when one is reached.
import { ToolError } from "../../core/errors.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import { inSizeUnits } from "./names.ts";

export type FileLimits = Pick<ResolvedLimits, "fileBytes" | "fileTtl" | "userFileBytes" | "allFileBytes">;

/** Each file counts as at least this many bytes, so that the limits on bytes bound the number of files too. */
export const MIN_CHARGE_BYTES: number = 256 * 1024;

/** The bytes that other files take: those of one owner, and all. */
export interface Usage {
  readonly own: number;
  readonly all: number;
}

/** Returns how large one more file of that owner can be. */
export function roomLeft({ userFileBytes, allFileBytes }: FileLimits, { own, all }: Usage): number {
  return Math.min(userFileBytes - own, allFileBytes - all);
}

/** Whether the owner's limit leaves less room than the server's. */
export function isOwnLimitTighter({ userFileBytes, allFileBytes }: FileLimits, { own, all }: Usage): boolean {
  return userFileBytes - own <= allFileBytes - all;
}

export class FileTooLarge extends ToolError {
  constructor(name: string, maxBytes: number) {
    super(`The file ${name} is larger than the limit of ${inSizeUnits(maxBytes)}.`, { reason: "invalid" });
  }
}

export class NoRoom extends ToolError {
  constructor(name: string, limits: FileLimits, usage: Usage, advice: string) {
    const reason = isOwnLimitTighter(limits, usage)
      ? `one user's files may take ${inSizeUnits(limits.userFileBytes)} in all`
      : "the server's room for files is full";
    super(`There is no room for the file ${name}, because ${reason}. ${advice}`, { reason: "busy" });
  }
}
