/** What differs between the revisions of MCP that are served. */
export interface Revision {
  readonly version: string;
  /** Whether it has no handshake or sessions. Each request then describes its client, and input requests travel in results. */
  readonly modern: boolean;
  /** The structured output that it allows: any JSON value, only an object, or none. */
  readonly structured: "any" | "object" | "none";
  readonly resourceLinks: boolean;
  readonly audio: boolean;
  readonly batches: boolean;
  /** Whether a client can ask for a call to be a task. Protocol version 2026-07-28 has an extension for that instead. */
  readonly tasks: boolean;
}

const newest: Revision = {
  version: "2026-07-28",
  modern: true,
  structured: "any",
  resourceLinks: true,
  audio: true,
  batches: false,
  tasks: false,
};
const legacy: Revision = { ...newest, modern: false, structured: "object" };

const table: readonly Revision[] = [
  newest,
  { ...legacy, version: "2025-11-25", tasks: true },
  { ...legacy, version: "2025-06-18" },
  { ...legacy, version: "2025-03-26", structured: "none", resourceLinks: false, batches: true },
  { ...legacy, version: "2024-11-05", structured: "none", resourceLinks: false, audio: false },
];

export const revisions: ReadonlyMap<unknown, Revision> = new Map(table.map((revision) => [revision.version, revision]));

export const modernVersions = table.filter(({ modern }) => modern).map(({ version }) => version);

/** Returns the revision to answer a handshake with: the one asked for, or else the newest that has a handshake. */
export function negotiate(requested?: unknown): Revision {
  const revision = revisions.get(requested);
  return revision && !revision.modern ? revision : table.find(({ modern }) => !modern)!;
}
