/** Where tools come from. A string is a path, unless it starts with `http://` or `https://`. */
export type SourceLocation =
  | string
  | URL
  | ({
      /** Put before each name, with `_` between, to keep apart two sources that use the same names. */
      readonly prefix?: string;
    } & (PathLocation | ServerLocation));

/** A project folder, or one tool file. */
export interface PathLocation {
  readonly path: string;
}

/** Another MCP server: its URL, or the program and arguments that start it on stdio. */
export type ServerLocation =
  | { readonly url: string | URL; readonly headers?: Readonly<Record<string, string>> }
  | { readonly command: readonly string[]; readonly env?: Readonly<Record<string, string>>; readonly cwd?: string };
