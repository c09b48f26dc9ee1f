import { defineApp, type App, type Prompt, type Resource, type Tool } from "../index.ts";
import { apiKeys } from "../server/index.ts";
import { instructions, recordingPrompt, researchPrompts, resourcesOf } from "./guide.ts";
import { resolveSettings, type GrampsOptions } from "./settings.ts";
import { compositeTools, historyTools } from "./tools/changes.ts";
import { findingTools, kinshipTools, mediaTools, overviewTools, referenceTools } from "./tools/read.ts";
import { compactTools, recordTools } from "./tools/records.ts";
import { Tree } from "./tree.ts";

export type { GrampsOptions } from "./settings.ts";

/** What `createServer` and `createTestClient` take. The app's services are a `GrampsServices`. */
export interface Gramps {
  readonly app: App<GrampsServices>;
  readonly tools: readonly Tool[];
  readonly prompts: readonly Prompt[];
  readonly resources: readonly Resource[];
}

/** For tools of your own. It cannot write, since a write that goes round the checks can damage the tree. */
export interface GrampsServices {
  /** The JSON of a GET under `/api`, such as `get("/people/", { page: 1 })`, with the login that the tools share. */
  readonly get: (path: string, query?: Readonly<Record<string, string | number>>) => Promise<unknown>;
}

const generalTools = [
  findingTools,
  kinshipTools,
  overviewTools,
  referenceTools,
  mediaTools,
  compositeTools,
  historyTools,
];

/** With the four of `compactTools`, these make fifteen. */
const keptInCompact = new Set([
  "search",
  "list_objects",
  "get_ancestors",
  "get_descendants",
  "get_relations",
  "get_person_timeline",
  "get_media_thumbnail",
  "get_recent_changes",
  "quick_add_person",
  "add_event_to_person",
  "undo",
]);

/** The tools, prompts and resources for one Gramps Web tree. Nothing is sent until one of them is used. */
export function gramps(options: GrampsOptions = {}): Gramps {
  const tree = new Tree(resolveSettings(options));
  const { profile, readOnly, apiKey, media } = tree.settings;

  const general = generalTools.flatMap((make) => make(tree));
  const tools =
    profile === "compact"
      ? [...general.filter(({ name }) => keptInCompact.has(name!)), ...compactTools(tree)]
      : [...general, ...recordTools(tree)];
  // Base64 is a third larger than the file.
  const fileBytes = Math.max(8 * 2 ** 20, Math.ceil(media.maxBytes * 1.4));

  return {
    app: defineApp({
      name: "gramps",
      title: "Gramps Web",
      instructions,
      services: (): GrampsServices => ({ get: (path, query) => tree.api.get(path, query) }),
      limits: { messageBytes: fileBytes, contentBytes: fileBytes },
      ...(apiKey && { authenticate: apiKeys([{ key: apiKey, user: { id: "gramps" } }]) }),
    }),
    tools: tools.filter((tool) => tool.readOnly || !readOnly),
    prompts: readOnly ? researchPrompts : [...researchPrompts, recordingPrompt],
    resources: resourcesOf(tree),
  };
}
