import { SetupError } from "../../core/errors.ts";
import type { Start, Word } from "./launch.ts";

/** A file on disk, or the contents of one. */
export type Packed = { readonly file: string } | { readonly text: string };

/** By path in the bundle, with forward slashes. */
export type Contents = Map<string, Packed>;

/** Something that the host asks its user for, and passes to the server as a variable. */
export interface Setting {
  readonly variable: string;
  readonly type: "string" | "boolean" | "directory";
  readonly title: string;
  readonly description: string;
  readonly required?: boolean;
  /** The host hides it, and keeps it in the system's keychain. */
  readonly sensitive?: boolean;
}

/** A folder with a package.json, whose dependencies are packed. */
export interface Dependent {
  readonly folder: string;
  /** Its path in the bundle. */
  readonly at: string;
}

/** The source's own share of a bundle. */
export interface Cargo {
  readonly contents: Contents;
  /** What was left out although no ignore file asks for that, each with the reason. */
  readonly withheld: readonly string[];
  readonly dependents: readonly Dependent[];
}

/** What people are told about a bundle. */
export interface About {
  readonly name: string;
  readonly title?: string;
  readonly version?: string;
  readonly description?: string;
  readonly author?: string;
  readonly license?: string;
}

/** What depends on the kind of source. */
export interface Survey {
  readonly words: readonly Word[];
  readonly settings: readonly Setting[];
  readonly about: Partial<About>;
  /** Its store would be in the bundle's folder. */
  readonly needsStore?: boolean;
  /** Is called once the source has been loaded. */
  gather(secrets: readonly string[]): Cargo;
}

/** All that a bundle is made from, but for Toolwright and the dependencies. */
export interface Plan extends Cargo {
  readonly about: About;
  readonly tools: readonly { readonly name: string; readonly description?: string }[];
  readonly settings: readonly Setting[];
  /** Values that may be in no file. */
  readonly secrets?: readonly string[];
  readonly start: Omit<Start, "variables">;
}

export const NO_CARGO: Cargo = { contents: new Map(), withheld: [], dependents: [] };

/** Where the source's files are in a bundle. */
export const SOURCE_FOLDER = "source";

/** Where Toolwright itself is in a bundle. */
export const TOOLWRIGHT = "node_modules/toolwright";

/** The most that a zip without extensions can hold. */
const MAX_FILES = 65_535;
const MAX_MIB = 512;

export function checkSize(files: number, bytes: number): void {
  if (files <= MAX_FILES && bytes <= MAX_MIB * 1024 ** 2) return;
  throw new SetupError(
    `A bundle may have 65,535 files and ${MAX_MIB} MiB, and this has more. List what it does not need in .mcpbignore.`,
  );
}
