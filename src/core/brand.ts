/**
 * Marks the values that this package makes. It is a registry symbol because two copies of the package will meet
 * (a global CLI and a project's own install), and each has to recognise the other's values.
 */
export const brand: unique symbol = Symbol.for("toolwright.kind");

/** Where content from `file()` keeps its file. It is a registry symbol, as the tool may use another copy of the package. */
export const unsavedFile: unique symbol = Symbol.for("toolwright.file");

export type Kind = "tool" | "prompt" | "resource" | "app" | "content" | "result" | "source-result" | "error";

export interface Branded<Name extends Kind> {
  readonly [brand]: Name;
}

export function kindOf(value: unknown): Kind | undefined {
  return typeof value === "object" && value !== null ? (value as Partial<Branded<Kind>>)[brand] : undefined;
}
