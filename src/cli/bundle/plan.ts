import { SetupError } from "../../core/errors.ts";
import type { StartConfig, Argument } from "./launch.ts";

/** A file on disk, or the contents of one. */
export type BundleFile = { readonly file: string } | { readonly text: string };

/** The files of a bundle, by their paths in it. The paths have forward slashes. */
export type BundleContents = Map<string, BundleFile>;

/** A value that the host asks its user for, and passes to the server as an environment variable. */
export interface Setting {
  readonly variable: string;
  readonly type: "string" | "boolean" | "directory";
  readonly title: string;
  readonly description: string;
  readonly required?: boolean;
  /** What the form offers for a required setting. */
  readonly default?: string;
  /** The host hides a sensitive value, and keeps it in the system's keychain. */
  readonly sensitive?: boolean;
}

/** A folder with a package.json, whose dependencies are packed. */
export interface Dependent {
  readonly folder: string;
  /** The folder's path in the bundle. */
  readonly at: string;
}

/** The files that the source itself adds to a bundle. */
export interface SourceFiles {
  readonly contents: BundleContents;
  /** The files that were left out although no ignore file lists them, each with the reason. */
  readonly withheld: readonly string[];
  readonly dependents: readonly Dependent[];
}

/** The metadata that the host shows for a bundle. */
export interface Metadata {
  readonly name: string;
  readonly title?: string;
  readonly version?: string;
  readonly description?: string;
  readonly author?: string;
  readonly license?: string;
}

/** The part of a plan that depends on the kind of source. */
export interface SourcePlan {
  readonly words: readonly Argument[];
  readonly settings: readonly Setting[];
  readonly about: Partial<Metadata>;
  /** True if the source's store would otherwise be created inside the bundle's folder. */
  readonly needsStore?: boolean;
  /** Collects the source's files. It is called after the source has been loaded. */
  gather(secrets: readonly string[]): SourceFiles;
}

/** Everything that a bundle is made from, except Toolwright and the dependencies. */
export interface BundlePlan extends SourceFiles {
  readonly about: Metadata;
  readonly tools: readonly { readonly name: string; readonly description?: string }[];
  readonly settings: readonly Setting[];
  /** Packing fails if a file contains one of these values. */
  readonly secrets?: readonly string[];
  readonly start: Omit<StartConfig, "variables">;
}

export const NO_FILES: SourceFiles = { contents: new Map(), withheld: [], dependents: [] };

/** The folder of a bundle that holds the source's files. */
export const SOURCE_FOLDER = "source";

/** The folder of a bundle that holds Toolwright. */
export const TOOLWRIGHT = "node_modules/toolwright";

/** A zip without the Zip64 extensions can hold no more files than this. */
const MAX_FILES = 65_535;
const MAX_MIB = 512;

export function checkSize(files: number, bytes: number): void {
  if (files <= MAX_FILES && bytes <= MAX_MIB * 1024 ** 2) return;
  throw new SetupError(
    `A bundle may have 65,535 files and ${MAX_MIB} MiB, and this has more. List what it does not need in .mcpbignore.`,
  );
}
