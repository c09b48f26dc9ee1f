import { join } from "node:path";
import { packageRoot } from "../../sources/paths.ts";
import { stateFolder } from "../../store/drivers/location.ts";

/** One argument of a command line. It is plain text, or text followed by a path in the bundle or by a variable's value. */
export type Argument =
  | string
  | { readonly start: string; readonly path: string }
  | { readonly start: string; readonly variable: string };

/** How a bundle starts its server. It is written into the bundle's entry point. */
export interface StartConfig {
  readonly words: readonly Argument[];
  /** The variables that the host fills from its user's settings. */
  readonly variables: readonly string[];
  /** If this is set, the store is kept under this name in the user's state folder, because an update replaces the bundle's folder. */
  readonly stateName?: string;
}

export function toArguments(words: readonly Argument[], root: string, env: NodeJS.ProcessEnv): string[] {
  return words.map((word) =>
    typeof word === "string"
      ? word
      : word.start + ("path" in word ? join(root, word.path) : (env[word.variable] ?? "")),
  );
}

/** Starts the server of the unpacked bundle at `root`. */
export function launch(root: string, { words, variables, stateName }: StartConfig): void {
  const { env } = process;
  // For a setting that was left blank, a host passes an empty text or the placeholder itself.
  for (const name of variables) if (/^(\$\{user_config\.\w+\})?$/.test(env[name] ?? "")) delete env[name];
  if (stateName)
    env["TOOLWRIGHT_STORE"] ||= join(stateFolder({ root: undefined, name: stateName, isNamed: true }), "store.db");
  // Claude Desktop imports the entry point into a process of its own, which has other arguments, and waits for the import.
  process.argv = [process.execPath, join(packageRoot, "dist", "cli", "main.js"), ...toArguments(words, root, env)];
  void import("../main.ts");
}
