import { statSync, type Stats } from "node:fs";

function stat(file: string): Stats | undefined {
  try {
    return statSync(file, { throwIfNoEntry: false });
  } catch {
    // Such as a link that leads to itself. Loading the file says what is wrong with it.
    return undefined;
  }
}

/** Differs once the file has been written, replaced, made or removed. */
export function stampOf(file: string): string {
  const stats = stat(file);
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
}

export function wasTouchedSince(file: string, time: number): boolean {
  return (stat(file)?.ctimeMs ?? 0) > time;
}

export function isEmpty(file: string): boolean {
  return stat(file)?.size === 0;
}
