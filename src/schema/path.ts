import { getOwn, preview } from "../core/json.ts";

/** The steps from the root of a value, or of a schema, to one of its parts. */
export type Path = readonly (string | number)[];

export function toPointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function fromPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The path that a JSON Pointer stands for in `value`, with a number for each index of a list. */
export function pathIn(value: unknown, pointer: string): Path {
  const path: (string | number)[] = [];
  let parent = value;
  for (const step of fromPointer(pointer)) {
    path.push(Array.isArray(parent) ? Number(step) : step);
    parent = getOwn(parent, step);
  }
  return path;
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce<unknown>((parent, step) => getOwn(parent, step), value);
}

/** A path as a model would write it, such as `stops[1].by`. */
export function nameOf(path: Path): string {
  const name = path.map((step, i) => (typeof step === "number" ? `[${step}]` : i === 0 ? step : `.${step}`)).join("");
  return name.length > 200 || /\p{Cc}/u.test(name) ? preview(name, 200) : name;
}
